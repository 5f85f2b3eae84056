#include "fs/base/staged_file.h"
#include "fs/shards/archive.h"
#include "merge/base/names.h"
#include "merge/base/places.h"
#include "tools/cli/map_option.h"
#include "tools/cli/output.h"
#include "tools/commands/all.h"
#include "tools/profile/profile_store.h"
#include "tools/profile/profile_writer.h"
#include "tools/profile/reading.h"
#include "tools/shards/exporter.h"

#include <dirent.h>
#include <inttypes.h>
#include <stdio.h>

typedef enum { NAMES_KEPT, NAMES_FLAT, NAMES_TREE } Names;

// What the files in DIR/ are called.
typedef struct {
    Names names;
    const char *prefix_path; // absolute, or NULL
    const PathMap *map;
} Naming;

// Narrows the profile to the label of --label, if that is given.
static int select_label(Profile *profile, const char *label)
{
    if (!label)
        return 0;
    if (!profile->viewpoint.labels)
        return fail(EINVAL, "%s is plain files, which have no labels", profile->name);
    const LabelId id = labels_find(profile->viewpoint.labels, label);
    const bool visible =
        profile->viewpoint.only_label == NO_LABEL || profile->viewpoint.only_label == id;
    profile->viewpoint.only_label = id;
    bool used = false;
    FOR_EACH (ProfileEntry, entry, profile->entries) {
        if (!entry->object)
            continue;
        const Choice choice = profile_choose(profile, entry);
        entry->has_counts = choice_has_counts(&choice);
        used |= object_has_label(entry->object, id);
    }
    return used && visible
               ? 0
               : fail(ENOENT, "no counts in %s have the label '%s'", profile->name, label);
}

static int write_archive(const Exporter *exporter, const char *out)
{
    struct stat status;
    if (stat(out, &status) == 0 && !S_ISREG(status.st_mode))
        return fail(EINVAL, "cannot write %s: it is not a regular file", out);
    g_autofree char *resolved = realpath(out, NULL);
    g_auto(StagedFile) file = {0};
    auto_fd fd = staged_file_open(&file, AT_FDCWD, resolved ? resolved : out, 0666);
    if (fd >= 0)
        TRY(exporter_write(exporter, fd, out));
    const int error = fd < 0 ? -fd : fsync(fd) < 0 ? errno : -staged_file_commit(&file);
    return error ? fail(error, "cannot write %s: %s", out, g_strerror(error)) : 0;
}

static bool holds_compiled_files(const char *path)
{
    auto_fd directory = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
    g_autoptr(GPtrArray) entries = NULL;
    if (directory < 0 || list_directory(directory, &entries) < 0)
        return false;
    FOR_EACH (const DirectoryEntry, entry, entries)
        if (entry->type == DT_REG && (g_str_has_suffix(entry->name, ".o") ||
                                      (!name_is_updated_in_place(entry->name) &&
                                       faccessat(directory, entry->name, X_OK, 0) == 0)))
            return true;
    return false;
}

// A build tree is known by its compiled files, since a PGO build has no notes to go by.
static bool keep_if_in_tree(const char *path, PlaceKind kind, void *kept)
{
    g_autofree char *directory = g_path_get_dirname(path);
    if (kind == PLACE_IN_TREE && holds_compiled_files(directory))
        *(char **)kept = g_strdup(path);
    return kind == PLACE_IN_TREE;
}

// The path that the compiler gave the object. It is absolute, unless -fprofile-prefix-path has cut
// off its start: that leaves a flat name with no # before it. A bare name is taken for such a one,
// unless a rule of `map` gives it a directory.
static char *compiled_path(const Profile *profile, const char *path, const PathMap *map)
{
    const StoredProfile *stored = profile_stored(profile);
    g_autofree char *name = g_strconcat(profile->prefix, path, NULL);
    const char *own = last_component(name);
    if (strchr(own, '#'))
        return name_unmangle(own);
    const PlaceClues clues = {
        .name = name,
        .top = stored ? stored->reader->client.home.path : profile->real_directory,
        .top_may_be_tree = true,
        .quick = true,
    };
    char *in_tree = NULL;
    places_each(&clues, keep_if_in_tree, (void *)&in_tree);
    g_autofree char *mapped = path_map_apply(map, name);
    return in_tree ? in_tree : own == name && !mapped ? g_strdup(name) : place_named(name);
}

// The path without the prefix, or NULL if it has another. The compiler goes by $PWD, whereas a
// build tree is known by its real path.
static const char *cut_prefix(const char *compiled, const char *prefix)
{
    if (*compiled != '/')
        return compiled;
    g_autofree char *real = realpath(prefix, NULL);
    const char *rest = path_below(compiled, prefix);
    return rest || !real ? rest : path_below(compiled, real);
}

// The caller frees it. Says why if it is NULL.
static char *name_for(const Profile *profile, const char *path, const Naming *naming)
{
    if (naming->names == NAMES_KEPT || !name_is_updated_in_place(path))
        return map_option_rename(naming->map, path);
    g_autofree char *compiled = compiled_path(profile, path, naming->map);
    g_autofree char *canonical = g_canonicalize_filename(compiled, "/");
    if (naming->names == NAMES_TREE)
        return map_option_rename(naming->map, canonical + 1);
    const char *rest = naming->prefix_path ? cut_prefix(compiled, naming->prefix_path) : compiled;
    if (!rest) {
        say("%s was compiled outside %s, which --prefix-path names", compiled, naming->prefix_path);
        return NULL;
    }
    g_autofree char *flat = name_mangle(rest);
    return map_option_rename(naming->map, flat);
}

