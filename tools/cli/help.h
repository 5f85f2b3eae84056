// --help, made from the commands' own descriptions.
#pragma once

#include "tools/cli/command.h"

#include <stdio.h>

#define HELP_SYNOPSIS "gcdafs COMMAND [ARGUMENT...]"
#define HELP_PURPOSE                                                                  \
    "Collects, merges and keeps the counts that programs write when they are built\n" \
    "for coverage or for profile-guided optimisation (PGO)."
#define HELP_WORDS                                                                       \
    "A dump is what one process writes, usually at its exit. A label is the name that\n" \
    "it is kept under, such as that of a test. DIR is a directory in which gcdafs\n"     \
    "keeps counts. A PROFILE is a DIR, a snapshot (DIR@NAME), an archive, or plain\n"    \
    "profile files."
#define HELP_EXIT_STATUS "0 fine, 1 failed or found something, 2 wrong usage."

// The parts that the man pages and the reference share with --help. The caller frees each.
char *help_synopsis(const Command *command);
char *help_description(const Command *command);
char *help_option(const Option *option); // "-o, --output FILE"
char *help_effect(const Option *option);
char **help_paragraphs(const char *text);

// Whether a paragraph is an example or a table, whose lines must stay as they are.
static inline bool help_is_verbatim(const char *paragraph)
{
    return *paragraph == ' ';
}

void help_print_overview(FILE *out);
void help_print_usage(FILE *out, const Command *command);
void help_print_command(const Command *command);
