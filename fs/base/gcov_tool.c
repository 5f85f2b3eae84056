#include "fs/base/gcov_tool.h"

#include "fs/base/process.h"

#include <limits.h>

#define PROGRAM_SIZE_MAX (64 * MIB) // gcov-tool is far smaller, also with debug information

// From its help text. In two pieces, or gcdafs would pass for it.
#define HELP_START "Offline tool to "
#define HELP_END "handle gcda counts"

bool gcov_tool_has_arguments(pid_t pid)
{
    char arguments[PATH_MAX];
    auto_fd fd = process_open(pid, "cmdline");
    const ssize_t size = read(fd, arguments, sizeof arguments - 1);
    if (size <= 0)
        return false;
    arguments[size] = '\0';
    static const char *const commands[] = {"merge", "merge-stream", "rewrite", "overlap", NULL};
    for (const char *word = arguments; word < arguments + size; word += strlen(word) + 1)
        if (g_strv_contains(commands, word))
            return true;
    return false;
}

static bool has_help_text(Span program)
{
    const uint8_t *end = program.data + program.size;
    for (const uint8_t *at = program.data;
         (at = memmem(at, (size_t)(end - at), HELP_START, strlen(HELP_START)));) {
        at += strlen(HELP_START);
        if (g_str_has_prefix((const char *)at, HELP_END))
            return true;
    }
    return false;
}

bool gcov_tool_is_program(pid_t pid, const char *command)
{
    auto_fd fd = process_open(pid, "exe");
    if (fd < 0)
        return command && strstr(command, "gcov-tool");
    g_autoptr(GBytes) program = NULL;
    return read_all(fd, PROGRAM_SIZE_MAX, &program) == 0 && has_help_text(span_of_bytes(program));
}
