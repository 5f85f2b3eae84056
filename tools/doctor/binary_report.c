#include "tools/doctor/binary_report.h"

#include "fs/base/home.h"
#include "tools/cli/output.h"
#include "tools/doctor/instrumentation.h"

typedef enum {
    PLACE_MOUNT,
    PLACE_DEAD_MOUNT,
    PLACE_AT_REST,
    PLACE_PLAIN,
    PLACE_UNWRITABLE,
    PLACE_COUNT,
} DestinationKind;

static const struct {
    const char *name;
    const char *advice;
    bool loses_dumps;
} place_kinds[PLACE_COUNT] = {
    [PLACE_MOUNT] = {"mount"},
    [PLACE_DEAD_MOUNT] = {"dead mount", "Dumps into a dead mount are lost; mount it again.", true},
    [PLACE_AT_REST] = {"not mounted", "Mount that gcdafs directory, or use 'gcdafs run' on it."},
    [PLACE_PLAIN] = {"plain", "To collect its dumps, start it with 'gcdafs run DIR --', or with "
                              "GCOV_PREFIX set to a mount."},
    [PLACE_UNWRITABLE] = {"not writable",
                          "Dumps into a directory that this user cannot write are lost; use "
                          "'gcdafs run', or set GCOV_PREFIX.",
                          true},
};

static const char *prefix_variable(void)
{
    const char *prefix = getenv("GCOV_PREFIX");
    return prefix && *prefix ? prefix : NULL;
}

// As the runtimes apply GCOV_PREFIX and GCOV_PREFIX_STRIP. Only GCC's strips with no prefix.
static char *destination_of(const char *path, bool by_gcc)
{
    const char *prefix = prefix_variable();
    const char *strip = getenv("GCOV_PREFIX_STRIP");
    int64_t levels = strip && (prefix || by_gcc) ? g_ascii_strtoll(strip, NULL, 10) : 0;
    if (*path != '/' && !by_gcc)
        return g_canonicalize_filename(path, NULL);
    if (levels > 0 && !prefix)
        prefix = ".";
    for (; levels > 0 && strchr(path + 1, '/'); levels--)
        path = strchr(path + 1, '/');
    g_autofree char *joined = g_build_filename(prefix ? prefix : "", path, NULL);
    return g_canonicalize_filename(joined, NULL);
}

static DestinationKind kind_of_place(const char *directory)
{
    DestinationKind kind = PLACE_PLAIN;
    bool exists = false; // the runtime makes the directories that are missing
    for (g_autofree char *path = g_strdup(directory); *path; *strrchr(path, '/') = '\0') {
        g_autofree char *physical = realpath(path, NULL);
        const MountState mount = home_mount_state(physical ? physical : path);
        if (mount == MOUNT_DEAD)
            return PLACE_DEAD_MOUNT;
        if (!exists && physical && access(physical, W_OK | X_OK) < 0)
            return PLACE_UNWRITABLE;
        if (mount == MOUNT_LIVE)
            return PLACE_MOUNT;
        exists |= physical != NULL;
        g_autofree char *store = g_build_filename(path, STORE_NAME, NULL);
        if (access(store, F_OK) == 0)
            kind = PLACE_AT_REST;
    }
    return exists || access("/", W_OK) == 0 ? kind : PLACE_UNWRITABLE;
}

static void add_advice(json_t *report, const char *text)
{
    json_array_append_new(json_object_get(report, "advice"), json_string(text));
}

static void add_dumps(json_t *report, const Instrumentation *found)
{
    bool seen[PLACE_COUNT] = {false};
    bool any_relative = false;
    json_t *directories = json_object_get(report, "directories");
    FOR_EACH (const char, compiled_in, found->dumps) {
        g_autofree char *path = destination_of(compiled_in, found->by_gcc);
        g_autofree char *directory = g_path_get_dirname(path);
        g_autoptr(json_t) key = json_text(directory);
        json_t *entry = json_object_get(directories, json_string_value(key));
        if (!entry) {
            const DestinationKind kind = kind_of_place(directory);
            seen[kind] = true;
            entry = json_pack("{ss s[]}", "kind", place_kinds[kind].name, "files");
            json_object_set_new(directories, json_string_value(key), entry);
        }
        json_array_append_new(json_object_get(entry, "files"), json_text(last_component(path)));
        any_relative |= *compiled_in != '/';
    }
    bool loses_dumps = any_relative && found->by_gcc && prefix_variable();
    if (any_relative)
        add_advice(report, loses_dumps
                               ? "With GCOV_PREFIX and a relative -fprofile-dir, GCC's runtime "
                                 "aborts; unset the one or make the other absolute."
                               : "Its profile directory is relative, so where it dumps depends on "
                                 "where it is when it ends.");
    for (DestinationKind kind = 0; kind < PLACE_COUNT; kind++) {
        loses_dumps |= seen[kind] && place_kinds[kind].loses_dumps;
        if (seen[kind] && place_kinds[kind].advice)
            add_advice(report, place_kinds[kind].advice);
    }
    json_object_set_new(
        report, "ok",
        json_boolean((found->dumps->len || found->is_sampled || found->has_other_instrumentation) &&
                     !loses_dumps));
}

