// The filesystem that the mount shows, asked as the kernel would ask it.
#include "tests/unit/mounted.h"

static const Entry *entry_of(Mounted *mounted, const char *path)
{
    static Entry entry;
    return mounted_look_up(mounted, path, &entry) == 0 ? &entry : NULL;
}

static uint64_t rejected(const Mounted *mounted)
{
    return engine_state(mounted->engine)->progress.rejected;
}

static int move(Mounted *mounted, const char *from, const char *to, bool may_replace)
{
    const Ino old_parent = mounted_parent(mounted, from);
    const Ino new_parent = mounted_parent(mounted, to);
    return mounted_reply(mounted, mount_rename(mounted->mount, &mounted->caller, old_parent,
                                               last_component(from), new_parent, last_component(to),
                                               may_replace));
}

static int write_piece(Mounted *mounted, Ino ino, HandleId handle, Span image, size_t from,
                       size_t to)
{
    return mounted_reply(mounted, mount_write(mounted->mount, &mounted->caller, ino, handle, from,
                                              (Span){image.data + from, to - from}));
}

static void dumps_add_up_and_a_copy_replaces_them(void **state)
{
    Mounted *mounted = *state;
    assert_null(entry_of(mounted, "x.gcda"));
    assert_int_equal(mounted_dump(mounted, "x.gcda", 3), 0);
    assert_int_equal(mounted_dump(mounted, "x.gcda", 4), 0);
    mounted_assert_counts(mounted, "x.gcda", (Sum){2, 7});

    g_autoptr(GBytes) copy = image_of(0, (Sum){5, 50});
    assert_int_equal(entry_of(mounted, "x.gcda")->attributes.st_size, g_bytes_get_size(copy));
    assert_int_equal(mounted_write_file(mounted, "x.gcda", O_WRONLY | O_TRUNC, span_of_bytes(copy)),
                     0);
    mounted_assert_counts(mounted, "x.gcda", (Sum){5, 50});
}

static void a_dump_counts_with_its_last_piece_wherever_it_is_cut(void **state)
{
    Mounted *mounted = *state;
    g_autoptr(GBytes) bytes = image_of(0, (Sum){1, 1});
    const Span image = span_of_bytes(bytes);
    assert_int_equal(mounted_dump(mounted, "x.gcda", 1), 0);
    for (uint32_t cut = 1; cut < image.size; cut++) {
        Ino ino;
        HandleId handle;
        assert_int_equal(mounted_open(mounted, "x.gcda", O_RDWR, &ino, &handle), 0);
        g_autoptr(GBytes) shown_to_writer = mounted_read(mounted, ino, handle);
        assert_int_equal(g_bytes_get_size(shown_to_writer), 0);
        assert_int_equal(write_piece(mounted, ino, handle, image, 0, cut), 0);
        mounted_assert_counts(mounted, "x.gcda", (Sum){cut, cut});
        assert_int_equal(write_piece(mounted, ino, handle, image, cut, image.size), 0);
        mounted_assert_counts(mounted, "x.gcda", (Sum){cut + 1, cut + 1});
        mount_release(mounted->mount, handle);
    }
    assert_int_equal(rejected(mounted), 0);
}

static void a_first_dump_that_is_cut_short_leaves_nothing(void **state)
{
    Mounted *mounted = *state;
    g_autoptr(GBytes) bytes = image_of(0, (Sum){1, 1});
    Ino ino;
    HandleId handle;
    assert_int_equal(mounted_open(mounted, "x.gcda", O_RDWR | O_CREAT, &ino, &handle), 0);
    assert_int_equal(write_piece(mounted, ino, handle, span_of_bytes(bytes), 0, 42), 0);
    assert_null(entry_of(mounted, "x.gcda"));
    mount_release(mounted->mount, handle);
    assert_int_equal(rejected(mounted), 1);
    assert_null(tree_find(engine_tree(mounted->engine), "x.gcda"));
}

