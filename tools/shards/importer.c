#include "tools/shards/importer.h"

#include "fs/shards/exchange.h"
#include "merge/base/names.h"
#include "tools/cli/output.h"
#include "tools/profile/profile_archive.h"
#include "tools/profile/profile_store.h"
#include "tools/profile/profile_stream.h"
#include "tools/shards/exporter.h"

#include <inttypes.h>

static const char *directory_of(const Importer *importer)
{
    return importer->arguments->operands[0];
}

static bool is_open(const Importer *importer)
{
    return importer->client.home.path != NULL;
}

static int reach(Importer *importer)
{
    return is_open(importer) ? 0
                             : client_open(&importer->client, directory_of(importer),
                                           (HomeOptions){.create = true});
}

static int release(Importer *importer)
{
    const int status = client_finish(&importer->client);
    client_clear(&importer->client);
    importer->client = CLIENT_INIT;
    return status;
}

void importer_clear(Importer *importer)
{
    release(importer);
}

static int refuse(Importer *importer)
{
    importer->refused++;
    return 0;
}

// The engine may be in another process, and the store is the one place that both can reach.
static int stage(const Home *home, const char *file, int archive)
{
    auto_fd fd = openat(home->store, file, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0644);
    const int status = fd < 0 ? -errno : archive_file_copy(archive, fd);
    return status < 0 ? fail(-status, "cannot write in the store of %s: %s", home->path,
                             g_strerror(-status))
                      : 0;
}

static json_t *map_rules(const Importer *importer)
{
    json_t *map = json_array();
    g_autoptr(GPtrArray) rules = option_values(importer->arguments, "map");
    FOR_EACH (const char, rule, rules)
        json_array_append_new(map, json_exact(rule));
    return map;
}

static json_t *outgrown_origins(const Exporter *source)
{
    json_t *origins = json_array();
    for (guint i = 0; source->outgrown && i < source->outgrown->len; i++)
        json_array_append_new(origins, json_origin(g_array_index(source->outgrown, Origin, i)));
    return origins;
}

static json_t *describe(const Importer *importer, const char *name, const char *file,
                        const Exporter *source)
{
    return json_pack("{so ss so sb so so sb so sb}", "name", json_exact(name), "file", file, "map",
                     map_rules(importer), "revive", option_given(importer->arguments, "revive"),
                     "plain", json_exact(source->plain), "origin", json_origin(source->origin),
                     "final", source->is_final, "outgrown", outgrown_origins(source), "first",
                     importer->profiles == 0);
}

// Whether DIR has a store already, or the archive is worth making one for.
static bool is_worth_opening(const Importer *importer, const char *name, int file)
{
    g_autofree char *store = g_build_filename(directory_of(importer), STORE_NAME, NULL);
    g_autoptr(Archive) archive = NULL;
    return is_open(importer) || access(store, F_OK) == 0 ||
           archive_file_parse(name, file, ARCHIVE_ON_DISK, &archive) == 0;
}

// Takes the descriptor of an archive, and closes it before the engine reads its own copy.
static int hand_over(Importer *importer, const char *name, int taken, const Exporter *source)
{
    auto_fd archive = taken;
    if (!is_worth_opening(importer, name, archive))
        return refuse(importer);
    TRY(reach(importer));
    const Home *home = &importer->client.home;
    g_autofree char *file = g_strdup_printf("import-%" PRIx64 ARCHIVE_SUFFIX, random_id());
    const int staged = stage(home, file, archive);
    close_fd(&archive);
    g_autoptr(json_t) result = NULL;
    if (staged == 0)
        client_call(&importer->client, "import", describe(importer, name, file, source), &result);
    unlinkat(home->store, file, 0);
    TRY(staged);
    if (!result)
        return refuse(importer);
    if (source->is_final && !json_count_at(result, "changed") && !json_count_at(result, "left_out"))
        say("%s adds nothing: the label already has a stream that starts with these bytes. If they "
            "are from another run or device, import them under another --label",
            g_str_equal(name, STANDARD_INPUT) ? "standard input" : name);
    importer->profiles++;
    importer->news += json_count_at(result, "changed") > 0;
    importer->mapped += json_count_at(result, "mapped");
    importer->left_out += json_count_at(result, "left_out");
    importer->equal += json_count_at(result, "equal");
    if (json_count_at(result, "equal"))
        say("%s has a label with the very counts that %s has; they were not added again, since an "
            "archive made with reproducible=yes does not tell equal runs apart. To add those of "
            "another machine, export them with reproducible=no",
            name, directory_of(importer));
    return 0;
}

