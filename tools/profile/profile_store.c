#include "tools/profile/profile_store.h"

#include "fs/base/log.h"
#include "fs/control/settings_json.h"
#include "fs/engine/edit.h"
#include "fs/engine/notes/notes_naming.h"
#include "fs/engine/snapshots.h"
#include "merge/base/names.h"

static bool has_store(const char *directory, struct stat *status)
{
    g_autofree char *store = g_build_filename(directory, STORE_NAME, NULL);
    return stat(store, status) == 0 && S_ISDIR(status->st_mode);
}

// A store that is another user's cannot be brought up to date.
static bool has_usable_store(const char *directory)
{
    struct stat status;
    return has_store(directory, &status) && status.st_uid == geteuid();
}

// If `rest` starts with "DIRECTORY/NAME/", moves it past that and returns NAME.
static char *take_view(const char **rest, const char *directory)
{
    const char *name = path_below(*rest, directory);
    const char *slash = name ? strchr(name, '/') : NULL;
    if (!slash)
        return NULL;
    *rest = slash + 1;
    return g_strndup(name, (size_t)(slash - name));
}

// Takes `path`, which is absolute and has no symlinks.
static StoreAddress address_at(char *path)
{
    StoreAddress address = {.path = path};
    g_autofree char *home = g_strdup(path);
    for (struct stat status; !has_store(home, &status);) {
        char *slash = strrchr(home, '/');
        if (slash == home)
            return address;
        *slash = '\0';
    }
    g_autofree char *below = g_strconcat(path + strlen(home), "/", NULL);
    const char *rest = below + 1;
    address.snapshot = take_view(&rest, SNAPSHOTS_NAME);
    address.label = take_view(&rest, LABELS_NAME);
    address.prefix = g_strdup(rest);
    g_autofree char *first = g_strndup(rest, strcspn(rest, "/"));
    if (!name_is_reserved(first))
        address.home = g_steal_pointer(&home);
    return address;
}

StoreAddress store_address_of_existing(const char *name)
{
    char *path = realpath(name, NULL);
    StoreAddress address = path ? address_at(path) : (StoreAddress){0};
    if (address.home && !has_usable_store(address.home))
        g_clear_pointer(&address.home, g_free);
    return address;
}

// As realpath, but the last components need not exist. NULL if not even the first does.
static char *resolve_what_exists(const char *name)
{
    g_autofree char *whole = g_strconcat(*name == '/' ? "/." : "./", name, NULL);
    g_autofree char *start = g_strdup(whole);
    for (char *slash; (slash = strrchr(start, '/'));) {
        *slash = '\0';
        g_autofree char *resolved = realpath(start, NULL);
        const char *rest = whole + (slash - start);
        if (resolved)
            return g_canonicalize_filename(rest + strspn(rest, "/"), resolved);
    }
    return NULL;
}

StoreAddress store_address_of_missing(const char *name)
{
    char *path = resolve_what_exists(name);
    StoreAddress view = path ? address_at(path) : (StoreAddress){0};
    if (view.home && (view.snapshot || view.label))
        return view;
    store_address_clear(&view);
    for (const char *at = strchr(name, '@'); at; at = strchr(at + 1, '@')) {
        g_autofree char *home = g_strndup(name, (size_t)(at - name));
        if (!strchr(at, '/') && g_file_test(home, G_FILE_TEST_IS_DIR))
            return (StoreAddress){g_steal_pointer(&home), g_strdup(at + 1), NULL, g_strdup("")};
    }
    return (StoreAddress){0};
}

StoreAddress store_address_of(const char *name)
{
    struct stat status;
    if (stat(name, &status) < 0)
        return store_address_of_missing(name);
    return S_ISDIR(status.st_mode) ? store_address_of_existing(name) : (StoreAddress){0};
}

void store_address_clear(StoreAddress *address)
{
    g_free(address->home);
    g_free(address->snapshot);
    g_free(address->label);
    g_free(address->prefix);
    g_free(address->path);
}

static int read_notes(void *state, const Digest *digest, GBytes **notes)
{
    StoredProfile *stored = state;
    pthread_mutex_lock(&stored->lock);
    const int status = store_read_blob(stored->reader->store, digest, notes);
    pthread_mutex_unlock(&stored->lock);
    return status;
}

