// Patches as git and diff write them, and as they arrive after an editor or a mail.
#include "tests/unit/support.h"

#undef fail // cmocka has one too.
#include "fs/base/log.h"
#include "tools/patch/patch.h"

#define NAMES "--- a/x.c\n+++ b/x.c\n"
#define HUNK "@@ -1,4 +1,4 @@ main\n one\n-two\n+2\n+2b\n \n-four\n"

static Patch *parse(const char *text, GPtrArray *said)
{
    g_autoptr(GBytes) bytes = g_bytes_new(text, strlen(text));
    Patch *patch = NULL;
    log_capture(said);
    const int status = patch_parse("p", bytes, &patch);
    log_capture(NULL);
    assert_int_equal(status == 0, patch != NULL);
    return patch;
}

// Each file is "OLD>NEW", its flags and its edits. A failure is its message.
static void assert_parsed(const char *text, const char *expected)
{
    g_autoptr(GPtrArray) said = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(Patch) patch = parse(text, said);
    g_autoptr(GString) found = g_string_new(said->len ? said->pdata[0] : "");
    for (guint f = 0; patch && f < patch->files->len; f++) {
        const PatchFile *file = patch->files->pdata[f];
        g_string_append_printf(found, "%s%s>%s%s%s%s%s", f ? "; " : "",
                               file->old_path ? file->old_path : "",
                               file->new_path ? file->new_path : "",
                               file->renamed ? " renamed" : "", file->copied ? " copied" : "",
                               file->mode_changed ? " mode" : "", file->opaque ? " opaque" : "");
        for (guint i = 0; i < file->edits->len; i++) {
            const PatchEdit *edit = &g_array_index(file->edits, PatchEdit, i);
            g_string_append_printf(found, " -%u,%u+%u,%u", edit->removed.first, edit->removed.count,
                                   edit->added.first, edit->added.count);
        }
    }
    if (!patch)
        g_string_truncate(found, MIN(found->len, MAX(strlen(expected), 1)));
    assert_string_equal(found->str, expected);
}

static void edits_are_the_same_however_the_patch_was_saved(G_GNUC_UNUSED void **state)
{
    static const char *const forms[] = {
        NAMES HUNK,
        "diff --git a/x.c b/x.c\nindex 1..2 100644\n" NAMES HUNK,
        "diff --git x.c x.c \n--- x.c \n+++ x.c\n" HUNK,
        "diff --git i/x.c w/x.c\n--- i/x.c\n+++ w/x.c\n" HUNK,
        "diff -ru v1/x.c /v/2/x.c\n--- v1/x.c\t2031-01-01\n+++ /v/2/x.c\t2031-01-02\n" HUNK,
        "From 1\nSubject: x\n\n--- so\n---\n x.c | 2\n\ndiff --git a/x.c b/x.c\n" NAMES HUNK
        "-- \n2.39\n",
        "\xef\xbb\xbf--- ./x.c\r\n+++ ./x.c\r\n@@ -1,4 +1,4 @@\r\n one\r\n-two\r\n+2\r\n+2b\r\n\r\n"
        "-four",
        NAMES HUNK "\\ No newline at end of file\n\n",
    };
    for (size_t i = 0; i < G_N_ELEMENTS(forms); i++)
        assert_parsed(forms[i], "x.c>x.c -2,1+2,2 -4,1+5,0");
    assert_parsed(NAMES "@@ -0,0 +1 @@\n+a\n@@ -7 +7,0 @@\n--- b\n", "x.c>x.c -1,0+1,1 -7,1+8,0");
    assert_parsed(NAMES "@@ -1 +1 @@\n-a\n\\ No newline\n+a\n", "x.c>x.c -1,1+1,1");
    assert_parsed(" \n\n", "");
}

