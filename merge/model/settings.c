#include "merge/model/settings.h"

#include "merge/base/names.h"

#include <fnmatch.h>

typedef enum {
    KEY_POLICY,
    KEY_BUILD,
    KEY_REBUILD,
    KEY_REPRODUCIBLE,
    KEY_UNFINISHED,
    KEY_NOTES,
    KEY_SNAPSHOT_EVERY,
    KEY_SNAPSHOT_KEEP,
    KEY_COUNT,
} Key;

typedef enum { TYPE_CHOICE, TYPE_DIRECTORY, TYPE_DURATION, TYPE_NUMBER } Type;

static const struct {
    const char *name;
    Type type;             // Only choices can differ from object to object.
    const char *values[4]; // The default comes first, and choices follow their enum.
} keys[KEY_COUNT] = {
    [KEY_POLICY] = {"policy", TYPE_CHOICE, {"sum", "balanced", "peak"}},
    [KEY_BUILD] = {"build", TYPE_CHOICE, {"current", "oldest", "busiest"}},
    [KEY_REBUILD] = {"rebuild", TYPE_CHOICE, {"auto", "fresh", "add"}},
    [KEY_REPRODUCIBLE] = {"reproducible", TYPE_CHOICE, {"no", "yes"}},
    [KEY_UNFINISHED] = {"unfinished", TYPE_CHOICE, {"exact", "all", "none"}},
    [KEY_NOTES] = {"notes", TYPE_DIRECTORY, {""}},
    [KEY_SNAPSHOT_EVERY] = {"snapshot-every", TYPE_DURATION, {"5m"}},
    [KEY_SNAPSHOT_KEEP] = {"snapshot-keep", TYPE_NUMBER, {"24"}},
};

typedef struct {
    char *text; // NULL if not set
    uint64_t number;
} Value;

typedef struct {
    char *glob;
    Value values[KEY_COUNT];
    GTree *weights; // label -> Value
} GlobSettings;

struct Settings {
    GPtrArray *sections; // The first is for all objects.
};

static void value_free(void *data)
{
    g_free(((Value *)data)->text);
    g_free(data);
}

static int compare_text(gconstpointer a, gconstpointer b, gpointer unused)
{
    (void)unused;
    return strcmp(a, b);
}

static void section_free(void *data)
{
    GlobSettings *section = data;
    for (Key key = 0; key < KEY_COUNT; key++)
        g_free(section->values[key].text);
    g_tree_unref(section->weights);
    g_free(section->glob);
    g_free(section);
}

// NULL past the limit.
static GlobSettings *section_for(Settings *settings, const char *glob)
{
    FOR_EACH (GlobSettings, section, settings->sections)
        if (g_strcmp0(section->glob, glob) == 0)
            return section;
    if (settings->sections->len == SECTIONS_MAX)
        return NULL;
    GlobSettings *section = g_new0(GlobSettings, 1);
    section->glob = g_strdup(glob);
    section->weights = g_tree_new_full(compare_text, NULL, g_free, value_free);
    g_ptr_array_add(settings->sections, section);
    return section;
}

Settings *settings_new(void)
{
    Settings *settings = g_new(Settings, 1);
    settings->sections = g_ptr_array_new_with_free_func(section_free);
    section_for(settings, NULL);
    return settings;
}

void settings_free(Settings *settings)
{
    g_ptr_array_unref(settings->sections);
    g_free(settings);
}

static bool number_parse(const char *text, uint64_t *number)
{
    guint64 parsed = 0;
    const bool valid = g_ascii_string_to_unsigned(text, 10, 0, WEIGHT_MAX, &parsed, NULL);
    *number = parsed;
    return valid;
}

bool duration_parse(const char *text, uint64_t *seconds)
{
    static const char units[] = "smhdw";
    static const uint64_t lengths[] = {1, 60, 3600, 86400, 604800};
    g_autofree char *digits = g_strndup(text, strspn(text, "0123456789"));
    const char *rest = text + strlen(digits);
    rest += strspn(rest, " ");
    if (!number_parse(digits, seconds))
        return false;
    if (*rest == '\0')
        return *seconds == 0;
    const char *unit = strchr(units, g_ascii_tolower(*rest));
    if (!unit || rest[1] != '\0')
        return false;
    *seconds *= lengths[unit - units];
    return *seconds <= (uint64_t)(INT64_MAX / NS_PER_SECOND / 2);
}

