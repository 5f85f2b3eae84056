// What intake.h does with counts that it cannot take.
#include "fs/base/log.h"
#include "fs/engine/arrival.h"
#include "fs/engine/engine_private.h"

#include <inttypes.h>

static char *rejected_name(uint64_t number)
{
    return g_strdup_printf(REJECTED_DIRECTORY "/%" PRIu64, number);
}

static bool keep_rejected(const Home *home, uint64_t number, Span image)
{
    g_autofree char *oldest = rejected_name(number - REJECTED_KEPT);
    g_autofree char *name = rejected_name(number);
    unlinkat(home->store, oldest, 0);
    if (image.size == 0)
        return false;
    mkdirat(home->store, REJECTED_DIRECTORY, 0700);
    auto_fd fd = openat(home->store, name, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    return write_all(fd, (Span){image.data, MIN(image.size, REJECTED_SIZE_MAX)}, 0) == 0;
}

int intake_reject(Engine *engine, const Writer *writer, const char *path, Span image,
                  const char *cause)
{
    if (engine_reserve(engine, 0) < 0)
        return -EINVAL;
    const uint64_t number = engine->state.progress.rejected + 1;
    g_autofree char *plain = rejection_detail(path, cause);
    g_autoptr(GString) detail = g_string_new(plain);
    if (keep_rejected(engine->home, number, image))
        g_string_append_printf(detail, "; kept as " STORE_NAME "/" REJECTED_DIRECTORY "/%" PRIu64,
                               number);
    intake_count(engine, writer, NULL);
    Writer logged = *writer;
    if (logged.label && strlen(logged.label) > LABEL_SIZE_MAX)
        logged.label = NULL;
    engine_log(engine, EVENT_REJECT, &logged, detail->str, 0);
    if (writer->pid == engine->self.pid)
        return fail(EINVAL, "rejected %s", detail->str);
    return fail(EINVAL, "rejected %s (from %s, pid %d)", detail->str,
                writer->command ? writer->command : "?", writer->pid);
}

int intake_reject_unparsed(Engine *engine, const Writer *writer, const char *path, Span image,
                           ParseError error)
{
    g_autofree char *cause = parse_error_describe(error);
    return intake_reject(engine, writer, path, image, cause);
}

void intake_leave_out(Engine *engine, const Writer *writer, const char *path, uint32_t version)
{
    const DumpSource *source = &engine->source;
    const bool told =
        source->note_left_out && source->note_left_out(source->context, path, version);
    if (!engine->unknown_versions)
        engine->unknown_versions = g_hash_table_new(NULL, NULL);
    if (!g_hash_table_add(engine->unknown_versions, GUINT_TO_POINTER(version)))
        return;
    g_autofree char *cause = parse_error_describe((ParseError){PARSE_UNKNOWN_VERSION, version});
    g_autofree char *detail = g_strdup_printf(
        "%s is %s; such files are left to their runtime, and their counts are left out", path,
        cause);
    if (engine_reserve(engine, 0) == 0)
        engine_log(engine, EVENT_UNKNOWN, writer, detail, 0);
    if (!told)
        say("%s", detail);
}

int intake_reject_label(Engine *engine, const Writer *writer, const char *path, Span image)
{
    g_autofree char *cause = g_strdup_printf("its label is past the limit of %u bytes or %u labels",
                                             LABEL_SIZE_MAX, LABELS_MAX);
    return intake_reject(engine, writer, path, image, cause);
}
