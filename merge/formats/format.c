#include "merge/formats/format.h"

#include "merge/formats/gcov/gcov.h"
#include "merge/formats/gmon/gmon.h"
#include "merge/formats/llvm/llvm.h"
#include "merge/formats/notes.h"

static const Format *const formats[] = {&gcov_format, &gmon_format, &llvm_format};

enum { FORMAT_COUNT = G_N_ELEMENTS(formats) };

const Format *format_at(size_t index)
{
    return index < FORMAT_COUNT ? formats[index] : NULL;
}

const Dialect *format_find_dialect(uint32_t id)
{
    const Dialect *dialect = NULL;
    for (size_t i = 0; !dialect && i < FORMAT_COUNT; i++)
        dialect = formats[i]->find_dialect(id);
    return dialect;
}

static ParseError unrecognised(Span bytes, ParseErrorKind kind)
{
    for (size_t i = 0; i < FORMAT_COUNT; i++)
        if (formats[i]->is_spelled_out && formats[i]->is_spelled_out(bytes))
            kind = PARSE_SPELLED_OUT;
    return (ParseError){kind, load_u32(bytes.data), 0};
}

ParseError format_parse(Counts *counts, Span image)
{
    if (image.size > IMAGE_SIZE_MAX)
        return (ParseError){PARSE_TOO_LARGE, 0, 0};
    if (image.size < FORMAT_MAGIC_SIZE)
        return (ParseError){PARSE_CUT_SHORT, 0, image.size};
    for (size_t i = 0; i < FORMAT_COUNT; i++) {
        if (!formats[i]->recognise(image))
            continue;
        counts->lacks_end_mark = false;
        const ParseError error = formats[i]->parse(counts, image);
        if (!formats[i]->has_modules)
            counts->image = image;
        return error;
    }
    return unrecognised(image, PARSE_BAD_MAGIC);
}

ParseError format_wrong_name(const Dialect *dialect)
{
    return (ParseError){PARSE_WRONG_NAME, dialect->id, 0};
}

static ParseError check_end(const Counts *counts, ParseErrorKind kind)
{
    return counts->lacks_end_mark && counts->layout.dialect->format->is_complete
               ? (ParseError){kind, 0, counts->image.size}
               : NO_PARSE_ERROR;
}

ParseError format_parse_file(Counts *counts, const char *name, Span image)
{
    const ParseError error = format_parse(counts, image);
    const Format *named = format_of_name(name);
    if (!error.kind && named && named != counts->layout.dialect->format)
        return format_wrong_name(counts->layout.dialect);
    return error.kind ? error : check_end(counts, PARSE_NEEDS_NOTES);
}

ParseError format_parse_dump(Counts *counts, Span image)
{
    const ParseError error = format_parse(counts, image);
    return error.kind ? error : check_end(counts, PARSE_CUT_SHORT);
}

bool format_is_sure_of(uint32_t version)
{
    for (size_t i = 0; i < FORMAT_COUNT; i++)
        if (formats[i]->is_sure_of && formats[i]->is_sure_of(version))
            return true;
    return false;
}

ParseError format_check_version(Span image)
{
    for (size_t i = 0; image.size >= FORMAT_HEADER_SIZE && i < FORMAT_COUNT; i++) {
        if (!formats[i]->is_sure_of || !formats[i]->recognise(image) ||
            formats[i]->is_sure_of(load_u32(image.data + FORMAT_MAGIC_SIZE)))
            continue;
        g_auto(Counts) counts = {0};
        const ParseError error = format_parse(&counts, image);
        if (error.kind == PARSE_UNKNOWN_VERSION)
            return error;
    }
    return NO_PARSE_ERROR;
}

bool format_is_complete(Span image, size_t *cursor)
{
    for (size_t i = 0; image.size >= FORMAT_MAGIC_SIZE && i < FORMAT_COUNT; i++)
        if (formats[i]->recognise(image))
            return formats[i]->is_complete && formats[i]->is_complete(image, cursor);
    return false;
}

GBytes *format_write(const Tally *tally, uint32_t stamp)
{
    return tally->layout->dialect->format->write(tally, stamp);
}

bool format_can_hold(const Layout *layout)
{
    return layout->dialect->format->can_hold(layout);
}

