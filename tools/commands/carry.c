#include "merge/coverage/carry.h"
#include "fs/base/system.h"
#include "merge/counts/compare.h"
#include "merge/coverage/pairing.h"
#include "tools/cli/map_option.h"
#include "tools/cli/report.h"
#include "tools/commands/all.h"
#include "tools/inspect/carrying.h"
#include "tools/inspect/ranking.h"
#include "tools/profile/profile_writer.h"

#include <inttypes.h>

// The second silences "Missing counts for called function", which no -W option does.
#define QUIET_FLAG "-Wno-missing-profile"
#define CORRECTION_FLAG "-fprofile-correction"
#define COMPILER_FLAGS QUIET_FLAG " " CORRECTION_FLAG

typedef struct {
    const Arguments *arguments;
    const PathMap *map;
    uint64_t top;
    double least; // in percent
} CarryRequest;

typedef struct {
    const Carrying *carrying;
    GHashTable *keys; // only with --same-source
    GBytes **images;  // for each object
} Rendering;

static GHashTable *map_keys(const Carrying *carrying)
{
    GHashTable *keys = g_hash_table_new(NULL, NULL);
    for (const CarriedObject *object = carrying->objects;
         object < carrying->objects + carrying->count; object++) {
        const Layout *old = carried_object_layout(object, OLD);
        const Layout *new = carried_object_layout(object, NEW);
        for (uint32_t f = 0; object->partners && f < new->function_count; f++)
            if (object->partners[f] != UNPAIRED)
                g_hash_table_insert(keys, GSIZE_TO_POINTER(old->functions[object->partners[f]].key),
                                    GSIZE_TO_POINTER(new->functions[f].key));
    }
    return keys;
}

// For each function of one side, whether OUT gets that side's counts. The caller frees it.
static bool *functions_taken(const CarriedObject *object, int side)
{
    const uint32_t count = carried_object_layout(object, side)->function_count;
    bool *taken = g_new(bool, count + 1);
    for (uint32_t f = 0; f < count; f++)
        taken[f] =
            side == OLD ? object->fates[f] == FATE_CARRIED : object->supplies[f] == SUPPLY_FILLED;
    return taken;
}

static void render_object(uint32_t index, uint32_t worker, void *context)
{
    (void)worker;
    const Rendering *rendering = context;
    const Carrying *carrying = rendering->carrying;
    const CarriedObject *object = &carrying->objects[index];
    if (!object->pair.entries[NEW] || !object->partners)
        return;
    const Counts *old = object->pair.entries[OLD] ? &object->readings[OLD].counts : NULL;
    g_autofree bool *filled = functions_taken(object, NEW);
    rendering->images[index] = carry_write(&(Carry){
        old, &object->readings[NEW].counts, object->partners, old ? old->runs : carrying->runs,
        old ? old->sum_max : carrying->sum_max, rendering->keys, filled, carrying->factor});
}

static void add_objects(const Carrying *carrying, bool with_values, ProfileWriter *writer)
{
    g_autoptr(GHashTable) keys = with_values ? map_keys(carrying) : NULL;
    g_autofree GBytes **images = g_new0(GBytes *, carrying->count);
    parallel_each("carrying", carrying->count, render_object, &(Rendering){carrying, keys, images});
    for (uint32_t i = 0; i < carrying->count; i++) {
        const Reading *new = &carrying->objects[i].readings[NEW];
        g_autoptr(GBytes) image = images[i];
        if (image)
            profile_writer_add(writer, new->entry->path, image,
                               new->fit == FIT_EXACT ? new->notes_file : NULL);
    }
}

// The functions of all modules become one index, since no program has just those.
static int add_modules(const Carrying *carrying, ProfileWriter *writer)
{
    g_autoptr(GPtrArray) modules = g_ptr_array_new_with_free_func(module_free);
    g_autoptr(GArray) parts = g_array_new(FALSE, FALSE, sizeof(IndexPart));
    for (const CarriedObject *object = carrying->objects;
         object < carrying->objects + carrying->count; object++) {
        for (int side = OLD; side <= NEW && !object->left_out && !object->partners; side++) {
            g_autofree bool *taken = functions_taken(object, side);
            Module *module = carry_from_module(&object->readings[side].counts, taken,
                                               side == OLD ? 1 : carrying->factor);
            if (module) {
                g_ptr_array_add(modules, module);
                g_array_append_vals(parts, &(IndexPart){module->tally, side == OLD}, 1);
            }
        }
    }
    if (parts->len == 0)
        return 0;
    g_autoptr(GBytes) index = modules_write_index((IndexPart *)(void *)parts->data, parts->len);
    g_auto(Counts) counts = {0};
    if (format_parse(&counts, span_of_bytes(index)).kind)
        return fail(EFBIG, "nothing was written: the functions are too many for one file");
    profile_writer_add(writer, module_name(&counts.layout, counts.stamp).text, index, NULL);
    return 0;
}

