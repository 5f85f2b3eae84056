// Text between the files of a patch, such as a commit message, is passed over.
#include "tools/patch/patch.h"

#include "fs/base/log.h"
#include "fs/base/system.h"
#include "tools/patch/patch_names.h"
#include "tools/patch/text_lines.h"

typedef struct {
    const char *name;
    Span line;       // the current one
    Span rest;       // what follows it
    bool ended;      // There is no current line.
    uint32_t number; // of the current line
    bool by_diff;    // Since `diff -r` writes nothing but changes, no line may be passed over.
    Patch *patch;
    GHashTable *old_paths, *new_paths;
} Parser;

static void advance(Parser *parser)
{
    parser->ended = !parser->rest.size;
    parser->line = take_line(&parser->rest);
    parser->number += !parser->ended;
}

static int malformed(const Parser *parser, const char *cause)
{
    return fail(EINVAL, "%s:%u: %s", parser->name, parser->number, cause);
}

static int bad_name(const Parser *parser)
{
    return malformed(parser, "a file's name is missing, too long or badly quoted");
}

static bool at(const Parser *parser, const char *start)
{
    return span_starts_with(parser->line, start);
}

static PatchFile *add_file(const Parser *parser)
{
    PatchFile *file = g_new0(PatchFile, 1);
    file->edits = g_array_new(FALSE, FALSE, sizeof(PatchEdit));
    file->hunks = g_array_new(FALSE, FALSE, sizeof(PatchHunk));
    g_ptr_array_add(parser->patch->files, file);
    return file;
}

static bool take_number(Span *text, uint32_t *number)
{
    size_t size = 0;
    for (*number = 0; size < text->size && g_ascii_isdigit(text->data[size]); size++) {
        *number = *number * 10 + (uint32_t)(text->data[size] - '0');
        if (*number > PATCH_LINE_MAX)
            return false;
    }
    *text = span_from(*text, size);
    return size;
}

static bool take_range(Span *text, PatchLines *lines)
{
    lines->count = 1;
    if (!take_number(text, &lines->first) ||
        (span_skip(text, ",") && !take_number(text, &lines->count)))
        return false;
    // A patch names an empty range by the line before it.
    lines->first += !lines->count;
    return lines->first && lines->first + lines->count <= PATCH_LINE_MAX + 1;
}

static uint32_t end_of(PatchLines lines)
{
    return lines.first + lines.count;
}

static int parse_hunk_header(const Parser *parser, const PatchFile *file, PatchHunk *hunk)
{
    Span text = parser->line;
    if (!span_skip(&text, "@@ -") || !take_range(&text, &hunk->before) || !span_skip(&text, " +") ||
        !take_range(&text, &hunk->after) || !span_skip(&text, " @@"))
        return malformed(parser, "expected '@@ -LINE,COUNT +LINE,COUNT @@', with lines from 1 "
                                 "to " G_STRINGIFY(PATCH_LINE_MAX));
    const PatchHunk last = file->hunks->len
                               ? g_array_index(file->hunks, PatchHunk, file->hunks->len - 1)
                               : (PatchHunk){{1, 0}, {1, 0}};
    if (hunk->before.first < end_of(last.before) || hunk->after.first < end_of(last.after))
        return malformed(parser, "this hunk starts before the end of the one above it");
    return 0;
}

static bool at_file_names(const Parser *parser)
{
    return at(parser, "--- ") && span_starts_with(parser->rest, "+++ ");
}

static bool at_signature(const Parser *parser)
{
    return spans_equal(span_trim_end(parser->line), span_of_text("--"));
}

