#include "fs/control/request.h"

#include "fs/base/log.h"

json_t *request_answer(Engine *engine, const json_t *arguments, RequestHandler *handle,
                       void *context)
{
    Writer writer = *engine_self(engine);
    writer.run = random_id();
    writer.pid = (pid_t)json_count_at(arguments, "pid");
    g_autoptr(GPtrArray) said = g_ptr_array_new_with_free_func(g_free);
    GPtrArray *outer = log_capture(said);
    json_t *result = json_object();
    engine_enter(engine);
    const int status =
        engine_leave(engine, handle(&(Request){engine, &writer, arguments, result, context}));
    if (status < 0 && said->len == 0)
        say("%s: %s", engine_home(engine)->path, strerror(-status));
    log_capture(outer);

    json_t *messages = json_array();
    FOR_EACH (const char, message, said)
        json_array_append_new(messages, json_text(message));
    return json_pack("{si so so}", "error", -status, "messages", messages, "result", result);
}

int reply_report(const json_t *reply)
{
    const json_t *messages = json_object_get(reply, "messages");
    for (size_t i = 0; i < json_array_size(messages); i++)
        say("%s", json_string_value(json_array_get(messages, i)));
    return -(int)json_count_at(reply, "error");
}