static void a_reset_does_not_lose_a_dump_in_flight(void **state)
{
    Mounted *mounted = *state;
    g_autoptr(GBytes) bytes = image_of(0, (Sum){1, 9});
    const Span image = span_of_bytes(bytes);
    Ino ino;
    HandleId handle;
    assert_int_equal(mounted_dump(mounted, "x.gcda", 3), 0);
    assert_int_equal(mounted_open(mounted, "x.gcda", O_RDWR, &ino, &handle), 0);
    assert_int_equal(mounted_unlink(mounted, "x.gcda"), 0);
    assert_null(entry_of(mounted, "x.gcda"));
    assert_int_equal(write_piece(mounted, ino, handle, image, 0, image.size), 0);
    mount_release(mounted->mount, handle);
    mounted_assert_counts(mounted, "x.gcda", (Sum){1, 9});
}

static void a_mangled_name_finds_the_object_that_it_spells(void **state)
{
    Mounted *mounted = *state;
    assert_int_equal(mounted_mkdir(mounted, "b", 0755), 0);
    assert_int_equal(mounted_dump(mounted, "b/x.gcda", 3), 0);
    mounted_assert_counts(mounted, "#b#x.gcda", (Sum){1, 3});
    mounted_assert_counts(mounted, "#b/x.gcda", (Sum){1, 3});
    assert_null(entry_of(mounted, "#b#y.gcda"));
    assert_int_equal(mounted_look_up(mounted, "b/x.gcda/below", &(Entry){0}), -ENOTDIR);
}

static void a_rename_turns_files_into_objects_and_back(void **state)
{
    Mounted *mounted = *state;
    g_autoptr(GBytes) image = image_of(0, (Sum){2, 20});
    assert_int_equal(mounted_dump(mounted, "x.gcda", 3), 0);
    assert_int_equal(mounted_write_file(mounted, "part", O_WRONLY, span_of_bytes(image)), 0);
    const Ino ino = mounted_ino(mounted, "part");
    assert_int_equal(move(mounted, "part", "x.gcda", false), -EEXIST);
    assert_int_equal(move(mounted, "part", "x.gcda", true), 0);
    assert_int_equal(mounted_ino(mounted, "x.gcda"), ino);
    assert_int_equal(mounted_dump(mounted, "x.gcda", 1), 0);
    assert_int_equal(move(mounted, "x.gcda", "kept", true), 0);
    mounted_assert_counts(mounted, "kept", (Sum){3, 21});
    mounted_assert_listing(mounted, ".", "kept");
}

static void a_rename_that_cannot_be_changes_nothing(void **state)
{
    Mounted *mounted = *state;
    assert_int_equal(mounted_mkdir(mounted, "d", 0755), 0);
    assert_int_equal(mounted_dump(mounted, "x.gcda", 3), 0);
    assert_int_equal(mounted_write_file(mounted, "text", O_WRONLY, span_of_text("no counts")), 0);
    assert_int_equal(move(mounted, "text", "x.gcda", true), -EINVAL);
    assert_int_equal(move(mounted, "d", "d/below", true), -EINVAL);
    assert_int_equal(move(mounted, "text", "d", true), -EISDIR);
    assert_int_equal(move(mounted, "text", ".labels", true), -EPERM);
    mounted_assert_counts(mounted, "x.gcda", (Sum){1, 3});
    mounted_assert_listing(mounted, ".", "d text x.gcda");
}

static void an_unlinked_file_lasts_until_it_is_closed(void **state)
{
    Mounted *mounted = *state;
    Ino ino;
    HandleId handle;
    assert_int_equal(mounted_write_file(mounted, "text", O_WRONLY, span_of_text("words")), 0);
    assert_int_equal(mounted_open(mounted, "text", O_RDONLY, &ino, &handle), 0);
    assert_int_equal(mounted_unlink(mounted, "text"), 0);
    assert_int_equal(mounted_unlink(mounted, "text"), -ENOENT);
    g_autoptr(GBytes) bytes = mounted_read(mounted, ino, handle);
    assert_memory_equal(g_bytes_get_data(bytes, NULL), "words", 5);
    mount_release(mounted->mount, handle);
    assert_int_equal(mount_getattr(mounted->mount, &mounted->caller, ino, &(Entry){0}), -ESTALE);
}

