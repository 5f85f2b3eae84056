#include "tests/unit/model_files.h"

#include "fs/base/system.h"
#include "merge/base/wire.h"
#include "tests/unit/support.h"

#include <ftw.h>
#include <stdio.h>

enum { RUNS_OFFSET = 24, SUM_MAX_OFFSET = 28 };

const char *const model_objects[] = {"a.gcda", "b.gcda", "d/c.gcda", "d/e/f.gcda"};
const char *const model_labels[] = {"default", "unit", "system"};
const char *const model_files[] = {"report", "d/log"};
const char *const model_snapshots[] = {"one", "two", "three"};
static const uint32_t counters[MODEL_OBJECTS] = {1, 1500, 40, 700};

GBytes *image_of(uint32_t object, Sum sum)
{
    const uint32_t size = counters[object] * (uint32_t)sizeof(uint64_t);
    const uint32_t head[] = {GCDA_MAGIC,
                             0x4232322a,
                             7,
                             9,
                             TAG_OBJECT_SUMMARY,
                             8,
                             sum.runs,
                             sum.value,
                             TAG_FUNCTION,
                             12,
                             1,
                             2,
                             3,
                             TAG_FIRST_COUNTER,
                             sum.value ? size : -size};
    GByteArray *image = g_byte_array_new();
    wire_put_raw(image, head, sizeof head);
    for (uint64_t i = 1; sum.value && i <= counters[object]; i++)
        wire_put_raw(image, &(uint64_t){i * sum.value}, sizeof(uint64_t));
    wire_put_raw(image, &(uint32_t){0}, sizeof(uint32_t));
    return g_byte_array_free_to_bytes(image);
}

bool image_read(uint32_t object, GBytes *image, Sum *sum)
{
    const Span bytes = span_of_bytes(image);
    if (bytes.size < SUM_MAX_OFFSET + sizeof(uint32_t))
        return false;
    *sum = (Sum){load_u32(bytes.data + RUNS_OFFSET), load_u32(bytes.data + SUM_MAX_OFFSET)};
    g_autoptr(GBytes) expected = image_of(object, *sum);
    return g_bytes_equal(image, expected);
}

GBytes *bytes_of(FileModel file)
{
    uint32_t *words = g_new(uint32_t, file.size / sizeof *words + 1);
    for (uint32_t i = 0; i <= file.size / sizeof *words; i++)
        words[i] = file.seed + i / 64;
    return g_bytes_new_take(words, file.size);
}

int run_plainly(const char *directory, uint32_t object, uint32_t value)
{
    g_autofree char *path = g_build_filename(directory, model_objects[object], NULL);
    g_autofree char *parent = g_path_get_dirname(path);
    assert_int_equal(g_mkdir_with_parents(parent, 0755), 0);
    auto_fd fd = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0666);
    g_autoptr(GBytes) before = NULL;
    assert_int_equal(read_all(fd, MIB, &before), 0);
    Sum sum = {0};
    if (g_bytes_get_size(before) && !image_read(object, before, &sum))
        return RUN_REFUSED;
    g_autoptr(GBytes) after = image_of(object, (Sum){sum.runs + 1, sum.value + value});
    assert_int_equal(write_all(fd, span_of_bytes(after), 0), 0);
    return 0;
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *where)
{
    (void)status, (void)type, (void)where;
    return remove(path);
}

void remove_tree(const char *path)
{
    assert_int_equal(nftw(path, remove_entry, 16, FTW_DEPTH | FTW_PHYS), 0);
}
