// Runs during the build, so that the shipped command need not carry these formats.
#include "fs/base/system.h"
#include "tools/packaging/manual/formats.h"

// Leaves `text` empty.
static int save(const char *path, GString *text)
{
    g_autoptr(GError) error = NULL;
    if (!g_file_set_contents_full(path, text->str, -1, G_FILE_SET_CONTENTS_CONSISTENT, 0666,
                                  &error))
        return fail(EIO, "%s", error->message);
    g_string_truncate(text, 0);
    return 0;
}

static int save_all(const char *man_directory, const char *markdown, const char *completion)
{
    g_autoptr(GString) text = g_string_new(NULL);
    if (g_mkdir_with_parents(man_directory, 0777) < 0)
        return fail_errno("%s", man_directory);
    g_autofree char *overview = g_build_filename(man_directory, "gcdafs.1", NULL);
    man_overview(text);
    TRY(save(overview, text));
    for (const Command *const *command = commands; *command; command++) {
        g_autofree char *page = g_strdup_printf("%s/gcdafs-%s.1", man_directory, (*command)->name);
        man_command(text, *command);
        TRY(save(page, text));
    }
    markdown_reference(text);
    TRY(save(markdown, text));
    bash_completion(text);
    return save(completion, text);
}

int main(int argc, char **argv)
{
    if (argc == 4)
        return exit_status(save_all(argv[1], argv[2], argv[3]));
    say("usage: %s MAN_DIRECTORY MARKDOWN_FILE COMPLETION_FILE", argv[0]);
    return EXIT_USAGE;
}
