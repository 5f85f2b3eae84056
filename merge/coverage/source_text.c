#include "merge/coverage/source_text.h"

#include "merge/base/digest.h"
#include "merge/base/wire.h"

struct SourceText {
    GBytes *bytes;
    size_t line_count;
    size_t *starts; // the offset of each line, and then the size
};

SourceText *source_text_new(GBytes *bytes)
{
    const Span all = span_of_bytes(bytes);
    SourceText text = {bytes};
    for (size_t at = 0, room = 0;; text.line_count++) {
        if (text.line_count == room) {
            room = 2 * room + 256;
            text.starts = g_renew(size_t, text.starts, room);
        }
        text.starts[text.line_count] = at;
        if (at == all.size)
            return g_memdup2(&text, sizeof text);
        const uint8_t *end = memchr(all.data + at, '\n', all.size - at);
        at = end ? (size_t)(end - all.data) + 1 : all.size;
    }
}

void source_text_free(SourceText *text)
{
    g_bytes_unref(text->bytes);
    g_free(text->starts);
    g_free(text);
}

static Span lines_of(const SourceText *text, uint32_t first, uint32_t last)
{
    const size_t count = text->line_count;
    if (first == 0 || first > MIN(last, count))
        return span_of_text("");
    const size_t start = text->starts[first - 1];
    return (Span){span_of_bytes(text->bytes).data + start, text->starts[MIN(last, count)] - start};
}

// The offset behind the next `mark`, or the end.
static size_t past(Span text, size_t at, const char *mark)
{
    const uint8_t *found = memmem(text.data + at, text.size - at, mark, strlen(mark));
    return found ? (size_t)(found - text.data) + strlen(mark) : text.size;
}

// The end of a line ends it too, since a lone quote may be a digit separator or another language's.
static size_t past_literal(Span text, size_t at)
{
    const uint8_t quote = text.data[at++];
    while (at < text.size && text.data[at] != quote && text.data[at] != '\n')
        at += text.data[at] == '\\' ? 2 : 1;
    return MIN(at + 1, text.size);
}

static uint64_t hash_tokens(Span lines)
{
    g_autofree uint8_t *kept = g_malloc(lines.size + 1);
    size_t length = 0;
    for (size_t at = 0; at < lines.size;) {
        const uint8_t byte = lines.data[at];
        if (byte != '/' && byte != '"' && byte != '\'') {
            kept[length] = byte; // Spaces come at random, so a branch on them would be slow.
            length += !g_ascii_isspace(byte);
            at++;
            continue;
        }
        const uint8_t next = at + 1 < lines.size ? lines.data[at + 1] : 0;
        if (byte == '/' && (next == '/' || next == '*')) {
            at = past(lines, at + 2, next == '/' ? "\n" : "*/");
            continue;
        }
        const size_t end = byte == '/' ? at + 1 : past_literal(lines, at);
        while (at < end)
            kept[length++] = lines.data[at++];
    }
    return fingerprint_of((Span){kept, length}) | 1;
}

uint64_t source_text_hash(const SourceText *text, uint32_t first, uint32_t last)
{
    return hash_tokens(lines_of(text, first, last));
}

size_t source_text_offset(const SourceText *text, uint32_t line, uint32_t column)
{
    if (line == 0 || line > text->line_count)
        return text->starts[line ? text->line_count : 0];
    return MIN(text->starts[line - 1] + MAX(column, 1) - 1, text->starts[line]);
}

static Span part_of(const SourceText *text, TextRange range)
{
    const Span all = span_of_bytes(text->bytes);
    const size_t end = MIN(range.end, all.size);
    return range.start < end ? (Span){all.data + range.start, end - range.start} : span_of_text("");
}

uint64_t source_text_hash_range(const SourceText *text, TextRange range)
{
    return hash_tokens(part_of(text, range));
}

static size_t past_directive(Span text, size_t at)
{
    do
        at = past(text, at, "\n");
    while (at < text.size && text.data[at - 2] == '\\');
    return at;
}

// Passes a comment, a string, a directive, or else one byte. A lone quote may be a lifetime of
// Rust.
static size_t past_token(Span text, size_t at)
{
    const uint8_t byte = text.data[at];
    const uint8_t next = at + 1 < text.size ? text.data[at + 1] : 0;
    if (byte == '/' && (next == '/' || next == '*'))
        return past(text, at + 2, next == '/' ? "\n" : "*/");
    if (byte == '"' ||
        (byte == '\'' && (next == '\\' || (at + 2 < text.size && text.data[at + 2] == byte))))
        return past_literal(text, at);
    return byte == '#' && next != '[' ? past_directive(text, at) : at + 1;
}

bool source_text_may_have_function(const SourceText *text)
{
    const Span all = span_of_bytes(text->bytes);
    bool has_parameters = false;
    for (size_t at = 0; at < all.size; at = past_token(all, at)) {
        const uint8_t byte = all.data[at];
        if (byte == '{' && has_parameters)
            return true;
        // An attribute of Rust ends in ")]", and the type of an array has a semicolon.
        const bool ends_attribute = byte == ']' && at > 0 && all.data[at - 1] == ')';
        const bool ends_statement = byte == ';' && (at + 2 >= all.size || all.data[at + 1] != ' ' ||
                                                    all.data[at + 2] == '/');
        has_parameters = byte == ')' || (has_parameters && !ends_attribute && !ends_statement);
    }
    return false;
}

size_t source_text_each_declaration(const SourceText *text, TextRange range, HashVisitor *visit,
                                    void *context)
{
    const Span part = part_of(text, range);
    size_t start = 0; // of the declaration
    size_t head = 0;  // after the last statement or brace in it
    uint32_t depth = 0;
    for (size_t at = 0; at < part.size;) {
        const uint8_t byte = part.data[at];
        at = past_token(part, at);
        if (byte != ';' && (byte != '#' || part.data[at - 1] == '#') && byte != '{' && byte != '}')
            continue;
        depth = byte == '{' ? depth + 1 : byte == '}' && depth ? depth - 1 : depth;
        head = at;
        if (depth == 0) {
            visit(hash_tokens((Span){part.data + start, at - start}), context);
            start = at;
        }
    }
    if (start < head)
        visit(hash_tokens((Span){part.data + start, head - start}), context);
    return range.start + head;
}

// That takes __LINE__ or a macro, and macros are in capitals, but for assert.
bool source_text_may_use_line_number(const SourceText *text, uint32_t line)
{
    const Span bytes = lines_of(text, line, line);
    if (memmem(bytes.data, bytes.size, "ssert", strlen("ssert")) ||
        memmem(bytes.data, bytes.size, "__LINE__", strlen("__LINE__")))
        return true;
    for (size_t at = 1; at < bytes.size; at++)
        if (bytes.data[at] == '(' && g_ascii_isupper(bytes.data[at - 1]))
            return true;
    return false;
}
