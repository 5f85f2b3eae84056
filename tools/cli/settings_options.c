#include "tools/cli/settings_options.h"

#include "fs/control/request.h"

#define CONFIG_SIZE_MAX (4 * MIB)
#define BYTE_ORDER_MARK "\xef\xbb\xbf"

typedef struct {
    json_t *list;
    Settings *trial; // tells whether each setting is valid
} Typed;

// Each of these returns NULL, or a problem that the caller frees.
static char *add(Typed *typed, const char *glob, const char *key, const char *value)
{
    // The daemon works elsewhere, so a directory goes to it as an absolute path.
    const bool is_directory = g_ascii_strcasecmp(key, "notes") == 0 && *value;
    g_autofree char *directory = is_directory ? realpath(value, NULL) : NULL;
    if (is_directory && !directory)
        return g_strdup_printf("bad value '%s' for notes: %s", value, g_strerror(errno));
    value = directory ? directory : value;
    json_array_append_new(typed->list,
                          json_pack("[ooo]", json_exact(glob), json_exact(key), json_exact(value)));
    return settings_set(typed->trial, glob, key, value);
}

// A label may hold '=', and a weight cannot.
static char *find_equals(const char *pair)
{
    return g_str_has_prefix(pair, WEIGHT_PREFIX) ? strrchr(pair, '=') : strchr(pair, '=');
}

static char *add_pair(Typed *typed, const char *glob, const char *pair)
{
    const char *equals = find_equals(pair);
    if (!equals)
        return g_strdup_printf("'%s' is not KEY=VALUE", pair);
    g_autofree char *key = g_strndup(pair, (size_t)(equals - pair));
    return add(typed, glob, key, equals + 1);
}

// `line` has no space at either end, and is changed. The reader is our own because GKeyFile tells
// no line numbers.
static char *add_config_line(Typed *typed, char **glob, char *line)
{
    if (!*line || *line == '#' || *line == ';')
        return NULL;
    if (!g_utf8_validate(line, -1, NULL))
        return g_strdup("this line is not UTF-8; save the file as UTF-8");
    const size_t length = strlen(line);
    if (*line == '[' && length > 2 && line[length - 1] == ']') {
        g_free(*glob);
        *glob = g_strstrip(g_strndup(line + 1, length - 2));
        return NULL;
    }
    char *equals = find_equals(line);
    if (*line == '[' || !equals || equals == line)
        return g_strdup_printf("'%s' is neither [GLOB] nor KEY=VALUE", line);
    *equals = '\0';
    return add(typed, *glob, g_strchomp(line), g_strchug(equals + 1));
}

static char *add_config(Typed *typed, const char *path)
{
    g_autofree char *text = NULL;
    gsize size = 0;
    struct stat status;
    if (stat(path, &status) == 0 &&
        (S_ISCHR(status.st_mode) || (size_t)status.st_size > CONFIG_SIZE_MAX))
        return g_strdup_printf("%s is not a file of up to %zu MiB", path, CONFIG_SIZE_MAX / MIB);
    g_autoptr(GError) error = NULL;
    if (!g_file_get_contents(path, &text, &size, &error))
        return g_strdup(error->message);
    if (strlen(text) != size)
        return g_strdup_printf("%s:1: this is not UTF-8 text (UTF-16?); save the file as UTF-8",
                               path);

    const char *start =
        text + (g_str_has_prefix(text, BYTE_ORDER_MARK) ? strlen(BYTE_ORDER_MARK) : 0);
    g_auto(GStrv) lines = g_regex_split_simple("\r\n|\r|\n", start, G_REGEX_RAW, 0);
    g_autofree char *glob = NULL;
    for (int i = 0; lines[i]; i++) {
        g_autofree char *problem = add_config_line(typed, &glob, g_strstrip(lines[i]));
        if (problem)
            return g_strdup_printf("%s:%d: %s", path, i + 1, problem);
    }
    return NULL;
}

static char *add_all(Typed *typed, const Arguments *arguments, const char *glob, char *const *pairs)
{
    char *problem = NULL;
    g_autoptr(GPtrArray) files = option_values(arguments, "config");
    for (guint i = 0; !problem && i < files->len; i++)
        problem = add_config(typed, files->pdata[i]);
    if (!problem && option_given(arguments, "policy"))
        problem = add(typed, NULL, "policy", option_value(arguments, "policy"));
    g_autoptr(GPtrArray) sets = option_values(arguments, "set");
    for (guint i = 0; !problem && i < sets->len; i++)
        problem = add_pair(typed, NULL, sets->pdata[i]);
    for (; !problem && pairs && *pairs; pairs++)
        problem = add_pair(typed, glob, *pairs);
    return problem;
}

json_t *settings_typed(const Arguments *arguments, const char *glob, char *const *pairs)
{
    g_autoptr(json_t) list = json_array();
    g_autoptr(Settings) trial = settings_new();
    g_autofree char *problem = add_all(&(Typed){list, trial}, arguments, glob, pairs);
    if (!problem)
        return g_steal_pointer(&list);
    say("%s", problem);
    return NULL;
}
