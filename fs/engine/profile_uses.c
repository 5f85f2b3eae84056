#include "fs/engine/profile_uses.h"

#include "merge/base/names.h"

#define FACT_USED "used/" // then a path

bool profile_is_of_probe(const char *path)
{
    static const char *const probes[] = {"*/conftest.gcda",        "*-conftest.gcda",
                                         "*/meson-private/*",      "*/CMakeFiles/CMakeScratch*",
                                         "*/CMakeFiles/CMakeTmp*", "*/CMakeFiles/*/CompilerId*"};
    g_autofree char *unmangled = name_unmangle(path);
    g_autofree char *whole = g_strconcat("/", unmangled, NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(probes); i++)
        if (g_pattern_match_simple(probes[i], whole))
            return true;
    return false;
}

void profile_use_record(Engine *engine, const ProfileUse *use)
{
    g_autofree char *key = g_strconcat(FACT_USED, use->path, NULL);
    g_autoptr(GByteArray) value = g_byte_array_new();
    wire_put(value, use->found);
    wire_put(value, use->is_shadowed);
    wire_put(value, (uint64_t)use->time);
    wire_put_text(value, use->snapshot);
    wire_put_text(value, use->command);
    wire_put_text(value, use->directory);
    if (engine_reserve(engine, strlen(key) + value->len) == 0)
        engine_set_fact(engine, key, (Span){value->data, value->len});
}

void profile_uses_forget(Engine *engine)
{
    g_autoptr(GPtrArray) paths = state_fact_names(engine_state(engine), FACT_USED);
    FOR_EACH (const char, path, paths) {
        g_autofree char *key = g_strconcat(FACT_USED, path, NULL);
        engine_set_fact(engine, key, (Span){NULL, 0});
    }
}

GArray *profile_uses_list(GHashTable *facts)
{
    GArray *uses = g_array_new(FALSE, FALSE, sizeof(ProfileUse));
    GHashTableIter each;
    g_hash_table_iter_init(&each, facts);
    for (void *key, *value; g_hash_table_iter_next(&each, &key, &value);) {
        if (!g_str_has_prefix(key, FACT_USED))
            continue;
        Wire in = wire_open(span_of_bytes(value));
        ProfileUse use = {(const char *)key + strlen(FACT_USED)};
        use.found = wire_get(&in);
        use.is_shadowed = wire_get(&in);
        use.time = (int64_t)wire_get_up_to(&in, INT64_MAX);
        use.snapshot = wire_get_text(&in);
        use.command = wire_get_text(&in);
        use.directory = wire_get_text(&in);
        if (!in.failed && use.command)
            g_array_append_val(uses, use);
    }
    return uses;
}
