#include "merge/formats/gcov/gcov.h"

#include "merge/formats/gcov/dialects.h"

// A few bytes can claim millions of counters, so the trial file has short records.
static bool can_hold(const Layout *layout)
{
    enum { TRIAL_COUNTERS_MAX = 8 };
    g_autoptr(Layout) trial = layout_copy(layout);
    for (uint32_t i = 0; i < trial->record_count; i++)
        trial->records[i].size = MIN(trial->records[i].size, TRIAL_COUNTERS_MAX);
    g_autoptr(Tally) zeros = tally_new(trial);
    g_autoptr(GBytes) image = gcov_write(zeros, 0);
    g_auto(Counts) counts = {0};
    return !format_parse(&counts, span_of_bytes(image)).kind &&
           layout_matches(&counts.layout, trial);
}

static bool program_record(uint32_t version, ProgramRecord *record)
{
    const GcovDialect *dialect = gcov_dialect_of_gcc(version);
    if (dialect)
        *record = (ProgramRecord){(1 + dialect->has_checksum) * sizeof(uint32_t),
                                  gcov_compiler_name(&dialect->common, version)};
    return dialect != NULL;
}

static const NotesFormat notes_format = {
    .ending = ".gcno",
    .recognise = gcov_notes_recognise,
    .parse = gcov_notes_parse,
    .read_graph = gcov_read_graph,
    .each_line = gcov_each_line,
};

const Format gcov_format = {
    .ending = ".gcda",
    .updated_in_place = true,
    .names_compiler = true,
    .notes = &notes_format,
    .find_dialect = gcov_find_dialect,
    .compiler_name = gcov_compiler_name,
    .recognise = gcov_recognise,
    .is_complete = gcov_is_complete,
    .parse = gcov_parse,
    .write = gcov_write,
    .can_hold = can_hold,
    .program_record = program_record,
};