static int write_out(const Carrying *carrying, const Arguments *arguments)
{
    g_autoptr(ProfileWriter) writer = profile_writer_new(option_value(arguments, "output"));
    add_objects(carrying, option_given(arguments, "same-source"), writer);
    TRY(add_modules(carrying, writer));
    return profile_writer_commit(writer);
}

static void describe_loss(json_t *row, const Ranked *item, const void *context)
{
    static const char *const reasons[] = {[FATE_GONE] = "not in NEW",
                                          [FATE_NO_OBJECT] = "object not in NEW",
                                          [FATE_CHANGED] = "changed",
                                          [FATE_FILLED] = "changed, and filled"};
    const Carrying *carrying = context;
    json_object_update_new(row, json_pack("{so sf ss}", "count", json_count(item->counts[0]),
                                          "share", share_of(item->counts[0], carrying->arcs),
                                          "reason", reasons[item->counts[1]]));
}

// Files that were checked in have no names, so a changed function may go by the one in NEW.
static Ranked loss_of(const CarriedObject *object, uint32_t function, uint64_t arcs)
{
    const uint32_t successor = object->successors ? object->successors[function] : UNPAIRED;
    const bool goes_by_new = successor != UNPAIRED &&
                             !object->readings[OLD].function_names.symbols[function] &&
                             object->readings[NEW].function_names.symbols[successor];
    const Reading *named = &object->readings[goes_by_new ? NEW : OLD];
    return (Ranked){(double)arcs,
                    named->profile,
                    named->entry,
                    goes_by_new ? successor : function,
                    {arcs, object->fates[function]}};
}

static json_t *rank_losses(const Carrying *carrying, uint64_t top)
{
    g_auto(Ranking) ranking = {0};
    ranking_init(&ranking, top);
    for (const CarriedObject *object = carrying->objects;
         object < carrying->objects + carrying->count; object++) {
        for (uint32_t f = 0;
             object->fates && f < carried_object_layout(object, OLD)->function_count; f++) {
            const uint64_t arcs =
                object->fates[f] == FATE_CARRIED ? 0 : carried_object_arcs(object, OLD, f);
            if (arcs)
                ranking_offer(&ranking, loss_of(object, f, arcs));
        }
    }
    return ranking_json(&ranking, carrying->notes, describe_loss, carrying);
}

// Modules always keep their values, and their compilers do not miss a function.
static bool has_only_modules(const Carrying *carrying)
{
    for (uint32_t i = 0; i < carrying->count; i++)
        if (carrying->objects[i].partners)
            return false;
    return true;
}

static void report(const Carrying *carrying, const json_t *retrain, const Arguments *arguments)
{
    const double functions = share_of(carrying->carried_functions, carrying->functions);
    const double counts = share_of(carrying->carried_arcs, carrying->arcs);
    const bool has_values = option_given(arguments, "same-source") || has_only_modules(carrying);
    const bool needs_flags =
        !has_only_modules(carrying) &&
        carrying->carried_functions + carrying->filled_functions < carrying->functions;
    if (option_given(arguments, "json")) {
        g_autoptr(json_t) json = json_pack(
            "{so so sf so so so so sf sb so sO}", "functions", json_count(carrying->functions),
            "functions_carried", json_count(carrying->carried_functions), "functions_share",
            functions, "functions_filled", json_count(carrying->filled_functions), "fill_factor",
            carrying->fills ? json_count(carrying->factor) : json_null(), "counts",
            json_count(carrying->arcs), "counts_carried", json_count(carrying->carried_arcs),
            "counts_share", counts, "value_counters", has_values, "flags",
            needs_flags ? json_pack("[ss]", QUIET_FLAG, CORRECTION_FLAG) : json_array(), "retrain",
            retrain);
        print_json(json);
        return;
    }
    print_line("Carried %" PRIu64 " of %" PRIu64 " functions (%s) and %s of the counts%s.",
               carrying->carried_functions, carrying->functions, percent_text(functions).text,
               percent_text(counts).text, has_values ? "" : ", without value counters");
    if (carrying->filled_functions)
        print_line("Filled %" PRIu64 " function%s with the counts of %s, multiplied by %" PRIu64
                   ".",
                   carrying->filled_functions, plural(carrying->filled_functions),
                   carrying->profiles[NEW]->name, carrying->factor);
    if (needs_flags)
        print_line("Compile with " COMPILER_FLAGS ": the other functions have no profile.");
    report_list("Hottest functions that did not carry", retrain, 0,
                ">COUNT=count\t>SHARE=share\tWHY=reason\tWHERE=place\tFUNCTION=function");
}

