#include "tests/fuzz/support.h"

#include "fs/base/log.h"
#include "merge/model/policy.h"

#include <glob.h>

// Larger objects are legal, but would only slow the search down.
enum { RENDERED_COUNTERS_MAX = 1 << 14 };

int LLVMFuzzerInitialize(const int *argc, char ***argv);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerInitialize(const int *argc, char ***argv)
{
    (void)argc, (void)argv;
    fuzz_start();
    return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    g_autoptr(GPtrArray) messages = g_ptr_array_new_with_free_func(g_free);
    log_capture(messages);
    fuzz_one((Span){data, size});
    log_capture(NULL);
    return 0;
}

void fuzz_seed(Span input)
{
    const char *corpus = g_getenv("FUZZ_CORPUS");
    if (!corpus)
        return;
    g_autofree char *path =
        g_strdup_printf("%s/seed-%" G_GUINT64_FORMAT, corpus, fingerprint_of(input));
    g_assert(g_file_set_contents_full(path, (const char *)input.data, (gssize)input.size,
                                      G_FILE_SET_CONTENTS_NONE, 0644, NULL));
}

void fuzz_each_sample(const char *pattern, void (*visit)(Span content))
{
    g_autofree char *full = g_build_filename(SAMPLES, pattern, NULL);
    glob_t found;
    g_assert(glob(full, 0, NULL, &found) == 0);
    for (size_t i = 0; i < found.gl_pathc; i++) {
        g_autoptr(GBytes) content = NULL;
        g_assert(read_file_at(AT_FDCWD, found.gl_pathv[i], IMAGE_SIZE_MAX, &content) == 0);
        visit(span_of_bytes(content));
    }
    globfree(&found);
}

const Home *fuzz_home(void)
{
    static Home home;
    if (!home.path) {
        g_autofree char *path = g_dir_make_tmp(NULL, NULL);
        g_assert(path && home_open(&home, path, (HomeOptions){.create = true}) == 0);
        g_assert(home_lock(&home) == 0);
    }
    return &home;
}

Code *fuzz_code(const Layout *layout, uint32_t edit)
{
    if (!layout->dialect->format->notes)
        return NULL;
    Code *code = code_new(layout->function_count, 1, 1);
    code->dialect = layout->dialect;
    code->version = layout->version;
    code->whole = edit + 1;
    for (uint32_t i = 0; i < layout->function_count; i++) {
        const Function *f = &layout->functions[i];
        const uint32_t counters = f->record_count ? layout->records[f->first_record].size : 0;
        code->functions[i] = (CodeFunction){
            i, f->key, f->line_checksum, f->cfg_checksum, counters, .machine = i + 1 == edit};
    }
    code_seal(code);
    return code;
}

void fuzz_render(const Object *object, const Labels *labels)
{
    uint64_t counters = 0;
    FOR_EACH (const Build, build, object->builds)
        for (uint32_t i = 0; i < build->layout->record_count; i++)
            counters += build->layout->records[i].size;
    for (uint32_t i = 0; object->code && i < object->code->function_count; i++)
        counters += object->code->functions[i].counters;
    if (counters > RENDERED_COUNTERS_MAX)
        return;
    static const char *const steps[][2] = {
        {"policy", "sum"}, {"rebuild", "add"}, {"policy", "peak"}, {"reproducible", "yes"}};
    g_autoptr(Settings) settings = settings_new();
    for (size_t i = 0; i < G_N_ELEMENTS(steps); i++) {
        g_assert(!settings_set(settings, NULL, steps[i][0], steps[i][1]));
        const Viewpoint viewpoint = {
            .settings = settings, .labels = labels, .only_label = NO_LABEL};
        const Choice choice = policy_choose(&viewpoint, object, "x.gcda");
        if (choice_has_counts(&choice))
            g_bytes_unref(choice_render(&choice));
    }
}

SpoolRecord fuzz_store_with_gap(Span dump, GByteArray *stored)
{
    const SpoolGap gap = {.zeros = 64};
    const uint32_t kept = (uint32_t)(dump.size - sizeof(uint32_t));
    wire_put_raw(stored, dump.data, kept);
    wire_put_raw(stored, &gap, sizeof gap);
    return (SpoolRecord){.image_size = kept + gap.zeros, .first_gap = kept};
}

void fuzz_pad(GByteArray *records)
{
    wire_put_raw(records, &(uint64_t){0}, spool_padded(records->len) - records->len);
}

void fuzz_fill_gaps(const Handover *handover)
{
    if (handover->record.image_size > MIB) // that is legal, and only slow
        return;
    g_autoptr(GByteArray) room = g_byte_array_new();
    g_assert(handover_image(handover, room).size == handover->record.image_size);
}
