#include "tests/unit/mounted.h"

#include "tests/unit/seam.h"

int mounted_set_up(void **state)
{
    Mounted *mounted = *state = g_new0(Mounted, 1);
    g_autofree char *path = g_dir_make_tmp(NULL, NULL);
    seam_set_time(now() + 3600 * NS_PER_SECOND);
    TRY(home_open(&mounted->home, path, (HomeOptions){.create = true}));
    TRY(home_lock(&mounted->home));
    TRY(engine_open(&mounted->home, &mounted->engine));
    mounted->mount = mount_new(mounted->engine, "store", false);
    mounted->caller = (Caller){getpid(), geteuid(), getegid()};
    engine_enter(mounted->engine);
    const Change top = {
        .op = OP_ATTRIBUTES, .node = ROOT_ID, .mode = 0755, .uid = geteuid(), .gid = getegid()};
    TRY(engine_reserve(mounted->engine, 0));
    return mounted_reply(mounted, engine_try(mounted->engine, top));
}

int mounted_tear_down(void **state)
{
    g_autofree Mounted *mounted = *state;
    const bool left_open = mount_has_open_files(mounted->mount);
    engine_leave(mounted->engine, 0);
    mount_free(mounted->mount);
    const int status = engine_close(mounted->engine, NULL);
    remove_tree(mounted->home.path);
    home_close(&mounted->home);
    seam_set_time(0);
    return left_open ? -EBUSY : status;
}

int mounted_reply(Mounted *mounted, int status)
{
    status = engine_leave(mounted->engine, status);
    engine_enter(mounted->engine);
    return status;
}

int mounted_look_up(Mounted *mounted, const char *path, Entry *entry)
{
    return mounted_reply(mounted,
                         mount_lookup(mounted->mount, &mounted->caller,
                                      mounted_parent(mounted, path), last_component(path), entry));
}

Ino mounted_ino(Mounted *mounted, const char *path)
{
    Entry entry = {.ino = ROOT_ID};
    if (!g_str_equal(path, "."))
        assert_int_equal(mounted_look_up(mounted, path, &entry), 0);
    return entry.ino;
}

Ino mounted_parent(Mounted *mounted, const char *path)
{
    g_autofree char *directory = g_path_get_dirname(path);
    return mounted_ino(mounted, directory);
}

int mounted_open(Mounted *mounted, const char *path, int flags, Ino *ino, HandleId *handle)
{
    Entry entry = {0};
    Opened opened = {0};
    int status = mounted_look_up(mounted, path, &entry);
    if (status == 0)
        status = mount_open(mounted->mount, &mounted->caller, entry.ino, flags, &opened);
    else if (status == -ENOENT && flags & O_CREAT)
        status = mount_create(mounted->mount, &mounted->caller, mounted_parent(mounted, path),
                              last_component(path), 0644, flags, &entry, &opened);
    g_bytes_unref(opened.tail);
    *ino = entry.ino;
    *handle = opened.handle;
    return mounted_reply(mounted, status);
}

int mounted_write_file(Mounted *mounted, const char *path, int flags, Span bytes)
{
    Ino ino;
    HandleId handle;
    TRY(mounted_open(mounted, path, flags | O_CREAT, &ino, &handle));
    int status = mounted_reply(
        mounted, mount_write(mounted->mount, &mounted->caller, ino, handle, 0, bytes));
    if (status == 0)
        status = mount_flush(mounted->mount, handle);
    mount_release(mounted->mount, handle);
    return mounted_reply(mounted, status);
}

int mounted_mkdir(Mounted *mounted, const char *path, mode_t mode)
{
    return mounted_reply(mounted, mount_mkdir(mounted->mount, &mounted->caller,
                                              mounted_parent(mounted, path), last_component(path),
                                              mode, &(Entry){0}));
}

int mounted_unlink(Mounted *mounted, const char *path)
{
    return mounted_reply(mounted,
                         mount_unlink(mounted->mount, &mounted->caller,
                                      mounted_parent(mounted, path), last_component(path)));
}

int mounted_dump(Mounted *mounted, const char *path, uint32_t value)
{
    g_autoptr(GBytes) image = image_of(0, (Sum){1, value});
    return mounted_write_file(mounted, path, O_RDWR, span_of_bytes(image));
}

GBytes *mounted_read(Mounted *mounted, Ino ino, HandleId handle)
{
    GBytes *bytes = NULL;
    assert_int_equal(
        mounted_reply(mounted, mount_read(mounted->mount, ino, handle, 0, MIB, &bytes)), 0);
    return bytes;
}

GBytes *mounted_read_file(Mounted *mounted, const char *path)
{
    Ino ino;
    HandleId handle;
    assert_int_equal(mounted_open(mounted, path, O_RDONLY, &ino, &handle), 0);
    GBytes *bytes = mounted_read(mounted, ino, handle);
    mount_release(mounted->mount, handle);
    return bytes;
}

void mounted_assert_counts(Mounted *mounted, const char *path, Sum expected)
{
    g_autoptr(GBytes) image = mounted_read_file(mounted, path);
    Sum found = {0};
    assert_true(image_read(0, image, &found));
    assert_int_equal(found.runs, expected.runs);
    assert_int_equal(found.value, expected.value);
}

void mounted_assert_listing(Mounted *mounted, const char *path, const char *names)
{
    const Ino ino = mounted_ino(mounted, path);
    HandleId handle = 0;
    const GPtrArray *listing = NULL;
    assert_int_equal(mount_opendir(mounted->mount, &mounted->caller, ino, &handle), 0);
    assert_int_equal(mount_list(mounted->mount, ino, handle, true, &listing), 0);
    g_autoptr(GString) found = g_string_new(NULL);
    for (guint i = 2; i < listing->len; i++)
        g_string_append_printf(found, "%s%s", i > 2 ? " " : "",
                               ((Listed *)listing->pdata[i])->name);
    mount_release(mounted->mount, handle);
    assert_string_equal(found->str, names);
}
