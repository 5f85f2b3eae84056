// Usage: null-server DIR. The least that a FUSE server must do to be given dumps, as a yardstick:
// it sees each open and each write, shows every writer an empty file, and keeps nothing. Names and
// attributes are cached for good, FLUSH is off, the kernel handles locks, and there is one thread.
// When unmounted it prints how many bytes it was given.
#define FUSE_USE_VERSION 314

#include <fuse_lowlevel.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#define FOREVER 1e9

static uint64_t bytes_given;

// Even numbers are files.
static struct stat attributes(fuse_ino_t inode)
{
    return (struct stat){.st_ino = inode,
                         .st_mode = inode % 2 ? S_IFDIR | 0777 : S_IFREG | 0666,
                         .st_nlink = 1,
                         .st_blksize = 1 << 17};
}

static void on_lookup(fuse_req_t request, fuse_ino_t parent, const char *name)
{
    uint64_t hash = parent;
    for (const char *at = name; *at; at++)
        hash = (hash ^ (unsigned char)*at) * UINT64_C(0x100000001b3);
    const fuse_ino_t inode = hash << 1 | !strstr(name, ".gcda");
    const struct fuse_entry_param entry = {
        .ino = inode, .attr = attributes(inode), .attr_timeout = FOREVER, .entry_timeout = FOREVER};
    fuse_reply_entry(request, &entry);
}

static void on_getattr(fuse_req_t request, fuse_ino_t inode, struct fuse_file_info *file)
{
    (void)file;
    const struct stat status = attributes(inode);
    fuse_reply_attr(request, &status, FOREVER);
}

static void on_open(fuse_req_t request, fuse_ino_t inode, struct fuse_file_info *file)
{
    (void)inode;
    file->direct_io = file->keep_cache = file->noflush = 1;
    fuse_reply_open(request, file);
}

static void on_read(fuse_req_t request, fuse_ino_t inode, size_t size, off_t offset,
                    struct fuse_file_info *file)
{
    (void)inode, (void)size, (void)offset, (void)file;
    fuse_reply_buf(request, NULL, 0);
}

static void on_write(fuse_req_t request, fuse_ino_t inode, const char *bytes, size_t size,
                     off_t offset, struct fuse_file_info *file)
{
    (void)inode, (void)bytes, (void)offset, (void)file;
    bytes_given += size;
    fuse_reply_write(request, size);
}

int main(int argc, char **argv)
{
    static const struct fuse_lowlevel_ops operations = {.lookup = on_lookup,
                                                        .getattr = on_getattr,
                                                        .open = on_open,
                                                        .read = on_read,
                                                        .write = on_write};
    struct fuse_args arguments = FUSE_ARGS_INIT(1, argv);
    struct fuse_session *session =
        argc == 2 ? fuse_session_new(&arguments, &operations, sizeof operations, NULL) : NULL;
    if (!session || fuse_set_signal_handlers(session) != 0 ||
        fuse_session_mount(session, argv[1]) != 0)
        return 1;
    puts("mounted");
    fflush(stdout);
    fuse_session_loop(session);
    fuse_session_unmount(session);
    fuse_remove_signal_handlers(session);
    fuse_session_destroy(session);
    fuse_opt_free_args(&arguments);
    printf("%" PRIu64 "\n", bytes_given);
    return 0;
}
