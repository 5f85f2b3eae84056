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

uint64_t source_text_hash(const SourceText *text, uint32_t first, uint32_t last)
{
    const Span lines = lines_of(text, first, last);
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
