#include "fs/base/log.h"

#include "fs/base/system.h"

#include <errno.h>
#include <inttypes.h>
#include <pthread.h>
#include <stdio.h>
#include <time.h>

#define LOG_SIZE_MAX MIB

static _Thread_local GPtrArray *captured;

static struct {
    pthread_mutex_t lock; // guards the rest, and what stderr refers to
    int directory;
    const char *name; // NULL while messages go to the stderr that the process was given
} file = {PTHREAD_MUTEX_INITIALIZER, -1, NULL};

GPtrArray *log_capture(GPtrArray *lines)
{
    GPtrArray *before = captured;
    captured = lines;
    return before;
}

// Several processes share the file. The first to find it full moves it aside, and each of the
// others comes here at its next message, because what it has open is still full.
static void open_file(void)
{
    struct stat status;
    if (fstatat(file.directory, file.name, &status, 0) == 0 &&
        (size_t)status.st_size >= LOG_SIZE_MAX) {
        g_autofree char *old = g_strconcat(file.name, ".old", NULL);
        renameat(file.directory, file.name, file.directory, old);
    }
    auto_fd fd = openat(file.directory, file.name, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600);
    if (fd >= 0)
        dup2(fd, STDERR_FILENO);
}

void log_to_file(int directory, const char *name)
{
    pthread_mutex_lock(&file.lock);
    close_fd(&file.directory);
    file.directory = fcntl(directory, F_DUPFD_CLOEXEC, 0);
    file.name = name;
    open_file();
    pthread_mutex_unlock(&file.lock);
}

static bool needs_another_file(void)
{
    struct stat status;
    return fstat(STDERR_FILENO, &status) < 0 || !S_ISREG(status.st_mode) || status.st_nlink == 0 ||
           (size_t)status.st_size >= LOG_SIZE_MAX;
}

static void write_line(const char *line)
{
    pthread_mutex_lock(&file.lock);
    if (file.name && needs_another_file())
        open_file();
    fprintf(stderr, "%s: %s\n", file.name ? time_text(now()).text : "gcdafs", line);
    pthread_mutex_unlock(&file.lock);
}

static bool is_printable(gunichar character)
{
    if (character > 0x10ffff) // not UTF-8
        return false;
    const GUnicodeType type = g_unichar_type(character);
    return type != G_UNICODE_CONTROL && type != G_UNICODE_FORMAT &&
           type != G_UNICODE_LINE_SEPARATOR && type != G_UNICODE_PARAGRAPH_SEPARATOR;
}

char *printable(const char *text)
{
    GString *out = g_string_sized_new(strlen(text));
    while (*text) {
        if (g_ascii_isprint(*text)) {
            g_string_append_c(out, *text++);
        } else if (is_printable(g_utf8_get_char_validated(text, -1))) {
            const char *next = g_utf8_next_char(text);
            g_string_append_len(out, text, next - text);
            text = next;
        } else {
            g_string_append_printf(out, "\\x%02x", (unsigned char)*text++);
        }
    }
    return g_string_free(out, FALSE);
}

ShellWord shell_word(const char *path)
{
    ShellWord word = {""};
    for (size_t length = 0; *path && length + 2 < sizeof word.text; path++) {
        if (g_ascii_isprint(*path) && !strchr(SHELL_PLAIN_CHARACTERS, *path))
            word.text[length++] = '\\';
        word.text[length++] = *path;
    }
    return word;
}

void say(const char *format, ...)
{
    const int saved = errno;
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *message = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    if (captured) {
        g_ptr_array_add(captured, g_steal_pointer(&message));
    } else {
        g_autofree char *line = printable(message);
        write_line(line);
    }
    errno = saved;
}

int fail_errno(const char *format, ...)
{
    const int code = errno ? errno : EIO;
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *message = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    return fail(code, "%s: %s", message, strerror(code));
}

ShortText time_text(int64_t time)
{
    const time_t seconds = time / NS_PER_SECOND;
    struct tm local;
    ShortText text = {"?"};
    if (localtime_r(&seconds, &local))
        strftime(text.text, sizeof text.text, "%F %T", &local);
    return text;
}

ShortText age_text(int64_t time)
{
    static const struct {
        const char *name;
        uint64_t seconds;
    } units[] = {{"day", 86400}, {"hour", 3600}, {"minute", 60}, {"second", 1}};
    const uint64_t age = (uint64_t)MAX(0, now() / NS_PER_SECOND - time / NS_PER_SECOND);
    ShortText text = {"just now"};
    for (size_t i = 0; i < G_N_ELEMENTS(units); i++) {
        const uint64_t count = age / units[i].seconds;
        if (count) {
            g_snprintf(text.text, sizeof text.text, "%" PRIu64 " %s%s ago", count, units[i].name,
                       plural(count));
            break;
        }
    }
    return text;
}
