#include "fs/store/verify.h"
#include "tools/cli/output.h"
#include "tools/commands/all.h"

#include <inttypes.h>

static json_t *describe(const Damage *damage)
{
    static const char *const kinds[] = {
        [DAMAGE_FILE] = "file",         [DAMAGE_SETTINGS] = "settings",
        [DAMAGE_LABELS] = "labels",     [DAMAGE_SNAPSHOT_LIST] = "snapshots",
        [DAMAGE_DATABASE] = "database", [DAMAGE_JOURNAL] = "journal",
    };
    json_t *snapshots = json_array();
    FOR_EACH (const char, view, damage->views)
        if (*view)
            json_array_append_new(snapshots, json_text(view));
    return json_pack("{ss so so sb so}", "kind", kinds[damage->kind], "path",
                     json_text(damage->path), "cause", json_text(damage->cause), "live",
                     json_array_size(snapshots) < damage->views->len, "snapshots", snapshots);
}

static void print_as_json(const Verdict *verdict)
{
    json_t *list = json_array();
    FOR_EACH (const Damage, damage, verdict->damage)
        json_array_append_new(list, describe(damage));
    g_autoptr(json_t) json =
        json_pack("{so so so so so}", "records", json_count(verdict->records), "blobs",
                  json_count(verdict->blobs), "snapshots", json_count(verdict->snapshots),
                  "journal_entries", json_count(verdict->journal_entries), "damage", list);
    print_json(json);
}

static void print_damage(const Damage *damage)
{
    g_autoptr(GString) views = g_string_new(NULL);
    FOR_EACH (const char, view, damage->views)
        g_string_append_printf(views, "%s%s%s", views->len ? ", " : " (", *view ? "@" : "live",
                               view);
    print_line("%s%s%s%s%s", damage->path ? damage->path : "", damage->path ? ": " : "",
               damage->cause, views->str, views->len ? ")" : "");
}

static void print_as_text(const Verdict *verdict)
{
    FOR_EACH (const Damage, damage, verdict->damage)
        print_damage(damage);
    const guint found = verdict->damage->len;
    print_line("Checked %" PRIu64 " record%s and %" PRIu64 " blob%s of the live tree and %" PRIu64
               " snapshot%s: %u problem%s.",
               verdict->records, plural(verdict->records), verdict->blobs, plural(verdict->blobs),
               verdict->snapshots, plural(verdict->snapshots), found, plural(found));
    if (verdict->journal_entries)
        print_line("The journal holds %" PRIu64 " more change%s, which the next command recovers.",
                   verdict->journal_entries, plural(verdict->journal_entries));
}

static int run(const Arguments *arguments)
{
    g_auto(Home) home = HOME_INIT;
    g_auto(Verdict) verdict = {0};
    if (home_open(&home, arguments->operands[0], (HomeOptions){0}) < 0 ||
        verify_store(&home, &verdict) < 0)
        return EXIT_FAILED;
    if (option_given(arguments, "json"))
        print_as_json(&verdict);
    else
        print_as_text(&verdict);
    return verdict.damage->len ? EXIT_FAILED : EXIT_FINE;
}

const Command verify_command = {
    .name = "verify",
    .operands = "DIR",
    .fewest = 1,
    .most = 1,
    .summary = "check the stored counts and snapshots for damage",
    .details = "Reads everything in the store, which is DIR/.gcdafs, and changes nothing. It names "
               "each damaged file and the snapshots that have it, and then exits with 1.\n\n"
               "Reading a damaged file gives the error EIO, and the other files stay readable. "
               "Delete it, copy a good one over it, or restore a snapshot.",
    .options = (const Option[]){JSON_OPTION, {0}},
    .run = run,
};