int importer_add_archive(Importer *importer, const char *path, const char *name)
{
    const int file = archive_file_open(path);
    return file < 0 ? refuse(importer) : hand_over(importer, name, file, &(Exporter){0});
}

// Files in DIR are its own counts, and would come back under another origin or path.
static int check_apart(const Importer *importer, const Profile *profile)
{
    g_autofree char *home = realpath(directory_of(importer), NULL);
    if (!home || !profile->real_directory)
        return 0;
    FOR_EACH (const ProfileEntry, entry, profile->entries) {
        g_autofree char *path = g_build_filename(profile->real_directory, entry->path, NULL);
        if (path_below(path, home) && (!entry->object || *profile->prefix))
            return fail(EINVAL, "cannot import %s: %s is a part of %s already", profile->name, path,
                        directory_of(importer));
    }
    return 0;
}

// Returns the descriptor of an archive.
static int convert(const Importer *importer, const char *name, Exporter *exporter)
{
    TRY(exporter_open(exporter, name, option_value(importer->arguments, "as")));
    if (option_given(importer->arguments, "label"))
        TRY(exporter_set_label(exporter, option_value(importer->arguments, "label")));
    TRY(exporter_take_names(exporter, importer->arguments));
    TRY(check_apart(importer, exporter->profile));
    const int file = exporter_write_to_scratch(exporter);
    g_clear_pointer(&exporter->profile, profile_free);
    return file;
}

int importer_add_profile(Importer *importer, const char *name)
{
    if (file_is_archive(name) && !option_given(importer->arguments, "as") &&
        !option_given(importer->arguments, "label") && !option_given(importer->arguments, "binary"))
        return importer_add_archive(importer, name, name);
    g_auto(StoreAddress) address = store_address_of(name);
    if (address.home) // which may be DIR, or be waiting for it
        TRY(release(importer));
    g_auto(Exporter) exporter = {0};
    const int file = convert(importer, name, &exporter);
    return file < 0 ? refuse(importer) : hand_over(importer, name, file, &exporter);
}

static void report(const Importer *importer, const json_t *hidden)
{
    const char *directory = directory_of(importer);
    const uint64_t out_of_view = json_count_at(hidden, "objects");
    const uint64_t stale = json_count_at(hidden, "stale");
    if (option_given(importer->arguments, "map") && !importer->mapped &&
        !json_flag_at(hidden, "mapped"))
        say("--map matched no object and no source; 'gcdafs show' names them");
    if (importer->left_out)
        say("left out counts that a reset of %s had dropped; --revive takes them", directory);
    if (out_of_view)
        say("%" PRIu64 " object%s, such as %s, %s counts of other code, which the view leaves out; "
            "build all shards from the same source and flags, or if only comments or constants "
            "differ, 'gcdafs set %s rebuild=add' adds them",
            out_of_view, plural(out_of_view), json_text_at(hidden, "example"),
            out_of_view == 1 ? "has" : "have", shell_word(directory).text);
    if (stale)
        say("some labels ran code that has changed since, in %" PRIu64 " object%s; "
            "'gcdafs stale %s' names those to run again",
            stale, plural(stale), shell_word(directory).text);
    if (option_given(importer->arguments, "json")) {
        g_autoptr(json_t) json = json_pack(
            "{so so so so so so so}", "shards", json_count(importer->profiles), "new",
            json_count(importer->news), "refused", json_count(importer->refused), "left_out",
            json_count(importer->left_out), "equal", json_count(importer->equal), "out_of_view",
            json_count(out_of_view), "stale_objects", json_count(stale));
        print_json(json);
        return;
    }
    print_line("Imported %" PRIu64 " shard%s into %s; %" PRIu64 " had something new.",
               importer->profiles, plural(importer->profiles), directory, importer->news);
    if (importer->refused)
        print_line("%" PRIu64 " could not be used.", importer->refused);
}

int importer_finish(Importer *importer)
{
    if (importer->profiles == 0)
        return -EINVAL;
    g_autoptr(json_t) hidden = NULL;
    TRY(reach(importer));
    TRY(client_call(&importer->client, "out-of-view", json_pack("{so}", "map", map_rules(importer)),
                    &hidden));
    TRY(release(importer));
    report(importer, hidden);
    return importer->refused || json_count_at(hidden, "objects") ? -EINVAL : 0;
}
