// A subcommand, described once: parsing, --help, the man page and completion all read this.
#pragma once

#include "fs/base/log.h"

typedef enum { EXIT_FINE = 0, EXIT_FAILED = 1, EXIT_USAGE = 2, EXIT_BELOW = 4 } ExitStatus;

// What a second value for an option does. It never silently takes the place of the first.
typedef enum { GIVEN_ONCE, ADDS_UP } Repetition;

typedef struct {
    const char *name;
    char letter;       // or 0
    const char *value; // what it takes, such as "FILE"; NULL for a flag
    const char *help;
    Repetition repetition;
} Option;

#define JSON_OPTION                   \
    {                                 \
        "json", 0, NULL, "print JSON" \
    }

typedef struct Command Command;

typedef struct Arguments {
    const Command *command;
    GPtrArray *given; // option names and values by turns, in the order typed
    char **operands;  // ends with NULL
    int operand_count;
} Arguments;

enum { ANY_NUMBER = G_MAXINT };

struct Command {
    const char *name;
    const char *operands;                   // as the usage line shows them
    int fewest, most;                       // operands
    const char *summary;                    // one line, lower case
    const char *details;                    // paragraphs, separated by blank lines; may be NULL
    const Option *options;                  // ends with {0}; may be NULL
    int (*run)(const Arguments *arguments); // returns the exit status
};

// The commands for one job.
typedef struct {
    const char *title;
    const Command *const *commands; // ends with NULL
} CommandGroup;

// Both are in the order of --help, and end with zeros.
extern const Command *const commands[];
extern const CommandGroup command_groups[];

// `argv[0]` is the command's name. Handles --help and wrong usage, and returns the exit status.
int command_main(const Command *command, int argc, char **argv);

// The value given for an option, "" for a flag, or NULL if it was not given.
const char *option_value(const Arguments *arguments, const char *name);

static inline bool option_given(const Arguments *arguments, const char *name)
{
    return option_value(arguments, name) != NULL;
}

// Every value given for an option that adds up. The caller frees the array.
GPtrArray *option_values(const Arguments *arguments, const char *name);

// Leaves `number` alone if the option was not given. Says what is wrong and returns false
// otherwise.
bool option_number(const Arguments *arguments, const char *name, uint64_t *number);

// The same for a percentage, such as that of --fail-under.
bool option_percent(const Arguments *arguments, const char *name, double *percent);

// Whether `part` is at least that much of `whole`, which is not 0.
static inline bool reaches_percent(uint64_t part, uint64_t whole, double percent)
{
    const double rounding = 1e-9;
    return 100.0 * (double)part / (double)whole + rounding >= percent;
}

// Says what is wrong and how the command is used, and returns EXIT_USAGE.
int usage_error(const Command *command, const char *format, ...) G_GNUC_PRINTF(2, 3);

static inline int exit_status(int error)
{
    return error < 0 ? EXIT_FAILED : EXIT_FINE;
}
