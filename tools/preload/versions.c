#include "tools/preload/versions.h"

#include "tools/preload/post.h"
#include "tools/preload/process.h"

#define MAGIC 0x67636461U

static bool round_is_readable;
static int turn = -1;

void versions_begin_round(void)
{
    round_is_readable = false;
}

void versions_forget_parent(void)
{
    if (turn >= 0)
        SYSTEM_CALL(close, turn);
    turn = -1;
}

// `header` is the first two words of a file. Only the engine can tell whether it is readable.
static bool is_in_doubt(const uint32_t header[static 2])
{
    const SpoolHeader *spool = post_spool();
    return spool && header[0] == MAGIC && !spool_version_is_sure(spool, header[1]);
}

static bool read_header(const char *path, uint32_t header[static 2])
{
    enum { SIZE = 2 * sizeof *header };
    struct stat status;
    if (system_stat(AT_FDCWD, path, &status, 0) < 0 || status.st_size < SIZE)
        return false;
    const int fd = system_open(path, O_RDONLY, 0);
    if (fd < 0)
        return false;
    const bool whole = SYSTEM_CALL(read, fd, header, SIZE) == SIZE;
    SYSTEM_CALL(close, fd);
    return whole;
}

bool versions_file_is_in_doubt(const char *path, const Aim *aim)
{
    const SpoolName *name = names_entry(aim);
    uint32_t header[2] = {0};
    return name && !(name->flags & NAME_IS_READABLE) && read_header(path, header) &&
           is_in_doubt(header);
}

static void end_turn(void)
{
    if (turn >= 0)
        post_unlock(turn);
    turn = -1;
}

bool versions_begin_dump(const char *path, const Aim *aim, bool from_clang)
{
    const SpoolName *name = round_is_readable ? NULL : names_entry(aim);
    if (!name || (name->flags & NAME_IS_READABLE))
        return false;
    turn = post_lock(name);
    uint32_t header[2] = {0};
    // A filter that was made for clang's runtime and a new file need not allow reading.
    const bool may_read = !system_confined || !from_clang || (name->flags & NAME_IS_LEFT_OUT);
    if (!may_read || !read_header(path, header) || !is_in_doubt(header))
        return false;
    end_turn();
    Post message;
    process_describe(&message, (pid_t)SYSTEM_CALL(getpid));
    message.record.kind = RECORD_LEFT_OUT;
    message.record.number = header[1];
    message.texts[TEXT_PATH] = aim->place;
    post(&message);
    return true;
}

static bool write_first_file(const Aim *aim, const Image *image, bool from_clang)
{
    const int fd = names_open_plain(aim, from_clang);
    if (fd < 0)
        return false;
    system_lock(fd, F_SETLKW, &(struct flock){.l_type = F_WRLCK});
    struct stat status;
    const bool written = system_stat(fd, "", &status, AT_EMPTY_PATH) == 0 && status.st_size == 0 &&
                         image_write(image, fd);
    return SYSTEM_CALL(close, fd) == 0 && written;
}

static bool settle(const Aim *aim, const Image *image, bool from_clang)
{
    const bool in_doubt =
        image_size(image) >= 2 * sizeof(uint32_t) && is_in_doubt((const uint32_t *)image->start);
    SpoolName *name = in_doubt || turn >= 0 ? names_entry(aim) : NULL;
    if (in_doubt && name && post_request(REQUEST_DRAIN, NULL, NULL) &&
        (name->flags & NAME_IS_LEFT_OUT))
        return write_first_file(aim, image, from_clang);
    if (name)
        name->flags |= NAME_IS_READABLE;
    round_is_readable = !in_doubt;
    return true;
}

bool versions_end_dump(const Aim *aim, const Image *image, bool from_clang)
{
    const bool kept = image && settle(aim, image, from_clang);
    end_turn();
    return kept;
}