static int require_something_carried(const Carrying *carrying)
{
    if (carrying->left_out == carrying->count)
        return fail(EINVAL, "nothing was written: there are no functions to carry");
    if (carrying->carried_functions == 0)
        return fail(
            ENOENT, "no function of %s agrees with one of %s%s", carrying->profiles[OLD]->name,
            carrying->profiles[NEW]->name,
            has_only_modules(carrying)
                ? ""
                : "; if the tree has moved, give both programs with --binary, or give --map");
    return 0;
}

// Returns -errno or an exit status.
static int carry(const CarryRequest *request)
{
    const Arguments *arguments = request->arguments;
    g_autoptr(NotesIndex) notes = NULL;
    g_autoptr(Profile) old = NULL;
    g_autoptr(Profile) new = NULL;
    TRY(notes_index_open(arguments, &notes));
    TRY(profile_open_counts(arguments->operands[OLD], &old));
    TRY(profile_open_counts(arguments->operands[NEW], &new));
    g_auto(Carrying) carrying = {{old, new}, notes, option_given(arguments, "fill")};
    TRY(carrying_run(&carrying, request->map));
    TRY(require_something_carried(&carrying));
    // OUT may be OLD. So this comes before writing, and a gate that fails must leave it as it is.
    g_autoptr(json_t) retrain = rank_losses(&carrying, request->top);
    const bool passes =
        reaches_percent(carrying.carried_arcs, MAX(carrying.arcs, 1), request->least);
    if (passes)
        TRY(write_out(&carrying, arguments));
    report(&carrying, retrain, arguments);
    if (passes)
        return EXIT_FINE;
    say("nothing was written: %s of the counts carried, which is under %g%%; train again",
        percent_text(share_of(carrying.carried_arcs, carrying.arcs)).text, request->least);
    return EXIT_BELOW;
}

static int run(const Arguments *arguments)
{
    const char *out = option_value(arguments, "output");
    if (!out || !*out)
        return usage_error(arguments->command, "carry needs -o OUT");
    g_autoptr(PathMap) map = map_option_read(arguments);
    CarryRequest request = {arguments, map, TOP_DEFAULT};
    if (!map || !option_number(arguments, "top", &request.top) ||
        !option_percent(arguments, "fail-under", &request.least))
        return EXIT_USAGE;
    const int status = carry(&request);
    return status < 0 ? EXIT_FAILED : status;
}

const Command carry_command = {
    .name = "carry",
    .operands = "-o OUT OLD NEW",
    .fewest = 2,
    .most = 2,
    .summary = "carry a profile over an edit or a compiler upgrade",
    .details =
        "Takes the layout from NEW, which is any short run of the new binary, and the counts from "
        "OLD for every function whose identity, control-flow checksum and counter shapes agree. "
        "Line checksums are NEW's, so moved lines cost nothing. It reports the share of functions "
        "and of counts carried, and the hottest functions that did not carry.\n\n"
        "Where both profiles have names, from the programs that ran, --binary or .gcno files, a "
        "function's identity is its name, so a "
        "moved source tree carries too. Objects pair by path; if no path is in both, by the "
        "endings of their paths. --map renames those of OLD first.\n\n"
        "A function that does not carry gets no profile, since zero counts would mark it cold. "
        "Compile with " COMPILER_FLAGS
        ". With --fill it gets its counts from NEW instead, multiplied "
        "by the whole number that brings NEW's counts in the carried functions nearest to OLD's. "
        "NEW "
        "should then be a small version of the training. A function that NEW did not run is filled "
        "only if OLD did not run it either.\n\n"
        "With --fail-under, if a smaller share of OLD's counts carried, nothing is written and the "
        "exit status is 4. Filled functions do not count as carried.\n\n"
        "The functions of LLVM's profiles pair by name and hash, in any module, and always keep "
        "their "
        "value counters. OUT is then best named NAME.profdata.\n\n"
        "Value counters (divisors, indirect calls, sizes, first-run times) carry only with "
        "--same-source: after an edit that changes no checksum they can make the compile fail. "
        "OUT is for the compiler and gcov to read; train into another directory.",
    .options =
        (const Option[]){
            OUTPUT_OPTION,
            {"fill", 0, NULL, "give NEW's counts to functions that did not carry"},
            {"fail-under", 0, "PERCENT", "fail if a smaller share of the counts carried"},
            {"same-source", 0, NULL, "the code is unchanged: carry value counters too"},
            MAP_OPTION,
            NOTES_OPTION,
            BINARY_OPTION,
            TOP_OPTION,
            JSON_OPTION,
            {0}},
    .run = run,
};