static void set_mode(Mounted *mounted, const char *path, mode_t mode, int expected)
{
    const Ino ino = mounted_ino(mounted, path);
    const int status = mount_setattr(mounted->mount, &mounted->caller, ino,
                                     (NewAttributes){.mode = &mode}, &(Entry){0});
    assert_int_equal(mounted_reply(mounted, status), expected);
}

static void the_mode_of_the_top_decides_what_other_users_may(void **state)
{
    Mounted *mounted = *state;
    const Caller owner = mounted->caller;
    const Caller other = {owner.pid, owner.uid + 1, owner.gid + 1};
    assert_int_equal(mounted_dump(mounted, "x.gcda", 3), 0);
    mounted->caller = other;
    assert_int_equal(mounted_dump(mounted, "x.gcda", 10), -EACCES);
    assert_int_equal(mounted_unlink(mounted, "x.gcda"), -EACCES);
    set_mode(mounted, ".", 0777, -EPERM);
    mounted_assert_counts(mounted, "x.gcda", (Sum){1, 3});

    mounted->caller = owner;
    set_mode(mounted, ".", 01777, 0);
    mounted->caller = other;
    assert_int_equal(mounted_dump(mounted, "x.gcda", 10), 0);
    assert_int_equal(mounted_unlink(mounted, "x.gcda"), -EPERM);
    mounted_assert_counts(mounted, "x.gcda", (Sum){2, 13});

    mounted->caller = owner;
    set_mode(mounted, ".", 0700, 0);
    mounted->caller = other;
    assert_int_equal(mounted_look_up(mounted, "x.gcda", &(Entry){0}), -EACCES);
}

static void a_label_shows_only_its_own_dumps(void **state)
{
    Mounted *mounted = *state;
    assert_int_equal(mounted_dump(mounted, "x.gcda", 3), 0);
    assert_int_equal(mounted_dump(mounted, "y.gcda", 1), 0);
    assert_int_equal(mounted_write_file(mounted, "text", O_WRONLY, span_of_text("words")), 0);
    assert_int_equal(mounted_mkdir(mounted, ".labels/a%2Fb", 0755), 0);
    assert_int_equal(mounted_dump(mounted, ".labels/a%2Fb/x.gcda", 10), 0);
    mounted_assert_counts(mounted, "x.gcda", (Sum){2, 13});
    mounted_assert_counts(mounted, ".labels/a%2Fb/x.gcda", (Sum){1, 10});
    mounted_assert_counts(mounted, ".labels/default/x.gcda", (Sum){1, 3});
    mounted_assert_listing(mounted, ".labels", "a%2Fb default");
    mounted_assert_listing(mounted, ".labels/a%2Fb", "x.gcda");
    mounted_assert_listing(mounted, ".", "text x.gcda y.gcda");
    assert_int_equal(mounted_unlink(mounted, ".labels/a%2Fb/x.gcda"), -EROFS);
}

static void a_snapshot_stays_as_it_was_until_it_is_deleted(void **state)
{
    Mounted *mounted = *state;
    assert_int_equal(mounted_dump(mounted, "x.gcda", 3), 0);
    assert_int_equal(mounted_mkdir(mounted, ".snapshots/one", 0755), 0);
    assert_int_equal(mounted_mkdir(mounted, ".snapshots/one", 0755), -EEXIST);
    assert_int_equal(mounted_dump(mounted, "x.gcda", 4), 0);
    assert_int_equal(mounted_dump(mounted, ".snapshots/one/new.gcda", 1), -EROFS);
    mounted_assert_counts(mounted, ".snapshots/one/x.gcda", (Sum){1, 3});
    mounted_assert_listing(mounted, ".snapshots", "latest one");

    const Ino ino = mounted_ino(mounted, ".snapshots/one/x.gcda");
    const Ino snapshots = mounted_ino(mounted, ".snapshots");
    assert_int_equal(mount_rmdir(mounted->mount, &mounted->caller, snapshots, "one"), 0);
    assert_int_equal(mount_getattr(mounted->mount, &mounted->caller, ino, &(Entry){0}), -ESTALE);
}