// Returns NULL, or what the value should have been.
static char *parse_value(Key key, const char *text, uint64_t *number)
{
    switch (keys[key].type) {
    case TYPE_CHOICE:
        for (*number = 0; keys[key].values[*number]; ++*number)
            if (g_ascii_strcasecmp(text, keys[key].values[*number]) == 0)
                return NULL;
        return g_strjoinv(", ", (char **)keys[key].values);
    case TYPE_DIRECTORY:
        return *text == '/' ? NULL : g_strdup("an absolute path");
    case TYPE_DURATION:
        return duration_parse(text, number)
                   ? NULL
                   : g_strdup("a time such as 30s, 5m or 2h, or 0 for never");
    case TYPE_NUMBER:
        break;
    }
    return number_parse(text, number) ? NULL : g_strdup("a whole number");
}

static char *set_weight(GlobSettings *section, const char *label, const char *text)
{
    Value value = {0};
    if (*text == '\0') {
        g_tree_remove(section->weights, label);
        return NULL;
    }
    if (!number_parse(text, &value.number))
        return g_strdup_printf("bad value '%s' for " WEIGHT_PREFIX
                               "%s; use a whole number from 0 to %d",
                               text, label, WEIGHT_MAX);
    value.text = g_strdup(text);
    g_tree_insert(section->weights, g_strdup(label), g_memdup2(&value, sizeof value));
    return NULL;
}

static char *set_value(GlobSettings *section, Key key, const char *text)
{
    if (section->glob && keys[key].type != TYPE_CHOICE)
        return g_strdup_printf("%s holds for the whole directory, not for a glob", keys[key].name);
    Value value = {0};
    if (*text) {
        g_autofree char *expected = parse_value(key, text, &value.number);
        if (expected)
            return g_strdup_printf("bad value '%s' for %s; use %s%s", text, keys[key].name,
                                   keys[key].type == TYPE_CHOICE ? "one of " : "", expected);
        value.text =
            g_strdup(keys[key].type == TYPE_CHOICE ? keys[key].values[value.number] : text);
    }
    g_free(section->values[key].text);
    section->values[key] = value;
    return NULL;
}

static char *set_in_section(GlobSettings *section, const char *key, const char *value)
{
    const size_t prefix = strlen(WEIGHT_PREFIX);
    if (g_ascii_strncasecmp(key, WEIGHT_PREFIX, prefix) == 0 && key[prefix])
        return set_weight(section, key + prefix, value);
    for (Key known = 0; known < KEY_COUNT; known++)
        if (g_ascii_strcasecmp(key, keys[known].name) == 0)
            return set_value(section, known, value);

    GString *message = g_string_new(NULL);
    g_string_printf(message, "unknown setting '%s'; use one of ", key);
    for (Key known = 0; known < KEY_COUNT; known++)
        g_string_append_printf(message, "%s, ", keys[known].name);
    return g_string_free(g_string_append(message, WEIGHT_PREFIX "LABEL"), FALSE);
}

char *settings_set(Settings *settings, const char *glob, const char *key, const char *value)
{
    GlobSettings *section = section_for(settings, g_strcmp0(glob, "*") == 0 ? NULL : glob);
    if (!section)
        return g_strdup_printf("past the limit of %d globs", SECTIONS_MAX - 1);
    return set_in_section(section, key, value);
}

// A glob may spell the object's path in either way, from the root or from any directory on.
static bool glob_matches(const char *glob, const char *path)
{
    g_autofree char *unmangled = name_unmangle(path);
    g_autofree char *absolute = g_build_filename("/", unmangled, NULL);
    for (const char *slash = absolute; slash; slash = strchr(slash + 1, '/'))
        if (fnmatch(glob, slash + 1, 0) == 0)
            return true;
    return fnmatch(glob, absolute, 0) == 0 || fnmatch(glob, path, 0) == 0;
}

