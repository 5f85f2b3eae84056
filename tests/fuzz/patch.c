// A patch: whatever is accepted has named files and ordered edits, and can be tried on a text.
#include "tools/patch/patch.h"
#include "fs/base/log.h"
#include "tests/fuzz/support.h"

static const char old_text[] = "one\ntwo\n\nfour\n";

void fuzz_start(void)
{
    static const char *const seeds[] = {
        "diff --git a/x y.c b/x y.c\nindex 1..2 100644\n--- a/x y.c\t\n+++ b/x y.c\t\n"
        "@@ -1,3 +1,3 @@ f\n one\n-two\n+2\n\n@@ -4,0 +5 @@\n+5\n\\ No newline at end of file\n-- "
        "\n",
        "diff --git \"a/\\303\\a\" b/z\nsimilarity index 100%\nrename from \"\\303\\a\"\nrename to "
        "z\n"
        "diff --git a/m b/m\nold mode 100644\nnew mode 100755\nSubmodule s 1..2:\n"
        "diff --git a/n b/n\nnew file mode 100644\nGIT binary patch\nliteral 0\n",
        ("diff -ru old/x new/x\r\n--- old/x\t2031\r\n+++ /dev/null\r\n@@ -1 +0,0 @@\r\n-one\r\n"
         "Only in new: y\r\nBinary files old/b and new/b differ\r\n"),
    };
    for (size_t i = 0; i < G_N_ELEMENTS(seeds); i++)
        fuzz_seed(span_of_text(seeds[i]));
}

static void check_file(const PatchFile *file)
{
    g_assert(*patch_file_name(file));
    uint32_t end = 1;
    for (guint i = 0; i < file->edits->len; i++) {
        const PatchEdit *edit = &g_array_index(file->edits, PatchEdit, i);
        g_assert(edit->added.first >= end && edit->added.count + edit->removed.count > 0);
        g_assert(!edit->added.count || patch_adds_line(file, edit->added.first));
        end = edit->added.first + edit->added.count;
    }
    g_assert(!patch_adds_line(file, end));
    for (int backwards = 0; backwards < 2; backwards++) {
        g_autoptr(GBytes) other = patch_apply(file, span_of_text(old_text), backwards);
        g_assert(other || file->hunks->len);
    }
}

void fuzz_one(Span input)
{
    g_autoptr(GBytes) text = g_bytes_new(input.data, input.size);
    g_autoptr(GPtrArray) said = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(Patch) patch = NULL;
    GPtrArray *before = log_capture(said);
    const int status = patch_parse("patch", text, &patch);
    log_capture(before);
    g_assert(said->len == (status < 0));
    if (status == 0)
        FOR_EACH (const PatchFile, file, patch->files)
            check_file(file);
}
