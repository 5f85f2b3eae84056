#include "tools/cli/label_lines.h"

#include <stdio.h>

void print_labels(const Arguments *arguments, const GPtrArray *labels)
{
    const bool exact = option_given(arguments, "null");
    uint32_t escaped = 0;
    FOR_EACH (const char, label, labels) {
        g_autofree char *shown = exact ? g_strdup(label) : printable(label);
        escaped += !g_str_equal(shown, label);
        printf("%s%c", shown, exact ? '\0' : '\n');
    }
    // A script would run a label of another name, so it is told.
    if (escaped)
        say("%u label%s printed with escapes; --null prints the exact bytes", escaped,
            escaped == 1 ? " is" : "s are");
}
