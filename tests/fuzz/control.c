// A line on the control socket, read and answered by an engine that holds counts.
#include "fs/control/control.h"
#include "fs/engine/intake.h"
#include "fs/service/service.h"
#include "tests/fuzz/support.h"

#include <sys/socket.h>

static Service service;

static void take_dump(Span image)
{
    Engine *engine = service.engine;
    engine_enter(engine);
    g_assert(engine_leave(engine, intake_dump(engine, engine_self(engine), "x.gcda", image)) == 0);
}

void fuzz_start(void)
{
    static const char *const requests[] = {
        "{'verb':'status','quick':true,'pid':1}",
        "{'verb':'snapshot','name':'a'}",
        "{'verb':'restore','name':'a'}",
        "{'verb':'reset','label':'default'}",
        "{'verb':'prune','names':['a'],'retention':{'last':1,'within':5},'dry_run':false}",
        "{'verb':'set','settings':[[null,'policy','balanced'],['x*','weight.default','3']]}",
    };
    for (size_t i = 0; i < G_N_ELEMENTS(requests); i++) {
        g_autofree char *line = g_strdelimit(g_strconcat(requests[i], "\n", NULL), "'", '"');
        fuzz_seed(span_of_text(line));
    }
    service.home = fuzz_home();
    g_assert(service_open(&service) == 0);
    fuzz_each_sample("gcc12/coverage/run-*.gcda", take_dump);
}

// Other requests, and the setting `notes`, name files and processes outside the directory.
static bool stays_inside(const json_t *request)
{
    static const char *const verbs[] = {"status", "snapshot", "restore", "reset",
                                        "prune",  "set",      "save",    NULL};
    const json_t *settings = json_object_get(request, "settings");
    for (size_t i = 0; i < json_array_size(settings); i++) {
        g_autofree char *key = json_exact_value(json_array_get(json_array_get(settings, i), 1));
        if (key && strstr(key, "notes"))
            return false;
    }
    const char *verb = json_text_at(request, "verb");
    return !verb || g_strv_contains(verbs, verb);
}

void fuzz_one(Span input)
{
    int ends[2];
    g_assert(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0);
    send(ends[0], input.data, input.size, MSG_DONTWAIT);
    close(ends[0]);
    g_autoptr(json_t) request = control_receive(ends[1]);
    close(ends[1]);
    if (!request || !stays_inside(request))
        return;
    g_autoptr(json_t) reply = service_answer(&service, request);
    g_autofree char *text = json_dumps(reply, JSON_COMPACT);
    g_assert(text && json_is_integer(json_object_get(reply, "error")));
}
