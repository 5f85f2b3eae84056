#include "tools/launch/outcome.h"

#include "fs/base/log.h"
#include "fs/base/system.h"
#include "merge/base/names.h"
#include "merge/formats/format.h"
#include "tools/doctor/instrumentation.h"

#include <inttypes.h>

enum { KINDS_OF_LOSS_SHOWN = 10 };

// Such a program writes its files itself, and only those below DIR are taken in.
// Samples reach it only through a mount, and nothing tells whether they were aimed there.
static bool dumps_outside(const char *program, const char *prefix, const Home *home)
{
    g_autoptr(GPtrArray) unheard = g_ptr_array_new_with_free_func(g_free);
    g_auto(Instrumentation) found = {0};
    GPtrArray *outer = log_capture(unheard);
    const int status = instrumentation_read(&found, program);
    log_capture(outer);
    if (status < 0 || found.dumps->len == 0)
        return status == 0 && found.is_sampled && home->mount != MOUNT_LIVE;
    g_autofree char *aimed = g_path_get_dirname(found.dumps->pdata[0]);
    g_autofree char *physical = realpath(prefix ? prefix : aimed, NULL);
    return physical && !path_is_within(physical, home->path);
}

static json_t *list_losses(const json_t *outcome, const Home *home)
{
    json_t *losses = json_copy(json_object_get(outcome, "lost"));
    g_autoptr(GHashTable) examined = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    size_t i;
    const json_t *row;
    json_array_foreach (json_object_get(outcome, "unwatched"), i, row) {
        g_autofree char *program = json_exact_at(row, "program");
        g_autofree char *prefix = json_exact_at(row, "prefix");
        char *key = g_strconcat(program, "//", prefix, NULL);
        void *is_lost = NULL;
        if (!g_hash_table_lookup_extended(examined, key, NULL, &is_lost))
            is_lost = GINT_TO_POINTER(dumps_outside(program, prefix, home));
        g_hash_table_insert(examined, key, is_lost);
        if (is_lost)
            json_array_append_new(
                losses,
                json_pack("{so sO ss sO}", "command", json_text(last_component(program)), "label",
                          json_object_get(row, "label"), "cause",
                          json_flag_at(row, "static")
                              ? "is statically linked, and dumped outside the directory"
                              : "could not load the library, and dumped outside the directory",
                          "processes", json_object_get(row, "processes")));
    }
    return losses;
}

static void report_losses(const json_t *losses, const char *directory)
{
    uint64_t unnamed = 0;
    size_t i;
    const json_t *loss;
    json_array_foreach (losses, i, loss) {
        const uint64_t count = json_count_at(loss, "processes");
        const char *command = json_text_at(loss, "command");
        if (i < KINDS_OF_LOSS_SHOWN)
            say("counts are missing from %" PRIu64 " process%s of %s, label %s: it %s", count,
                count == 1 ? "" : "es", command ? command : "?", json_text_at(loss, "label"),
                json_text_at(loss, "cause"));
        else
            unnamed += count;
    }
    if (unnamed)
        say("and from %" PRIu64 " more; see 'gcdafs log %s --kind lost'", unnamed,
            shell_word(directory).text);
}

// Returns whether a compiler looked for any.
static bool report_profiles(const json_t *outcome, const char *directory)
{
    const uint64_t read = json_count_at(outcome, "profiles_read");
    const uint64_t missed = json_count_at(outcome, "profiles_missed");
    if (missed)
        say("the compiler found %" PRIu64 " of %" PRIu64
            " profile%s; 'gcdafs check %s' names the rest",
            read, read + missed, plural(read + missed), shell_word(directory).text);
    else if (read)
        say("the compiler found every profile that it looked for");
    return read || missed;
}

bool outcome_report(const json_t *outcome, const Home *home)
{
    const char *directory = home->path;
    const uint64_t runs = json_count_at(outcome, "runs");
    const uint64_t objects = json_count_at(outcome, "objects");
    const uint64_t rejected = json_count_at(outcome, "rejected");
    const uint64_t without_notes = json_count_at(outcome, "without_notes");
    const uint64_t direct = json_count_at(outcome, "direct");
    const uint64_t left_out = json_count_at(outcome, "left_out");
    size_t i;
    const json_t *message;
    json_array_foreach (json_object_get(outcome, "messages"), i, message)
        say("%s", json_string_value(message));
    g_autoptr(json_t) losses = list_losses(outcome, home);
    report_losses(losses, directory);
    if (left_out && !json_count_at(outcome, "unknown_version"))
        say("%" PRIu64 " file%s that cannot be merged went the plain way; those counts have no "
            "labels, and are not in the store",
            left_out, plural(left_out));
    else if (left_out)
        say("%" PRIu64 " file%s of version '%s', which is unknown to this gcdafs, went the plain "
            "way; those counts have no labels, and are not in the store",
            left_out, plural(left_out),
            version_text((uint32_t)json_count_at(outcome, "unknown_version")).text);
    const bool is_empty = objects + rejected + left_out + json_array_size(losses) == 0;
    // The second build of PGO is not meant to leave counts.
    if (report_profiles(outcome, directory) && is_empty)
        return false;
    if (is_empty)
        say("no dump arrived. If programs ran, perhaps they were built without --coverage or "
            "-fprofile-generate");
    if (direct)
        say("%" PRIu64 " file%s written without the library, as by cp or a statically linked "
            "program; the counts are kept under 'default', but are not among the runs below",
            direct, direct == 1 ? " was" : "s were");
    if (rejected)
        say("'gcdafs log %s' tells why dumps were rejected", shell_word(directory).text);
    say("%" PRIu64 " run%s, %" PRIu64 " object%s, %" PRIu64 " rejected dump%s, %" PRIu64
        " object%s without notes",
        runs, plural(runs), objects, plural(objects), rejected, plural(rejected), without_notes,
        plural(without_notes));
    return objects > 0 && rejected + left_out == 0 && json_array_size(losses) == 0;
}