static bool starts_stream(const Format *format, Span start)
{
    return start.size >= FORMAT_MAGIC_SIZE && format->is_stream && format->is_stream(start);
}

bool format_is_stream(Span start)
{
    for (size_t i = 0; i < FORMAT_COUNT; i++)
        if (starts_stream(formats[i], start))
            return true;
    return false;
}

ParseError format_split_stream(Span stream, StreamVisitor *visit, void *context)
{
    for (size_t i = 0; i < FORMAT_COUNT; i++)
        if (starts_stream(formats[i], stream))
            return formats[i]->split_stream(stream, visit, context);
    return stream.size < FORMAT_MAGIC_SIZE ? (ParseError){PARSE_CUT_SHORT, 0, stream.size}
                                           : unrecognised(stream, PARSE_NO_STREAM);
}

bool format_program_record(uint32_t version, ProgramRecord *record)
{
    for (size_t i = 0; i < FORMAT_COUNT; i++)
        if (formats[i]->program_record && formats[i]->program_record(version, record))
            return true;
    return false;
}

VersionText version_text(uint32_t version)
{
    VersionText name = {{0}};
    for (int i = 0; i < 4; i++) {
        name.text[i] = (char)(version >> (24 - 8 * i));
        if (!g_ascii_isgraph(name.text[i]))
            name.text[i] = '?';
    }
    return name;
}

VersionText compiler_name(const Dialect *dialect, uint32_t version)
{
    return dialect->format->compiler_name(dialect, version);
}

// Where `ending` starts in a name of this length, or NULL if the name ends otherwise.
static const char *find_ending(const char *name, size_t length, const char *ending)
{
    const size_t size = strlen(ending);
    const char *start = length >= size ? name + length - size : NULL;
    return start && *start == *ending && memcmp(start, ending, size) == 0 ? start : NULL;
}

const Format *format_of_name(const char *name)
{
    const size_t length = strlen(name);
    for (size_t i = 0; i < FORMAT_COUNT; i++) {
        const char *ending = find_ending(name, length, formats[i]->ending);
        if (ending && formats[i]->has_modules && !name_is_module_object(name))
            continue;
        if (ending && (!formats[i]->ending_is_whole_name || ending == name || ending[-1] == '/'))
            return formats[i];
    }
    return NULL;
}

const Format *format_of_process_file(const char *name)
{
    const char *dot = strrchr(name, '.');
    if (!dot || !g_ascii_isdigit(dot[1]) || dot[1 + strspn(dot + 1, "0123456789")] != '\0')
        return NULL;
    for (size_t i = 0; i < FORMAT_COUNT; i++)
        if (formats[i]->process_prefix && g_str_has_prefix(name, formats[i]->process_prefix))
            return formats[i];
    return NULL;
}

static const Format *format_of_notes_name(const char *name)
{
    const size_t length = strlen(name);
    for (size_t i = 0; i < FORMAT_COUNT; i++)
        if (formats[i]->notes && find_ending(name, length, formats[i]->notes->ending))
            return formats[i];
    return NULL;
}

bool name_is_notes(const char *name)
{
    return format_of_notes_name(name) != NULL;
}

bool name_is_of_any_profile(const char *name)
{
    for (size_t i = 0; i < FORMAT_COUNT; i++) {
        const char *prefix = formats[i]->process_prefix;
        if (prefix && g_str_has_prefix(name, prefix) && name[strlen(prefix)] == '.')
            return true;
    }
    return name_is_object(name) || name_is_notes(name) || name_is_of_modules(name) ||
           name_is_of_index(name);
}

static char *replace_ending(const char *name, const char *old, const char *new)
{
    const size_t stem = strlen(name) - strlen(old);
    char *replaced = g_malloc(stem + strlen(new) + 1);
    memcpy(mempcpy(replaced, name, stem), new, strlen(new) + 1);
    return replaced;
}

char *name_of_notes(const char *counts)
{
    const Format *format = format_of_name(counts);
    return format && format->notes ? replace_ending(counts, format->ending, format->notes->ending)
                                   : g_strdup("");
}

char *name_of_counts(const char *notes)
{
    const Format *format = format_of_notes_name(notes);
    return format ? replace_ending(notes, format->notes->ending, format->ending) : g_strdup("");
}
