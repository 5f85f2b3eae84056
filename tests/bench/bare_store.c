// Usage: bare-store DIRECTORY [NOTES...]. The least that a store takes: one synced write. Of each
// notes file it keeps a compressed copy there and a plain one in DIRECTORY, and it hashes the notes
// and their object file. It parses nothing, and has no database, journal or engine.
#include "fs/base/compression.h"
#include "fs/base/system.h"
#include "merge/base/digest.h"
#include "merge/base/names.h"
#include "merge/coverage/describe.h"

static int write_file(int directory, const char *name, Span bytes, bool is_synced)
{
    auto_fd fd = openat(directory, name, O_WRONLY | O_CREAT | O_CLOEXEC, 0666);
    TRY(write_all(fd, bytes, 0));
    return is_synced ? fdatasync(fd) : 0;
}

static int keep_hash(const char *path, GByteArray *store, GBytes **bytes)
{
    TRY(read_file_at(AT_FDCWD, path, SIZE_MAX, bytes));
    const Digest digest = digest_of(span_of_bytes(*bytes));
    g_byte_array_append(store, digest.bytes, sizeof digest.bytes);
    return 0;
}

static int keep_notes(int directory, const char *path, Compressor *compressor, GByteArray *store)
{
    g_autofree char *object_path = name_of_object_file(path);
    g_autoptr(GBytes) notes = NULL;
    g_autoptr(GBytes) object_file = NULL;
    TRY(keep_hash(path, store, &notes));
    TRY(keep_hash(object_path, store, &object_file));
    g_autoptr(GBytes) packed = compressor_run(compressor, span_of_bytes(notes));
    g_byte_array_append(store, g_bytes_get_data(packed, NULL), (guint)g_bytes_get_size(packed));
    return write_file(directory, last_component(path), span_of_bytes(notes), false);
}

int main(int argc, char **argv)
{
    auto_fd directory = argc > 1 ? open(argv[1], O_PATH | O_CLOEXEC) : -1;
    g_autoptr(GByteArray) store = g_byte_array_append(g_byte_array_new(), (const guint8 *)"", 1);
    Compressor *compressor = compressor_new();
    int status = MIN(directory, 0);
    for (int i = 2; i < argc && status == 0; i++)
        status = keep_notes(directory, argv[i], compressor, store);
    compressor_free(compressor);
    return status < 0 || write_file(directory, "store", span_of(store), true) < 0;
}
