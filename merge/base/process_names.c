#include "merge/base/process_names.h"

#define DIGITS "0123456789"

bool name_starts_with_process(const char *name)
{
    const size_t digits = strspn(name, DIGITS);
    return digits > 0 && *name != '0' && name[digits] == '/';
}

char *name_without_process(const char *name, bool all_numbered)
{
    if (all_numbered)
        return g_strdup(strchr(name, '/') + 1);
    const char *slash = strrchr(name, '/');
    if (!slash || !strchr(slash, '#'))
        return NULL;
    const char *start = slash;
    while (start > name && g_ascii_isdigit(start[-1]))
        start--;
    if (!name_starts_with_process(start) || (start > name && !strchr("/-._", start[-1])))
        return NULL;
    while (start > name && start[-1] != '/')
        start--;
    return g_strdup_printf("%.*s%s", (int)(start - name), name, slash + 1);
}