static void close_stored(void *state)
{
    StoredProfile *stored = state;
    g_clear_pointer(&stored->view, view_free);
    if (stored->owns_reader) {
        reader_clear(stored->reader);
        g_free(stored->reader);
    }
    g_ptr_array_unref(stored->never_ran);
    g_free(stored->prefix);
    g_free(stored);
}

const StoredProfile *profile_stored(const Profile *profile)
{
    return profile->source.close == close_stored ? profile->source.state : NULL;
}

static void add_node(Profile *profile, const StoredProfile *stored, const Node *node)
{
    g_autofree char *path = node_path(node);
    if (!g_str_has_prefix(path, stored->prefix))
        return;
    const bool mounted = stored->reader->client.home.mount == MOUNT_LIVE;
    if (node->object && !node->damaged)
        profile_add_object(profile, path + strlen(stored->prefix), node->object);
    else if (node->object || (mounted && profile->directory))
        profile_add_file(profile, path + strlen(stored->prefix));
}

static void add_never_ran(Profile *profile, const StoredProfile *stored)
{
    g_autoptr(GHashTable) lacking =
        naming_find_lacking(stored->view, stored->reader->client.home.path, stored->prefix);
    GHashTableIter at;
    g_hash_table_iter_init(&at, lacking);
    for (void *path, *node; g_hash_table_iter_next(&at, &path, &node);) {
        const Object *elsewhere = ((const Node *)node)->object;
        Object *object = object_new();
        object->on_disk = elsewhere->on_disk;
        object_set_code(object, elsewhere->code);
        g_ptr_array_add(stored->never_ran, object);
        profile_add_object(profile, (char *)path + strlen(stored->prefix), object);
    }
}

// The prefix of a name that is not on disk may turn out to be that of one file, or of nothing.
static int add_nodes(Profile *profile, StoredProfile *stored)
{
    Tree *tree = stored->view->tree;
    g_autofree char *path = g_strndup(stored->prefix, MAX(strlen(stored->prefix), 1) - 1);
    const Node *named = profile->directory ? tree->root : tree_find(tree, path);
    if (named && named->children) {
        FOR_EACH_VALUE (const Node, node, tree->nodes)
            if (node->parent && !node->children)
                add_node(profile, stored, node);
        if (*stored->prefix)
            add_never_ran(profile, stored);
        return 0;
    }
    if (named && named->object) {
        stored->prefix[last_component(path) - path] = '\0';
        profile->is_file = true;
        add_node(profile, stored, named);
    }
    return profile_count_objects(profile)
               ? 0
               : fail(ENOENT, "%s: there is no such directory or .gcda file", profile->name);
}

int profile_store_load(Profile *profile, const StoreAddress *address, Reader *reader,
                       const json_t *settings)
{
    StoredProfile *stored = g_new(StoredProfile, 1);
    *stored =
        (StoredProfile){.reader = reader ? reader : g_new(Reader, 1),
                        .owns_reader = !reader,
                        .prefix = g_strdup(address->prefix),
                        .never_ran = g_ptr_array_new_with_free_func((GDestroyNotify)object_free),
                        .lock = PTHREAD_MUTEX_INITIALIZER};
    profile->source = (ProfileSource){stored, read_notes, close_stored};
    if (!reader)
        TRY(reader_open(stored->reader, address->home, !address->snapshot));
    TRY(reader_view(stored->reader, address->snapshot, &stored->view));
    if (address->snapshot)
        stored->snapshot = snapshot_find(stored->reader->snapshots, address->snapshot);

    View *view = stored->view;
    TRY(settings_apply_list(view->settings, address->label ? NULL : settings));
    const LabelId label =
        address->label ? labels_find_directory(view->labels, address->label) : NO_LABEL;
    if (address->label && (label == NO_LABEL || !view_has_label(view, label)))
        return fail(ENOENT,
                    "%s: there is no such label; 'gcdafs show' lists them, and a slash in one is "
                    "written %%2F",
                    profile->name);
    profile->viewpoint = (Viewpoint){view->settings, view->labels,         view_balance(view),
                                     label,          view_staleness(view), view_wraps(view)};
    profile->prefix = stored->prefix;
    TRY(add_nodes(profile, stored));
    if (!profile->real_directory && address->path)
        profile->real_directory =
            profile->is_file ? g_path_get_dirname(address->path) : g_strdup(address->path);
    return 0;
}
