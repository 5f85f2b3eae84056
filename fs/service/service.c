#include "fs/service/service.h"

#include "fs/engine/edit.h"

int service_open(Service *service)
{
    TRY(engine_open(service->home, &service->engine));
    service->mirror = mirror_new(service->engine);
    return 0;
}

int service_take_in(Service *service, MirrorScope scope)
{
    engine_step_in(service->engine);
    if (scope == MIRROR_ALL)
        edit_drop_unlinked(service->engine);
    return engine_leave(service->engine, mirror_take_in(service->mirror, scope));
}

json_t *service_answer(Service *service, const json_t *request)
{
    const Verb *verb = verb_named(service->verbs, json_text_at(request, "verb"));
    return request_answer(service->engine, request, verb->handle, service);
}

int service_close(Service *service, View **live)
{
    g_clear_pointer(&service->mirror, mirror_free);
    return service->engine ? engine_close(g_steal_pointer(&service->engine), live) : 0;
}

int service_stop(Service *service, int (*finish)(Mirror *mirror), View **live)
{
    collector_stop(g_steal_pointer(&service->collector));
    int written = 0;
    if (finish && service->engine) {
        engine_enter(service->engine);
        written = engine_leave(service->engine, finish(service->mirror));
    }
    const int saved = service_close(service, live);
    return written < 0 ? written : saved;
}