static int parse_hunk(Parser *parser, PatchFile *file)
{
    PatchHunk hunk = {.body = parser->rest};
    TRY(parse_hunk_header(parser, file, &hunk));
    const uint32_t header = parser->number;
    const guint earlier_edits = file->edits->len;
    uint32_t old_line = hunk.before.first;
    uint32_t new_line = hunk.after.first;
    bool in_edit = false;
    while (old_line < end_of(hunk.before) || new_line < end_of(hunk.after)) {
        advance(parser);
        // Editors and mail strip the space from an empty line of context.
        const uint8_t mark = parser->line.size ? parser->line.data[0] : ' ';
        if (mark == '\\')
            continue;
        if (parser->ended || (mark != ' ' && mark != '-' && mark != '+'))
            return fail(EINVAL, "%s:%u: the hunk of line %u is cut short", parser->name,
                        parser->number, header);
        if (mark != ' ' && !in_edit)
            g_array_append_val(file->edits, ((PatchEdit){{old_line, 0}, {new_line, 0}}));
        in_edit = mark != ' ';
        if (in_edit) {
            PatchEdit *edit = &g_array_index(file->edits, PatchEdit, file->edits->len - 1);
            (mark == '-' ? &edit->removed : &edit->added)->count++;
        }
        old_line += mark != '+';
        new_line += mark != '-';
        if (old_line > end_of(hunk.before) || new_line > end_of(hunk.after))
            break;
    }
    const bool overran = old_line > end_of(hunk.before) || new_line > end_of(hunk.after);
    if (!overran && span_starts_with(parser->rest, "\\"))
        advance(parser);
    hunk.body.size -= parser->rest.size;
    if (!overran)
        advance(parser);
    if (overran || at(parser, "+") || (at(parser, " ") && span_trim_end(parser->line).size) ||
        (at(parser, "-") && !at_file_names(parser) && !at_signature(parser)))
        return fail(EINVAL, "%s:%u: the hunk of line %u has more lines than it says", parser->name,
                    parser->number, header);
    if (file->edits->len == earlier_edits)
        return fail(EINVAL, "%s:%u: this hunk neither adds nor removes a line", parser->name,
                    header);
    g_array_append_val(file->hunks, hunk);
    return 0;
}

// Starts at the line "--- OLD". Git's header may have named the file already.
static int parse_changes(Parser *parser, PatchFile *file)
{
    g_autofree char *old_path = patch_name_parse(span_from(parser->line, strlen("--- ")));
    if (!old_path)
        return bad_name(parser);
    advance(parser);
    g_autofree char *new_path = patch_name_parse(span_from(parser->line, strlen("+++ ")));
    if (!new_path)
        return bad_name(parser);
    if (!patch_file_name(file)) {
        patch_names_strip(&old_path, &new_path);
        file->old_path = g_steal_pointer(&old_path);
        file->new_path = g_steal_pointer(&new_path);
    }
    advance(parser);
    do
        TRY(parse_hunk(parser, file));
    while (at(parser, "@@"));
    return 0;
}

static int rename_side(const Parser *parser, Span name, char **path)
{
    g_free(*path);
    *path = patch_name_parse(name);
    return *path ? 0 : bad_name(parser);
}

static int parse_git_file(Parser *parser, Span names)
{
    PatchFile *file = add_file(parser);
    if (!patch_names_parse(names, " ", &file->old_path, &file->new_path))
        return bad_name(parser);
    patch_names_strip(&file->old_path, &file->new_path);
    for (advance(parser);; advance(parser)) {
        Span line = parser->line;
        file->renamed |= at(parser, "rename ");
        file->copied |= at(parser, "copy ");
        if (span_skip(&line, "rename from ") || span_skip(&line, "copy from "))
            TRY(rename_side(parser, line, &file->old_path));
        else if (span_skip(&line, "rename to ") || span_skip(&line, "copy to "))
            TRY(rename_side(parser, line, &file->new_path));
        else if (at(parser, "new file mode ") && file->new_path)
            g_clear_pointer(&file->old_path, g_free);
        else if (at(parser, "deleted file mode ") && file->old_path)
            g_clear_pointer(&file->new_path, g_free);
        else if (at(parser, "old mode ") || at(parser, "new mode "))
            file->mode_changed = true;
        else if (at(parser, "Binary files ") || at(parser, "GIT binary patch"))
            file->opaque = true;
        else if (!at(parser, "index ") && !at(parser, "similarity index ") &&
                 !at(parser, "dissimilarity index "))
            break;
    }
    if (at_file_names(parser) && !file->opaque)
        return parse_changes(parser, file);
    const bool says_enough = file->opaque || file->renamed || file->copied || file->mode_changed ||
                             !file->old_path || !file->new_path;
    return says_enough && !at(parser, "--- ") && !at(parser, "+++ ")
               ? 0
               : malformed(parser, "expected the lines '--- OLD' and '+++ NEW'");
}

// Removes `ending` from the text, if it ends so.
static bool cut_ending(Span *text, const char *ending)
{
    const size_t size = strlen(ending);
    const bool found = text->size >= size &&
                       spans_equal(span_from(*text, text->size - size), span_of_text(ending));
    text->size -= found ? size : 0;
    return found;
}