json_t *binary_report(const char *path)
{
    g_auto(Instrumentation) found = {0};
    if (instrumentation_read(&found, path) < 0)
        return NULL;
    const bool instrumented = found.dumps->len > 0;
    json_t *report = json_pack(
        "{so sb s[] si sb sb sb sb sb s{} s[]}", "binary", json_text(path), "instrumented",
        instrumented, "compilers", "objects", (int)found.dumps->len, "static", found.is_static,
        "setuid", found.is_setuid, "big_endian", found.is_big_endian, "pg", found.is_sampled,
        "unknown_version", found.has_unknown_version, "directories", "advice");
    FOR_EACH (const char, compiler, found.compilers)
        json_array_append_new(json_object_get(report, "compilers"), json_text(compiler));
    add_dumps(report, &found);
    if (found.has_unknown_version)
        add_advice(report, "Its version is unknown to this gcdafs, so its runtime merges its files "
                           "itself, without labels.");
    if (found.is_sampled)
        add_advice(report,
                   found.is_static
                       ? "To collect its samples, set GMON_OUT_PREFIX=DIR/gmon with DIR a mount, "
                         "or add up its files with 'gcdafs merge'."
                       : "To collect its samples, start it with 'gcdafs run', or set "
                         "GMON_OUT_PREFIX=DIR/gmon with DIR a mount.");
    if (found.has_other_instrumentation)
        add_advice(report,
                   "It writes .profraw files. To collect them, set "
                   "LLVM_PROFILE_FILE=DIR/%m.profraw, or build with -fprofile-generate=DIR.");
    else if (!instrumented && !found.is_sampled)
        add_advice(report, "Compile and link it with --coverage or -fprofile-generate. Its "
                           "shared libraries may be instrumented by themselves.");
    if (instrumented && (found.is_static || found.is_setuid || found.is_foreign))
        add_advice(report, "It is static, setuid or for another architecture, so 'gcdafs run' "
                           "cannot redirect or label its "
                           "dumps, and counts only those below DIR; a mount can label them.");
    return report;
}

static void print_directories(json_t *directories)
{
    g_autoptr(Table) table = table_new(">FILES\tDIRECTORY IS\tDUMPS GO TO");
    const char *directory;
    const json_t *entry;
    json_object_foreach (directories, directory, entry) {
        const json_t *files = json_object_get(entry, "files");
        table_cell(table, "%zu", json_array_size(files));
        table_cell(table, "%s", json_text_at(entry, "kind"));
        table_cell(table, "%s/%s", directory,
                   json_array_size(files) == 1 ? json_string_value(json_array_get(files, 0)) : "");
    }
    table_print(table);
}

void binary_report_print(const json_t *report)
{
    size_t index;
    const json_t *text;
    g_autoptr(GString) compilers = g_string_new(NULL);
    json_array_foreach (json_object_get(report, "compilers"), index, text)
        g_string_append_printf(compilers, "%s%s", index ? " and " : "", json_string_value(text));
    const uint64_t objects = json_count_at(report, "objects");
    if (objects) {
        print_line("%s has %" G_GUINT64_FORMAT " object%s instrumented by %s.",
                   json_text_at(report, "binary"), objects, plural(objects), compilers->str);
        print_directories(json_object_get(report, "directories"));
    } else if (!json_flag_at(report, "pg")) {
        print_line("%s is not instrumented to write .gcda files.", json_text_at(report, "binary"));
    }
    if (json_flag_at(report, "pg"))
        print_line("%s is linked with -pg, and writes gmon.out where it ends.",
                   json_text_at(report, "binary"));
    if (objects && json_flag_at(report, "big_endian"))
        print_line("It is big-endian; gcdafs reads its files on any machine.");
    json_array_foreach (json_object_get(report, "advice"), index, text)
        print_line("%s", json_string_value(text));
}
