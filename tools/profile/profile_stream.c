#include "tools/profile/profile_stream.h"

#include "fs/base/log.h"
#include "fs/base/system.h"
#include "merge/formats/format.h"

bool file_is_stream(const char *path)
{
    uint8_t start[FORMAT_MAGIC_SIZE];
    auto_fd fd = open(path, O_RDONLY | O_CLOEXEC);
    return fd >= 0 && read(fd, start, sizeof start) == sizeof start &&
           format_is_stream((Span){start, sizeof start});
}

static int read_to_end(int fd, GBytes **bytes)
{
    enum { PIECE = 64 * 1024 };
    g_autoptr(GByteArray) all = g_byte_array_new();
    g_autofree uint8_t *piece = g_malloc(PIECE);
    for (ssize_t got; (got = TEMP_FAILURE_RETRY(read(fd, piece, PIECE))) != 0;) {
        if (got < 0)
            return -errno;
        if (all->len + (size_t)got > IMAGE_SIZE_MAX)
            return -EFBIG;
        g_byte_array_append(all, piece, (guint)got);
    }
    *bytes = g_byte_array_free_to_bytes(g_steal_pointer(&all));
    return 0;
}

// A pipe can be read only once, and `merge` may open a profile twice.
static int read_stream(const char *name, GBytes **bytes, int64_t *time)
{
    static GHashTable *drained;
    if (!drained)
        drained = g_hash_table_new(g_str_hash, g_str_equal);
    const bool is_input = g_str_equal(name, STANDARD_INPUT);
    *time = now();
    if (g_hash_table_contains(drained, name)) {
        *bytes = g_bytes_ref(g_hash_table_lookup(drained, name));
        return 0;
    }
    auto_fd fd = is_input ? dup(STDIN_FILENO) : open(name, O_RDONLY | O_CLOEXEC);
    struct stat status;
    if (fd < 0 || fstat(fd, &status) < 0)
        return -errno;
    if (S_ISREG(status.st_mode) && !is_input) {
        *time = time_of(status.st_mtim);
        return read_all(fd, IMAGE_SIZE_MAX, bytes);
    }
    TRY(read_to_end(fd, bytes));
    g_hash_table_insert(drained, g_strdup(name), g_bytes_ref(*bytes));
    return 0;
}

static void add_file(const char *path, GBytes *image, void *profile)
{
    profile_add_image(profile, path, image);
}

// A log that is still growing may have ended wherever a file starts. Each starts as the first does.
static void identify(Profile *profile, Span stream)
{
    enum { EARLIER_MAX = 1 << 20 }; // They must fit into one request to the engine.
    GArray *ids = g_array_new(FALSE, FALSE, sizeof(uint64_t));
    for (uint64_t end = 0; end < stream.size;) {
        const uint8_t *next =
            memmem(stream.data + end + 1, stream.size - end - 1, stream.data, FORMAT_MAGIC_SIZE);
        end = next ? (uint64_t)(next - stream.data) : stream.size;
        g_array_append_val(ids, end);
    }
    g_array_remove_range(ids, 0, ids->len - MIN(ids->len, EARLIER_MAX + 1));
    fingerprint_starts(stream, (void *)ids->data, ids->len);
    profile->stream_id = g_array_index(ids, uint64_t, ids->len - 1);
    profile->earlier_stream_ids = g_array_set_size(ids, ids->len - 1);
}

int profile_stream_load(Profile *profile)
{
    const bool is_input = g_str_equal(profile->name, STANDARD_INPUT);
    const char *name = is_input ? "standard input" : profile->name;
    if (is_input && isatty(STDIN_FILENO))
        return fail(EINVAL, "'-' reads a stream from standard input, which is a terminal");
    g_autoptr(GBytes) stream = NULL;
    const int error = -read_stream(profile->name, &stream, &profile->stream_time);
    if (error == EFBIG)
        return fail(error, "%s: past the limit of %zu MiB for a stream; split it between two runs",
                    name, IMAGE_SIZE_MAX / MIB);
    if (error)
        return fail(error, "cannot read %s: %s", name, g_strerror(error));
    const ParseError split = format_split_stream(span_of_bytes(stream), add_file, profile);
    g_autofree char *cause = split.kind ? parse_error_describe(split) : NULL;
    if (cause)
        return fail(EINVAL, "%s: %s", name, cause);
    identify(profile, span_of_bytes(stream));
    return 0;
}
