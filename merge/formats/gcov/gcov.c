#include "merge/formats/gcov/gcov.h"

#include "merge/formats/gcov/dialects.h"

// GCC 16 is the last that was tested. These are the first two characters of its version.
enum { NEWEST_MAJOR = 'B' << 8 | '6' };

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

static bool is_sure_of(uint32_t version)
{
    return version >> 16 <= NEWEST_MAJOR && gcov_dialect_of_version(version);
}

// A record that makes no sense under a newer version may be one that came with it.
static ParseError parse(Counts *counts, Span image)
{
    const ParseError error = gcov_parse(counts, image);
    if ((error.kind == PARSE_UNKNOWN_RECORD || error.kind == PARSE_BAD_RECORD) &&
        !is_sure_of(counts->layout.version))
        return (ParseError){PARSE_UNKNOWN_VERSION, counts->layout.version, FORMAT_MAGIC_SIZE};
    return error;
}

// Only GCC leaves such records, so here "408*" is not clang.
static bool program_record(uint32_t version, ProgramRecord *record)
{
    const unsigned release = gcov_release(version);
    if (!release || !g_ascii_isdigit(version_text(version).text[2]))
        return false;
    const GcovDialect *dialect = gcov_dialect_of_gcc(version);
    *record = (ProgramRecord){(dialect && dialect->has_checksum ? 2U : 1U) * sizeof(uint32_t),
                              .compiler = gcov_name_of_gcc(version), .is_known = dialect != NULL};
    return true;
}

static const NotesFormat notes_format = {
    .ending = ".gcno",
    .recognise = gcov_notes_recognise,
    .parse = gcov_notes_parse,
    .rename_paths = gcov_rename_paths,
    .read_graph = gcov_read_graph,
    .read_lines = gcov_read_lines,
    .find_throws = gcov_find_throws,
    .is_runtimes = gcov_symbol_is_runtimes,
    .is_made_up = gcov_function_is_made_up,
    .counted_function = gcov_counted_function,
    .layout_checksum = gcov_layout_checksum,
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
    .parse = parse,
    .write = gcov_write,
    .can_hold = can_hold,
    .parse_description = gcov_parse_description,
    .is_sure_of = is_sure_of,
    .is_spelled_out = gcov_is_spelled_out,
    .is_stream = gcov_is_stream,
    .split_stream = gcov_split_stream,
    .program_record = program_record,
};
