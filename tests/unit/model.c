#include "tests/unit/model.h"

enum { FILE_SIZE_MAX = 80000 }; // more than one chunk
enum { WEIGHTS = 4 };

#define ANY UINT32_MAX

// The bits of RunModel.places.
enum {
    LIVE = 1 << 0,
    ONLY_IN_FILE = 1 << 1, // the engine has not looked yet
    IN_COPY = 1 << 2,
    WAS_LIVE = 1 << 3,
    EXCHANGED = 1 << 4, // the store knows that others may hold it
    KEPT_OUT = 1 << 5,  // it was reset after that
    IN_FIRST_ARCHIVE = 1 << 6,
    IN_FIRST_SNAPSHOT = 1 << 8,
};

void model_init(Model *model)
{
    *model = (Model){.views.live.exists = true};
    for (uint32_t l = 0; l < MODEL_LABELS; l++)
        model->views.live.weights[l] = 1;
}

static void add_up(const Model *model, uint32_t place, ViewModel *view)
{
    for (uint32_t i = 0; i < model->run_count; i++) {
        const RunModel run = model->runs[i];
        if (run.places & place) {
            view->sums[run.object][run.label].runs++;
            view->sums[run.object][run.label].value += i + 1;
        }
    }
}

Views model_views(const Model *model)
{
    Views views = model->views;
    add_up(model, LIVE, &views.live);
    for (uint32_t s = 0; s < MODEL_SNAPSHOTS; s++)
        add_up(model, (uint32_t)IN_FIRST_SNAPSHOT << s, &views.snapshots[s]);
    return views;
}

static void add_run(Model *model, Step *step, uint32_t label, uint16_t places)
{
    g_assert(model->run_count < MODEL_RUNS_MAX);
    model->runs[model->run_count++] = (RunModel){(uint8_t)step->object, (uint8_t)label, places};
    step->value = model->run_count;
}

void model_forget_last_run(Model *model)
{
    model->runs[model->run_count - 1].places = 0;
}

static bool has_runs(const Model *model, uint32_t places)
{
    for (uint32_t i = 0; i < model->run_count; i++)
        if (model->runs[i].places & places)
            return true;
    return false;
}

// The runs in `from`, and no others, are then in `to`.
static void assign(Model *model, uint32_t to, uint32_t from)
{
    for (RunModel *run = model->runs; run < model->runs + model->run_count; run++)
        run->places = (uint16_t)((run->places & ~to) | (run->places & from ? to : 0));
}

static void take_in(Model *model, uint32_t object)
{
    for (RunModel *run = model->runs; run < model->runs + model->run_count; run++)
        if (run->places & ONLY_IN_FILE && (object == ANY || run->object == object))
            run->places = LIVE | WAS_LIVE;
}

void model_take_in(Model *model)
{
    take_in(model, ANY);
}

// Returns whether there was anything to reset.
static bool reset(Model *model, uint32_t object, uint32_t label)
{
    bool any = false;
    for (RunModel *run = model->runs; run < model->runs + model->run_count; run++) {
        if (!(run->places & LIVE) || (object != ANY && run->object != object) ||
            (label != ANY && run->label != label))
            continue;
        run->places = (uint16_t)((run->places & ~LIVE) | (run->places & EXCHANGED ? KEPT_OUT : 0));
        any = true;
    }
    return any;
}

// A run need not stay out if it left in a copy before it was reset, or once a restore or `revive`
// has brought back others of its tally. An archive with such runs is imported with `revive`.
static void import(Model *model, Step *step)
{
    const uint32_t archive = (uint32_t)IN_FIRST_ARCHIVE << step->archive;
    const RunModel *end = model->runs + model->run_count;
    for (const RunModel *run = model->runs; run < end; run++)
        step->revive |=
            (run->places & (archive | LIVE | WAS_LIVE | KEPT_OUT)) == (archive | WAS_LIVE);
    for (RunModel *run = model->runs; run < end; run++)
        if ((run->places & (archive | LIVE)) == archive &&
            (step->revive || !(run->places & KEPT_OUT)))
            run->places |= LIVE | WAS_LIVE | EXCHANGED;
    if (step->revive)
        assign(model, KEPT_OUT, 0);
}

static bool predict_copy(Model *model, Step *step)
{
    if (!model->has_copy)
        return false;
    switch (step->kind) {
    case COPY_IMPORT:
        if (!model->has_archive[step->archive])
            return false;
        assign(model, IN_COPY, IN_COPY | (uint32_t)IN_FIRST_ARCHIVE << step->archive);
        step->revive = true; // the model does not follow the resets that the copy inherits
        return true;
    case COPY_EXPORT:
        if (!has_runs(model, IN_COPY))
            return false;
        assign(model, IN_FIRST_ARCHIVE << COPY_ARCHIVE, IN_COPY);
        return model->has_archive[COPY_ARCHIVE] = true;
    default:
        add_run(model, step, step->kind == COPY_DUMP ? step->label : 0, IN_COPY);
        return true;
    }
}