// The one-line notices of a change whose lines are not shown. False if this is none.
static bool parse_notice(const Parser *parser)
{
    Span text = parser->line;
    g_autofree char *first = NULL;
    g_autofree char *second = NULL;
    if (span_skip(&text, "Only in ") && patch_names_parse(text, ": ", &first, &second)) {
        // Nothing tells on which side it is, or how much of the directory is a prefix.
        char *path = g_build_filename(first, second, NULL);
        g_free(first);
        g_free(second);
        first = path;
        second = g_strdup(path);
    } else if (span_skip(&text, "Submodule ") && memmem(text.data, text.size, "..", 2)) {
        const uint8_t *space = memchr(text.data, ' ', text.size);
        first = patch_name_parse((Span){text.data, space ? (size_t)(space - text.data) : 0});
        second = g_strdup(first);
    } else if ((span_skip(&text, "Binary files ") || span_skip(&text, "Files ") ||
                span_skip(&text, "Symbolic links ")) &&
               cut_ending(&text, " differ")) {
        patch_names_parse(text, " and ", &first, &second);
    }
    if (!first)
        return false;
    patch_names_strip(&first, &second);
    PatchFile *file = add_file(parser);
    file->old_path = g_steal_pointer(&first);
    file->new_path = g_steal_pointer(&second);
    file->opaque = true;
    return true;
}

static int pass_over(Parser *parser)
{
    if (at(parser, "diff --cc ") || at(parser, "diff --combined ") || at(parser, "* Unmerged path"))
        return malformed(parser, "this is the diff of a merge; compare with one parent");
    if (at(parser, "@@ -"))
        return malformed(parser, "this hunk does not follow a file's header or another hunk");
    if (at(parser, "\033["))
        return malformed(parser, "the patch has colours; make it with --color=never");
    if (at(parser, "diff -") || at_signature(parser))
        parser->by_diff = at(parser, "diff -");
    else if (parser->by_diff && span_trim_end(parser->line).size && !at(parser, "Index: ") &&
             !at(parser, "====") && !at(parser, "Common subdirectories: "))
        return malformed(parser, "this is no line of a unified diff; use LC_ALL=C diff -u");
    advance(parser);
    return 0;
}

// The line numbers of a second change to a file would be those of neither side.
static int require_first_change(const Parser *parser, uint32_t header)
{
    const PatchFile *file = parser->patch->files->pdata[parser->patch->files->len - 1];
    if ((file->new_path && !g_hash_table_add(parser->new_paths, file->new_path)) ||
        (file->old_path && !file->copied && !g_hash_table_add(parser->old_paths, file->old_path)))
        return fail(EINVAL, "%s:%u: %s is changed a second time; give one diff of all the commits",
                    parser->name, header, patch_file_name(file));
    return 0;
}

static int parse_files(Parser *parser)
{
    for (advance(parser); !parser->ended;) {
        const uint32_t header = parser->number;
        Span line = parser->line;
        if (span_skip(&line, "diff --git ")) {
            parser->by_diff = false;
            TRY(parse_git_file(parser, line));
        } else if (at_file_names(parser)) {
            TRY(parse_changes(parser, add_file(parser)));
        } else if (parse_notice(parser)) {
            advance(parser);
        } else {
            TRY(pass_over(parser));
            continue;
        }
        TRY(require_first_change(parser, header));
    }
    return 0;
}

static void file_free(void *data)
{
    PatchFile *file = data;
    g_array_unref(file->edits);
    g_array_unref(file->hunks);
    g_free(file->old_path);
    g_free(file->new_path);
    g_free(file);
}

int patch_parse(const char *name, GBytes *text, Patch **patch)
{
    g_autoptr(Patch) parsed = g_new(Patch, 1);
    *parsed = (Patch){g_ptr_array_new_with_free_func(file_free), g_bytes_ref(text)};
    g_autoptr(GHashTable) old_paths = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GHashTable) new_paths = g_hash_table_new(g_str_hash, g_str_equal);
    Span all = span_of_bytes(text);
    span_skip(&all, "\xef\xbb\xbf");
    Parser parser = {name, .rest = all, .patch = parsed, old_paths, new_paths};
    TRY(parse_files(&parser));
    if (!parsed->files->len && span_trim_end(all).size)
        return fail(EINVAL, "%s is not a patch as git diff or diff -u writes it%s", name,
                    memchr(all.data, 0, all.size) ? ": it is binary, compressed or UTF-16" : "");
    *patch = g_steal_pointer(&parsed);
    return 0;
}
