#include "tools/patch/patch.h"

#include "fs/base/log.h"
#include "fs/base/system.h"
#include "tools/patch/text_lines.h"

void patch_free(Patch *patch)
{
    g_ptr_array_unref(patch->files);
    g_bytes_unref(patch->text);
    g_free(patch);
}

int patch_read(const char *path, Patch **patch)
{
    const bool standard = g_str_equal(path, "-");
    const char *name = standard ? "standard input" : path;
    auto_fd fd = standard ? dup(STDIN_FILENO) : open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return fail_errno("cannot read %s", name);
    g_autoptr(GByteArray) text = g_byte_array_new();
    uint8_t chunk[1 << 16];
    for (ssize_t size; (size = TEMP_FAILURE_RETRY(read(fd, chunk, sizeof chunk))) != 0;) {
        if (size < 0)
            return fail_errno("cannot read %s", name);
        if (text->len + (size_t)size > PATCH_SIZE_MAX)
            return fail(EFBIG, "%s is larger than the %zu MiB that a patch may have", name,
                        PATCH_SIZE_MAX / MIB);
        g_byte_array_append(text, chunk, (guint)size);
    }
    g_autoptr(GBytes) bytes = g_byte_array_free_to_bytes(g_steal_pointer(&text));
    return patch_parse(name, bytes, patch);
}

const char *patch_file_name(const PatchFile *file)
{
    return file->new_path ? file->new_path : file->old_path;
}

static int compare_with_added(const void *line, const void *edit)
{
    const PatchLines added = ((const PatchEdit *)edit)->added;
    const uint32_t number = *(const uint32_t *)line;
    return number < added.first ? -1 : number >= added.first + added.count;
}

bool patch_adds_line(const PatchFile *file, uint32_t line)
{
    return file->edits->len && bsearch(&line, file->edits->data, file->edits->len,
                                       sizeof(PatchEdit), compare_with_added);
}

static void put(GString *out, Span text)
{
    g_string_append_len(out, (const char *)text.data, (gssize)text.size);
}

static void copy_line(GString *out, Span *text)
{
    const Span before = *text;
    take_line(text);
    put(out, (Span){before.data, before.size - text->size});
}

static bool apply_hunk(Span body, uint8_t coming, const char *line_end, Span *text, GString *out)
{
    while (body.size) {
        const Span marked = take_line(&body);
        const uint8_t mark = marked.size ? marked.data[0] : ' ';
        const Span line = span_from(marked, marked.size > 0);
        Span rest = *text;
        if (mark == coming) {
            put(out, line);
            g_string_append(out, span_starts_with(body, "\\") ? "" : line_end);
        } else if (mark != '\\' && (!rest.size || !spans_equal(take_line(&rest), line))) {
            return false;
        }
        if (mark == ' ')
            copy_line(out, text);
        *text = rest;
    }
    return true;
}

GBytes *patch_apply(const PatchFile *file, Span text, bool backwards)
{
    const size_t first_size = take_line(&(Span){text.data, text.size}).size;
    const char *line_end = span_starts_with(span_from(text, first_size), "\r") ? "\r\n" : "\n";
    g_autoptr(GString) out = g_string_sized_new(text.size);
    uint32_t next = 1; // the number of the first line of `text`
    for (guint i = 0; i < file->hunks->len; i++) {
        const PatchHunk *hunk = &g_array_index(file->hunks, PatchHunk, i);
        const PatchLines lines = backwards ? hunk->after : hunk->before;
        for (; next < lines.first && text.size; next++)
            copy_line(out, &text);
        if (next < lines.first ||
            !apply_hunk(hunk->body, backwards ? '-' : '+', line_end, &text, out))
            return NULL;
        next += lines.count;
    }
    put(out, text);
    return g_string_free_to_bytes(g_steal_pointer(&out));
}