static bool predict_snapshot(Model *model, const Step *step)
{
    ViewModel *live = &model->views.live;
    ViewModel *snapshot = &model->views.snapshots[step->snapshot];
    const uint32_t place = (uint32_t)IN_FIRST_SNAPSHOT << step->snapshot;
    if (snapshot->exists == (step->kind == SNAPSHOT))
        return false;
    if (step->kind == RESTORE) { // the weights stay
        memcpy(live->files, snapshot->files, sizeof live->files);
        assign(model, LIVE, place);
        assign(model, KEPT_OUT, 0);
    } else {
        *snapshot = step->kind == SNAPSHOT ? *live : (ViewModel){0};
        assign(model, place, step->kind == SNAPSHOT ? LIVE : 0);
    }
    return true;
}

static bool predict_file(FileModel *file, Step *step)
{
    if (step->kind != WRITE_FILE && !file->size)
        return false;
    if (step->kind == RESIZE_FILE)
        step->content.seed = file->seed;
    *file = step->kind == REMOVE_FILE ? (FileModel){0} : step->content;
    return true;
}

// Returns false, with nothing changed, if the step is not possible.
static bool predict(Model *model, Step *step)
{
    switch (step->kind) {
    case DUMP:
        add_run(model, step, step->label, LIVE | WAS_LIVE);
        return true;
    case REPLACE:
    case REMOVE:
        reset(model, step->object, ANY);
        if (step->kind == REPLACE)
            add_run(model, step, 0, LIVE | WAS_LIVE);
        return true;
    case RESET_LABEL:
        return reset(model, ANY, step->label);
    case SET_WEIGHT:
        model->views.live.weights[step->label] = step->weight;
        return true;
    case WRITE_FILE:
    case RESIZE_FILE:
    case REMOVE_FILE:
        return predict_file(&model->views.live.files[step->file], step);
    case LOOK_AT_OBJECT:
    case WRITE_OBJECT:
        take_in(model, step->object);
        return true;
    case PLAIN_RUN:
    case PLAIN_RUN_CLOSED:
        add_run(model, step, 0, ONLY_IN_FILE);
        if (step->kind == PLAIN_RUN_CLOSED)
            take_in(model, ANY);
        return true;
    case IMPORT:
        if (model->has_archive[step->archive])
            import(model, step);
        return model->has_archive[step->archive];
    case COPY_DUMP:
    case COPY_PLAIN_RUN:
    case COPY_IMPORT:
    case COPY_EXPORT:
        if (!has_runs(model, IN_COPY))
            return false;
        return predict_copy(model, step);
    case SNAPSHOT:
    case RESTORE:
    case PRUNE:
        return predict_snapshot(model, step);
    case COPY:
        take_in(model, ANY);
        assign(model, IN_COPY, LIVE);
        return model->has_copy = true;
    case EXPORT:
        if (!has_runs(model, LIVE | ONLY_IN_FILE))
            return false;
        take_in(model, ANY);
        assign(model, IN_FIRST_ARCHIVE << OWN_ARCHIVE, LIVE);
        assign(model, EXCHANGED, EXCHANGED | LIVE);
        return model->has_archive[OWN_ARCHIVE] = true;
    case REMOUNT:
    case WRITE_COUNTS:
        take_in(model, ANY);
        return true;
    default:
        return true;
    }
}

Step step_choose(GRand *random, StepKind end, Model *model)
{
    for (;;) {
        Step step = {.kind = g_rand_int(random) % 5 ? g_rand_int(random) % end : DUMP};
        step.object = g_rand_int(random) % MODEL_OBJECTS;
        step.label = g_rand_int(random) % MODEL_LABELS;
        step.file = g_rand_int(random) % MODEL_FILES;
        step.snapshot = g_rand_int(random) % MODEL_SNAPSHOTS;
        step.weight = g_rand_int(random) % WEIGHTS;
        step.content.seed = g_rand_int(random) % 4; // so that files share chunks
        step.content.size = (uint32_t)g_rand_int_range(random, sizeof(uint32_t), FILE_SIZE_MAX);
        step.archive = g_rand_boolean(random) ? OWN_ARCHIVE : COPY_ARCHIVE;
        step.revive = g_rand_int(random) % 4 == 0;
        step.unwritten = g_rand_int(random) % 3 == 0;
        if (predict(model, &step))
            return step;
    }
}

Step step_of(Step wanted, Model *model)
{
    wanted.content = (FileModel){1, sizeof(uint32_t)};
    g_assert(predict(model, &wanted));
    return wanted;
}

bool step_is_durable(Step step)
{
    return step.kind >= SNAPSHOT && step.kind < SYNCED_KINDS;
}

bool step_is_repeatable(Step step)
{
    return step.kind == IMPORT || step.kind == EXPORT || step.kind == COPY;
}