static void readers_of_different_bytes_get_different_inodes(void **state)
{
    Mounted *mounted = *state;
    Ino inos[2];
    HandleId handles[2];
    assert_int_equal(mounted_dump(mounted, "x.gcda", 3), 0);
    const ino_t shown = entry_of(mounted, "x.gcda")->attributes.st_ino;
    assert_int_equal(mounted_open(mounted, "x.gcda", O_RDONLY, &inos[0], &handles[0]), 0);
    assert_int_equal(mounted_dump(mounted, "x.gcda", 4), 0);
    assert_int_equal(mounted_open(mounted, "x.gcda", O_RDONLY, &inos[1], &handles[1]), -ESTALE);
    assert_int_equal(mounted_open(mounted, "x.gcda", O_RDONLY, &inos[1], &handles[1]), 0);
    assert_int_not_equal(inos[0], inos[1]);

    const Sum expected[] = {{1, 3}, {2, 7}};
    for (int i = 0; i < 2; i++) {
        Entry entry;
        assert_int_equal(mount_getattr(mounted->mount, &mounted->caller, inos[i], &entry), 0);
        assert_int_equal(entry.attributes.st_ino, shown);
        g_autoptr(GBytes) read = mounted_read(mounted, inos[i], handles[i]);
        g_autoptr(GBytes) image = image_of(0, expected[i]);
        assert_bytes_equal(read, image);
        mount_release(mounted->mount, handles[i]);
    }
}

static void readers_who_race_for_a_free_inode_share_its_bytes(void **state)
{
    Mounted *mounted = *state;
    Ino ino;
    HandleId first;
    assert_int_equal(mounted_dump(mounted, "x.gcda", 3), 0);
    assert_int_equal(mounted_open(mounted, "x.gcda", O_RDONLY, &ino, &first), 0);
    assert_int_equal(mounted_dump(mounted, "x.gcda", 4), 0);

    const Caller writer = mounted->caller;
    Caller readers[] = {writer, writer};
    Ino inos[2];
    for (int i = 0; i < 2; i++) {
        readers[i].pid += 1 + i;
        mounted->caller = readers[i];
        assert_int_equal(mounted_open(mounted, "x.gcda", O_RDONLY, &ino, &(HandleId){0}), -ESTALE);
        inos[i] = entry_of(mounted, "x.gcda")->ino;
    }
    assert_int_equal(inos[0], inos[1]);
    mounted->caller = writer;

    Opened opened[2] = {0};
    for (int i = 0; i < 2; i++) {
        assert_int_equal(mount_open(mounted->mount, &readers[i], inos[i], O_RDONLY, &opened[i]), 0);
        assert_int_equal(mounted_dump(mounted, "x.gcda", 5), 0);
    }
    g_autoptr(GBytes) image = image_of(0, (Sum){2, 7});
    for (int i = 0; i < 2; i++) {
        g_autoptr(GBytes) read = mounted_read(mounted, inos[i], opened[i].handle);
        assert_bytes_equal(read, image);
        g_bytes_unref(opened[i].tail);
        mount_release(mounted->mount, opened[i].handle);
    }
    mount_release(mounted->mount, first);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        mounted_test(dumps_add_up_and_a_copy_replaces_them),
        mounted_test(a_dump_counts_with_its_last_piece_wherever_it_is_cut),
        mounted_test(a_first_dump_that_is_cut_short_leaves_nothing),
        mounted_test(a_reset_does_not_lose_a_dump_in_flight),
        mounted_test(a_mangled_name_finds_the_object_that_it_spells),
        mounted_test(a_rename_turns_files_into_objects_and_back),
        mounted_test(a_rename_that_cannot_be_changes_nothing),
        mounted_test(an_unlinked_file_lasts_until_it_is_closed),
        mounted_test(the_mode_of_the_top_decides_what_other_users_may),
        mounted_test(a_label_shows_only_its_own_dumps),
        mounted_test(a_snapshot_stays_as_it_was_until_it_is_deleted),
        mounted_test(readers_of_different_bytes_get_different_inodes),
        mounted_test(readers_who_race_for_a_free_inode_share_its_bytes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
