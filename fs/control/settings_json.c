#include "fs/control/settings_json.h"

#include "fs/base/log.h"

int settings_apply_list(Settings *settings, const json_t *list)
{
    for (size_t i = 0; i < json_array_size(list); i++) {
        const json_t *entry = json_array_get(list, i);
        g_autofree char *glob = json_exact_value(json_array_get(entry, 0));
        g_autofree char *key = json_exact_value(json_array_get(entry, 1));
        g_autofree char *value = json_exact_value(json_array_get(entry, 2));
        g_autofree char *problem = settings_set(settings, glob, key ? key : "", value ? value : "");
        if (problem)
            return fail(EINVAL, "%s", problem);
    }
    return 0;
}

static void add_setting(const char *glob, const char *key, const char *value, void *context)
{
    json_t *section = json_object_get(context, glob ? "globs" : "all");
    if (glob) {
        g_autoptr(json_t) name = json_text(glob);
        if (!json_object_get(section, json_string_value(name)))
            json_object_set_new(section, json_string_value(name), json_object());
        section = json_object_get(section, json_string_value(name));
    }
    g_autoptr(json_t) name = json_text(key);
    json_object_set_new(section, json_string_value(name), json_text(value));
}

json_t *settings_to_json(const Settings *settings)
{
    json_t *json = json_pack("{s{} s{}}", "all", "globs");
    settings_each(settings, add_setting, json);
    return json;
}
