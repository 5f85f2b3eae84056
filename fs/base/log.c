#include "fs/base/log.h"

#include "fs/base/system.h"

#include <errno.h>
#include <inttypes.h>
#include <stdatomic.h>
#include <stdio.h>
#include <time.h>

enum { LOG_LINES_MAX = 10000 };

static _Thread_local GPtrArray *captured;
static atomic_bool with_times;
static atomic_ulong lines_logged;

GPtrArray *log_capture(GPtrArray *lines)
{
    GPtrArray *before = captured;
    captured = lines;
    return before;
}

void log_with_times(void)
{
    with_times = true;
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

void say(const char *format, ...)
{
    const int saved = errno;
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *message = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    if (captured) {
        g_ptr_array_add(captured, g_steal_pointer(&message));
    } else if (!with_times || lines_logged++ < LOG_LINES_MAX) {
        g_autofree char *line = printable(message);
        fprintf(stderr, "%s: %s\n", with_times ? time_text(now()).text : "gcdafs", line);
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