static void headers_name_the_files(G_GNUC_UNUSED void **state)
{
    assert_parsed("diff --git a/a b/c b/a b/c\nold mode 100644\nnew mode 100755\n"
                  "diff --git \"a/\\303\\251\\t\\a\\\"\" b/z z\nsimilarity index 100%\n"
                  "rename from \"\\303\\251\\t\\a\\\"\"\nrename to z z\n"
                  "diff --git a/s/k b/t/k\ncopy from s/k\ncopy to t/k\n"
                  "diff --git a/n b/n\nnew file mode 100644\nindex 0..e\n"
                  "diff --git a/d b/d\ndeleted file mode 100644\n--- a/d\n+++ /dev/null\n"
                  "@@ -1 +0,0 @@\n-x\n"
                  "diff --git a/i b/i\nindex 1..2\nGIT binary patch\nliteral 1\nIcmZ\n\n"
                  "Submodule lib 123..456:\n  > Fix\n",
                  "a b/c>a b/c mode; \303\251\t\a\">z z renamed; s/k>t/k copied; >n; d> -1,1+1,0; "
                  "i>i opaque; lib>lib opaque");
    assert_parsed("Only in new/s: y\nBinary files old/a and b and new/a and b differ\n"
                  "--- x.c.orig\n+++ x.c\n@@ -1 +1 @@\n-a\n+b\n"
                  "--- /dev/null\n+++ b/n.c\n@@ -0,0 +1 @@\n+b\n",
                  "new/s/y>new/s/y opaque; a and b>a and b opaque; x.c.orig>x.c -1,1+1,1; "
                  ">n.c -1,0+1,1");
}

static void malformed_patches_are_refused_with_the_line(G_GNUC_UNUSED void **state)
{
    static const char *const cases[][2] = {
        {NAMES "@@ -1,2 +1,2 @@\n-a\n+b\n", "p:5: the hunk of line 3 is cut short"},
        {NAMES "@@ -1,2 +1,2 @@\n-a\nb\n", "p:5: the hunk of line 3 is cut short"},
        {NAMES HUNK "+more\n", "p:10: the hunk of line 3 has more lines"},
        {NAMES "@@ -1 +1 @@\n-a\n-b\n+c\n", "p:5: the hunk of line 3 has more lines"},
        {NAMES "@@ -1 +1 @@\n a\n", "p:3: this hunk neither adds"},
        {NAMES "@@ -1 +4294967297 @@\n", "p:3: expected '@@"},
        {NAMES "@@ -0 +1 @@\n", "p:3: expected '@@"},
        {NAMES, "p:2: expected '@@"},
        {NAMES HUNK HUNK, "p:10: this hunk starts before"},
        {NAMES HUNK NAMES HUNK, "p:10: x.c is changed a second time"},
        {HUNK, "p:1: this hunk does not follow"},
        {"diff --git a/x b/x\nindex 1..2\n", "p:2: expected the lines '--- OLD'"},
        {"--- \"a\\\"\n+++ b\n", "p:1: a file's name"},
        {"diff --cc x\n", "p:1: this is the diff of a merge"},
        {"\033[1mdiff --git a/x b/x\n", "p:1: the patch has colours"},
        {"diff -ru a/x.c b/x.c\n" NAMES HUNK "Nur in b: y.\n", "p:11: this is no line"},
        {"1c1\n< a\n---\n> b\n", "p is not a patch"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++)
        assert_parsed(cases[i][0], cases[i][1]);
}

static void a_patch_applies_both_ways_and_only_where_it_fits(G_GNUC_UNUSED void **state)
{
    g_autoptr(Patch) patch = parse(NAMES HUNK, NULL);
    const PatchFile *file = patch->files->pdata[0];
    g_autoptr(GBytes) after = patch_apply(file, span_of_text("one\r\ntwo\r\n\r\nfour\r\n5"), false);
    assert_string_equal(g_bytes_get_data(after, NULL), "one\r\n2\r\n2b\r\n\r\n5");
    g_autoptr(GBytes) before = patch_apply(file, span_of_bytes(after), true);
    assert_string_equal(g_bytes_get_data(before, NULL), "one\r\ntwo\r\n\r\nfour\r\n5");
    assert_null(patch_apply(file, span_of_bytes(after), false));
    assert_null(patch_apply(file, span_of_text("one\ntwo\n"), false));
    for (uint32_t line = 1; line < 7; line++)
        assert_int_equal(patch_adds_line(file, line), line == 2 || line == 3);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(edits_are_the_same_however_the_patch_was_saved),
        cmocka_unit_test(headers_name_the_files),
        cmocka_unit_test(malformed_patches_are_refused_with_the_line),
        cmocka_unit_test(a_patch_applies_both_ways_and_only_where_it_fits),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
