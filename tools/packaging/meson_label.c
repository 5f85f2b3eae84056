// For `meson test --wrapper gcdafs-meson-label`: runs a test with its name as the label. Meson
// tells a wrapper only the command, so the name comes from the build's list of tests.
#include "fs/base/json.h"
#include "fs/base/log.h"
#include "fs/base/process.h"
#include "fs/base/system.h"

enum { EXIT_CANNOT_EXECUTE = 126, EXIT_NOT_FOUND = 127 };

// Compared in this order.
typedef struct {
    size_t words; // of the command, which --test-args may lengthen; 0 if it differs
    int setting;  // how well the directory and the environment agree
} Likeness;

static bool is_current_directory(const char *path)
{
    struct stat here;
    struct stat there;
    return stat(".", &here) == 0 && stat(path, &there) == 0 && here.st_dev == there.st_dev &&
           here.st_ino == there.st_ino;
}

// The list holds only the test's own part of a variable that it appends to.
static int agreement(const char *actual, const char *listed)
{
    if (!actual || !listed || !strstr(actual, listed))
        return -2;
    return g_str_equal(actual, listed) ? 2 : 1;
}

static Likeness likeness_of(const json_t *test, char *const *command, const char *build)
{
    size_t index;
    json_t *value;
    json_array_foreach (json_object_get(test, "cmd"), index, value)
        if (!command[index] || g_strcmp0(json_string_value(value), command[index]) != 0)
            return (Likeness){0};
    const char *directory = json_text_at(test, "workdir");
    Likeness likeness = {index, is_current_directory(directory ? directory : build)};
    const char *name;
    json_object_foreach (json_object_get(test, "env"), name, value)
        likeness.setting += agreement(getenv(name), json_string_value(value));
    return likeness;
}

static const json_t *find_test(const json_t *tests, char *const *command, const char *build)
{
    const json_t *found = NULL;
    Likeness best = {0, G_MAXINT};
    size_t index;
    const json_t *test;
    json_array_foreach (tests, index, test) {
        const Likeness own = likeness_of(test, command, build);
        if (own.words > best.words || (own.words == best.words && own.setting > best.setting)) {
            best = own;
            found = test;
        }
    }
    return found;
}

// With its suite in front if another test has the same name.
static char *label_of(const json_t *test, const json_t *tests)
{
    const char *name = json_text_at(test, "name");
    const char *suite = json_string_value(json_array_get(json_object_get(test, "suite"), 0));
    size_t index;
    const json_t *other;
    json_array_foreach (tests, index, other)
        if (other != test && suite && g_strcmp0(json_text_at(other, "name"), name) == 0)
            return g_strconcat(suite, ":", name, NULL);
    return g_strdup(name);
}

static void set_label(char *const *command)
{
    // Meson works in the build directory while it runs tests, wherever they work.
    g_autofree char *build = g_strdup_printf("/proc/%d/cwd", getppid());
    g_autofree char *list = g_build_filename(build, "meson-info", "intro-tests.json", NULL);
    g_autoptr(json_t) tests = json_load_file(list, 0, NULL);
    const json_t *test = find_test(tests, command, build);
    if (json_text_at(json_object_get(test, "env"), LABEL_VARIABLE))
        return;
    g_autofree char *label = label_of(test, tests);
    if (label)
        setenv(LABEL_VARIABLE, label, true);
    else
        say("%s gets no label of its own: it is not a test that 'meson test' started", *command);
}

int main(int argc, char **argv)
{
    if (argc < 2 || *argv[1] == '-') {
        say("usage: meson test --wrapper gcdafs-meson-label");
        return 2;
    }
    set_label(argv + 1);
    execvp(argv[1], argv + 1);
    return fail_errno("cannot run %s", argv[1]) == -ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_EXECUTE;
}
