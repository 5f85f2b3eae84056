// The file formats. Each has a folder here and a row in the table of format.c, and all other code
// reaches them through this header and notes.h.
#pragma once

#include "merge/counts/tally.h"
#include "merge/formats/parse_error.h"

typedef struct NotesFormat NotesFormat;

typedef struct {
    char text[24];
} VersionText;

// One file of a stream. `image` lives until the call ends, unless the visitor takes a reference.
typedef void StreamVisitor(const char *path, GBytes *image, void *context);

// What a compiler leaves in a program for each object, as far as `doctor` needs it.
typedef struct {
    size_t identity_size; // the bytes of stamp and checksum, which lie before the path's pointer
    VersionText compiler;
    bool is_known; // gcdafs reads the files of this version.
} ProgramRecord;

// Addresses count from Layout.code_start. A sample lay somewhere from `start` up to `end`.
typedef struct {
    void (*sample)(uint32_t start, uint32_t end, double seconds, void *context);
    void (*call)(uint64_t caller, uint64_t callee, uint64_t count, void *context); // or NULL
} SampleVisitor;

struct Format {
    // Its files have names that end like this, or that are just this if `ending_is_whole_name`.
    const char *ending;
    bool ending_is_whole_name;
    // NULL, or how the name starts if each process writes a file of its own, which ends in .PID.
    const char *process_prefix;
    // The compiler fixes the path of the file, and each run adds to what is there.
    bool updated_in_place;
    // Layout.version tells which compiler wrote the file, and only that one can read it.
    bool names_compiler;
    // It counts the addresses of one program, and knows no functions.
    bool counts_addresses;
    // Its objects are those of modules.h, and have the names that it gives them.
    bool has_modules;
    // The companion file that describes the code, or NULL.
    const NotesFormat *notes;

    const Dialect *(*find_dialect)(uint32_t id); // NULL if the id is not one of its own
    VersionText (*compiler_name)(const Dialect *dialect, uint32_t version);

    // It sees at least FORMAT_MAGIC_SIZE bytes, and goes by the magic alone, whatever the version.
    bool (*recognise)(Span start);
    // See format_is_complete. It is NULL if only closing a file ends it.
    bool (*is_complete)(Span image, size_t *cursor);
    // For a recognised image that its writer has finished. It judges the version before all else.
    ParseError (*parse)(Counts *counts, Span image);
    GBytes *(*write)(const Tally *tally, uint32_t stamp);
    bool (*can_hold)(const Layout *layout);

    // For a format that `run` collects: fills `counts`, which is {0}, with the zeros of an
    // object that the preload library has described. False if the description is malformed.
    bool (*parse_description)(Counts *counts, Span description);

    // For a format that counts addresses. The second gives the seconds that one sample stands for.
    void (*each_sample)(const Tally *tally, SampleVisitor visit, void *context);
    double (*sampling_period)(const Layout *layout);

    // These may be NULL. Most have a function of the same name below.
    bool (*is_sure_of)(uint32_t version); // The version is the second word of an image.
    bool (*is_spelled_out)(Span text);    // It holds an image or a stream, encoded as text.
    bool (*is_stream)(Span start);
    ParseError (*split_stream)(Span stream, StreamVisitor *visit, void *context);
    bool (*program_record)(uint32_t version, ProgramRecord *record);
};

enum {
    FORMAT_MAGIC_SIZE = 4,
    FORMAT_HEADER_SIZE = 16, // enough to judge the version
    STREAM_NAME_MAX = 4096,
    STREAM_FILES_MAX = 1 << 18,
};

// The formats in turn, and NULL past the last.
const Format *format_at(size_t index);

// NULL if no dialect has this stored id.
const Dialect *format_find_dialect(uint32_t id);

// Parses an image of any format, which must outlive the result. After an error, `counts` is good
// only for parsing again or clearing.
ParseError format_parse(Counts *counts, Span image);

// The same for a file that is called `name`. If that belongs to a format, so must the content.
// After PARSE_NEEDS_NOTES the counts are good if notes_prove_whole says so.
ParseError format_parse_file(Counts *counts, const char *name, Span image);

// The error for counts of this dialect under the name of another format.
ParseError format_wrong_name(const Dialect *dialect);

// As format_parse, for what a runtime wrote. It may have been killed meanwhile, so where the format
// has an end mark, the image must have it.
ParseError format_parse_dump(Counts *counts, Span image);

// Whether every sound file of this version can be parsed. A newer version is tried as the last one
// that is, and is unknown only where that fails.
bool format_is_sure_of(uint32_t version);

// PARSE_UNKNOWN_VERSION if this image, or start of one, is for its runtime to merge, and otherwise
// no error. That is quick for a version that gcdafs is sure of.
ParseError format_check_version(Span image);

// For an image that arrives in pieces: whether it now reaches its end mark. `cursor` starts at 0
// and remembers how far earlier calls came. An image that has no mark, or is of an unknown version,
// is never complete; it can be parsed when its file is closed.
bool format_is_complete(Span image, size_t *cursor);

// The file that the tally's runtime would have written.
GBytes *format_write(const Tally *tally, uint32_t stamp);

// Whether some file has this layout. One from an archive can claim anything.
bool format_can_hold(const Layout *layout);

// A stream holds many named files. The second visits each path once, with all its counts. The paths
// pass path_is_plain.
bool format_is_stream(Span start);
ParseError format_split_stream(Span stream, StreamVisitor *visit, void *context);

// False if no compiler starts its records with this word.
bool format_program_record(uint32_t version, ProgramRecord *record);

VersionText version_text(uint32_t version);                          // "B22*"
VersionText compiler_name(const Dialect *dialect, uint32_t version); // "GCC 12.2"

// The format of the object with this name or path, or NULL if it is no object's.
const Format *format_of_name(const char *name);

// The format whose runtimes write a file of this name for one process, or NULL.
const Format *format_of_process_file(const char *name);

static inline bool name_is_object(const char *name)
{
    return format_of_name(name) != NULL;
}

static inline bool name_is_updated_in_place(const char *name)
{
    const Format *format = format_of_name(name);
    return format && format->updated_in_place;
}

static inline bool name_has_notes(const char *name)
{
    const Format *format = format_of_name(name);
    return format && format->notes;
}

bool name_is_notes(const char *name);

// Whether a compiler or a runtime writes such files.
bool name_is_of_any_profile(const char *name);

// The other name of the pair, which the caller frees: x.gcno for x.gcda, and the reverse. They give
// "", which no file is called, if there is no such pair.
char *name_of_notes(const char *counts);
char *name_of_counts(const char *notes);