Rules settings_rules(const Settings *settings, const char *path)
{
    uint64_t chosen[KEY_COUNT] = {0};
    Rules rules = {.settings = settings};
    for (guint i = 0; i < settings->sections->len; i++) {
        const GlobSettings *section = settings->sections->pdata[i];
        if (section->glob && !glob_matches(section->glob, path))
            continue;
        for (Key key = 0; key < KEY_COUNT; key++)
            if (section->values[key].text)
                chosen[key] = section->values[key].number;
        if (g_tree_nnodes(section->weights) > 0)
            rules.weighted_sections |= UINT64_C(1) << i;
    }
    rules.policy = (Policy)chosen[KEY_POLICY];
    rules.build = (BuildChoice)chosen[KEY_BUILD];
    rules.rebuild = (Rebuild)chosen[KEY_REBUILD];
    rules.reproducible = chosen[KEY_REPRODUCIBLE];
    static const Ending last_endings[] = {ENDING_IN_CALLS, ENDING_INTERRUPTED, ENDING_DUMPED};
    rules.last_ending = last_endings[chosen[KEY_UNFINISHED]];
    return rules;
}

uint64_t rules_weight(const Rules *rules, const char *label)
{
    for (guint i = rules->settings->sections->len; i-- > 0;) {
        const GlobSettings *section = rules->settings->sections->pdata[i];
        const Value *weight =
            rules->weighted_sections >> i & 1 ? g_tree_lookup(section->weights, label) : NULL;
        if (weight)
            return weight->number;
    }
    return 1;
}

bool settings_use_balance(const Settings *settings)
{
    FOR_EACH (const GlobSettings, section, settings->sections)
        if (section->values[KEY_POLICY].number == POLICY_BALANCED)
            return true;
    return false;
}

static const Value *global_value(const Settings *settings, Key key)
{
    return &((const GlobSettings *)settings->sections->pdata[0])->values[key];
}

static uint64_t global_number(const Settings *settings, Key key)
{
    uint64_t number = global_value(settings, key)->number;
    if (!global_value(settings, key)->text)
        g_free(parse_value(key, keys[key].values[0], &number));
    return number;
}

const char *settings_notes_directory(const Settings *settings)
{
    return global_value(settings, KEY_NOTES)->text;
}

uint64_t settings_snapshot_every(const Settings *settings)
{
    return global_number(settings, KEY_SNAPSHOT_EVERY);
}

uint64_t settings_snapshot_keep(const Settings *settings)
{
    return global_number(settings, KEY_SNAPSHOT_KEEP);
}

void settings_each(const Settings *settings, SettingVisitor *visit, void *context)
{
    FOR_EACH (const GlobSettings, section, settings->sections) {
        for (Key key = 0; key < KEY_COUNT; key++) {
            const char *text = section->values[key].text;
            if (text || !section->glob)
                visit(section->glob, keys[key].name, text ? text : keys[key].values[0], context);
        }
        for (GTreeNode *at = g_tree_node_first(section->weights); at; at = g_tree_node_next(at)) {
            g_autofree char *key = g_strconcat(WEIGHT_PREFIX, g_tree_node_key(at), NULL);
            visit(section->glob, key, ((const Value *)g_tree_node_value(at))->text, context);
        }
    }
}

static void encode_setting(const char *glob, const char *key, const char *value, void *out)
{
    wire_put_text(out, glob);
    wire_put_text(out, key);
    wire_put_text(out, value);
}

GBytes *settings_encode(const Settings *settings)
{
    GByteArray *out = g_byte_array_new();
    settings_each(settings, encode_setting, out);
    return g_byte_array_free_to_bytes(out);
}

Settings *settings_decode(Span bytes)
{
    g_autoptr(Settings) settings = settings_new();
    for (Wire in = wire_open(bytes); wire_left(&in) > 0;) {
        const char *glob = wire_get_text(&in);
        const char *key = wire_get_text(&in);
        const char *value = wire_get_text(&in);
        if (!key || !value)
            return NULL;
        g_autofree char *problem = settings_set(settings, glob, key, value);
        if (problem)
            return NULL;
    }
    return g_steal_pointer(&settings);
}