static int write_files(const Profile *profile, const char *out, const Naming *naming)
{
    TRY(profile_require_counts(profile));
    g_autoptr(ProfileWriter) writer = profile_writer_new(out);
    g_auto(Reading) reading = {0};
    FOR_EACH (const ProfileEntry, entry, profile->entries) {
        g_autoptr(GBytes) made = NULL;
        if (entry->object && entry->has_counts) {
            TRY(profile_read_file(profile, entry, &made, NULL));
        } else if (!reading_load(&reading, profile, entry)) {
            reading_complain(&reading);
            return -EINVAL;
        }
        g_autoptr(GBytes) notes = NULL;
        if (entry->has_notes && profile_read_notes(profile, entry, &notes) < 0)
            return fail(EIO, "cannot read the notes of %s", entry->path);
        g_autofree char *path = name_for(profile, entry->path, naming);
        if (!path)
            return -EINVAL;
        profile_writer_add(writer, path, made ? made : reading.image, notes);
    }
    return profile_writer_commit(writer);
}

// `naming` is NULL for an archive.
static int export(const Arguments *arguments, const Naming *naming)
{
    const char *name = arguments->operands[0];
    const char *out = option_value(arguments, "output");
    g_auto(Exporter) exporter = {.may_be_reproducible = true};
    TRY(naming ? profile_open(name, &exporter.profile)
               : exporter_open(&exporter, name, option_value(arguments, "as")));
    TRY(exporter_take_names(&exporter, arguments));
    TRY(select_label(exporter.profile, option_value(arguments, "label")));
    TRY(naming ? write_files(exporter.profile, out, naming) : write_archive(&exporter, out));

    const uint64_t objects = profile_count_objects(exporter.profile);
    g_autoptr(json_t) json =
        json_pack("{so so}", "objects", json_count(objects), "output", json_text(out));
    print_answer(arguments, json, "Exported %" PRIu64 " object%s to %s.", objects, plural(objects),
                 out);
    return 0;
}

static int run_for_files(const Arguments *arguments)
{
    const char *names = option_value(arguments, "names");
    if (option_given(arguments, "as"))
        return usage_error(arguments->command, "--as is for archives, not for -o DIR/");
    if (option_given(arguments, "binary"))
        return usage_error(arguments->command, "--binary is for archives, not for -o DIR/");
    if (names && !g_str_equal(names, "flat") && !g_str_equal(names, "tree"))
        return usage_error(arguments->command, "--names takes flat or tree, not '%s'", names);
    g_autoptr(PathMap) map = map_option_read(arguments);
    if (!map)
        return EXIT_USAGE;
    const Names chosen = g_strcmp0(names, "flat") == 0 ? NAMES_FLAT : NAMES_TREE;
    const char *typed = option_value(arguments, "prefix-path");
    if (typed && (chosen != NAMES_FLAT || !*typed))
        return usage_error(arguments->command,
                           "--prefix-path takes a directory, and goes with --names flat");
    g_autofree char *prefix_path = typed ? g_canonicalize_filename(typed, NULL) : NULL;
    return exit_status(export(arguments, &(Naming){names ? chosen : NAMES_KEPT, prefix_path, map}));
}

static int run(const Arguments *arguments)
{
    const char *out = option_value(arguments, "output");
    if (!out || !*out)
        return usage_error(arguments->command, "export needs -o FILE or -o DIR/");
    if (g_str_has_suffix(out, "/") || g_file_test(out, G_FILE_TEST_IS_DIR) || name_is_of_index(out))
        return run_for_files(arguments);
    if (option_given(arguments, "names") || option_given(arguments, "prefix-path") ||
        option_given(arguments, "map"))
        return usage_error(arguments->command,
                           "--names, --prefix-path and --map are for -o DIR/, with a slash");
    if (name_is_object(out) || name_is_notes(out) || name_is_of_modules(out))
        return usage_error(arguments->command,
                           "an archive called %s would pass for a profile file; name it NAME%s",
                           out, ARCHIVE_SUFFIX);
    return exit_status(export(arguments, NULL));
}

const Command export_command = {
    .name = "export",
    .operands = "PROFILE -o FILE|DIR/",
    .fewest = 1,
    .most = 1,
    .summary = "write a profile to one archive, or to plain files",
    .details =
        "FILE, best named NAME" ARCHIVE_SUFFIX ", gets a compressed, checksummed archive with all "
        "labels, builds and notes. 'gcdafs import' adds it to another directory, and every command "
        "takes it as a PROFILE. Exporting unchanged counts again gives the same bytes. With "
        "reproducible=yes, so does another directory with the same training; 'import' then takes "
        "a label whose counts are equal in two archives only once, and says so.\n\n"
        "DIR/ gets the .gcda and .gcno files that the view shows. --names flat calls them as "
        "-fprofile-use=DIR expects, #b#x.gcda; --names tree as GCOV_PREFIX does, b/x.gcda. Flat "
        "names that were trained with -fprofile-prefix-path stay as they are. If only the "
        "optimised build has that flag, give its value as --prefix-path.\n\n"
        "A FILE called NAME.profdata is no archive, but the profile that clang and rustc read.",
    .options = (const Option[]){{"output", 'o', "FILE|DIR/", "the archive or directory to write"},
                                {"label", 0, "LABEL", "only this label"},
                                AS_OPTION,
                                NAMES_OPTION,
                                {"names", 0, "flat|tree", "how to name the files in DIR/"},
                                {"prefix-path", 0, "DIR", "leave DIR out of flat names"},
                                MAP_OPTION,
                                JSON_OPTION,
                                {0}},
    .run = run,
};
