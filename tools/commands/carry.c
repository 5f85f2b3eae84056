#include "merge/coverage/carry.h"
#include "fs/base/system.h"
#include "merge/counts/compare.h"
#include "merge/coverage/pairing.h"
#include "tools/cli/map_option.h"
#include "tools/cli/report.h"
#include "tools/commands/all.h"
#include "tools/inspect/ranking.h"
#include "tools/profile/profile_pairs.h"
#include "tools/profile/profile_writer.h"

#include <inttypes.h>

// The second silences "Missing counts for called function", which no -W option does.
#define QUIET_FLAG "-Wno-missing-profile"
#define CORRECTION_FLAG "-fprofile-correction"
#define COMPILER_FLAGS QUIET_FLAG " " CORRECTION_FLAG

enum { OLD, NEW };
typedef enum { LOSS_CHANGED, LOSS_GONE, LOSS_NO_OBJECT } WhyNotCarried;

typedef struct {
    EntryPair pair;
    Reading readings[2];
    uint32_t *partners; // for each new function
    uint64_t carried_functions, carried_arcs;
    GBytes *image;
    const Reading *left_out; // the side that has no functions to carry, or NULL
} CarriedObject;

typedef struct {
    const Profile *profiles[2];
    const NotesIndex *notes;
    CarriedObject *objects;
    uint32_t count, left_out;
    Ranking retrain;
    GHashTable *keys; // only with --same-source
    uint64_t runs, sum_max;
    uint64_t functions, carried_functions, arcs, carried_arcs;
} Carrying;

static void carrying_clear(Carrying *carrying)
{
    for (CarriedObject *object = carrying->objects; object < carrying->objects + carrying->count;
         object++) {
        reading_clear(&object->readings[OLD]);
        reading_clear(&object->readings[NEW]);
        g_clear_pointer(&object->image, g_bytes_unref);
        g_free(object->partners);
    }
    g_free(carrying->objects);
    g_clear_pointer(&carrying->keys, g_hash_table_unref);
    ranking_clear(&carrying->retrain);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Carrying, carrying_clear)

static void match_functions(Carrying *carrying, CarriedObject *object)
{
    const Counts *old = &object->readings[OLD].counts;
    const Counts *new = &object->readings[NEW].counts;
    g_autofree uint32_t *successors = pair_functions(reading_names(&object->readings[NEW]),
                                                     reading_names(&object->readings[OLD]));
    object->partners = g_new(uint32_t, new->layout.function_count + 1);
    for (uint32_t f = 0; f < new->layout.function_count; f++)
        object->partners[f] = UNPAIRED;
    for (uint32_t f = 0; f < old->layout.function_count; f++) {
        const Function *function = &old->layout.functions[f];
        const uint64_t arcs = arcs_sum(counts_arcs(old, function));
        const uint32_t next = successors[f];
        if (next != UNPAIRED &&
            functions_agree(&old->layout, function, &new->layout, &new->layout.functions[next])) {
            object->partners[next] = f;
            object->carried_functions++;
            object->carried_arcs = count_add(object->carried_arcs, arcs);
        } else if (arcs) {
            const WhyNotCarried absence = object->pair.entries[NEW] ? LOSS_GONE : LOSS_NO_OBJECT;
            ranking_offer(&carrying->retrain,
                          (Ranked){(double)arcs,
                                   carrying->profiles[OLD],
                                   object->pair.entries[OLD],
                                   f,
                                   {arcs, next == UNPAIRED ? absence : LOSS_CHANGED}});
        }
    }
}

static void read_object(uint32_t index, uint32_t worker, void *context)
{
    (void)worker;
    Carrying *carrying = context;
    CarriedObject *object = &carrying->objects[index];
    for (int side = OLD; side <= NEW; side++) {
        const ProfileEntry *entry = object->pair.entries[side];
        if (entry && !reading_load(&object->readings[side], carrying->profiles[side], entry))
            return;
        if (!entry)
            continue;
        const Format *format = object->readings[side].counts.layout.dialect->format;
        if (format->counts_addresses || format->has_modules) {
            object->left_out = &object->readings[side];
            return;
        }
        reading_find_notes(&object->readings[side], carrying->notes);
    }
    match_functions(carrying, object);
}

static void add_up(Carrying *carrying, const CarriedObject *object)
{
    const Counts *old = &object->readings[OLD].counts;
    const Layout *new = &object->readings[NEW].counts.layout;
    carrying->runs = MAX(carrying->runs, old->runs);
    carrying->sum_max = MAX(carrying->sum_max, old->sum_max);
    carrying->functions += new->function_count;
    carrying->carried_functions += object->carried_functions;
    carrying->arcs = count_add(carrying->arcs, old->arcs);
    carrying->carried_arcs = count_add(carrying->carried_arcs, object->carried_arcs);
    for (uint32_t f = 0; carrying->keys && f < new->function_count; f++)
        if (object->partners[f] != UNPAIRED)
            g_hash_table_insert(carrying->keys,
                                GSIZE_TO_POINTER(old->layout.functions[object->partners[f]].key),
                                GSIZE_TO_POINTER(new->functions[f].key));
}

static void say_left_out(const Reading *reading)
{
    g_autofree char *name = profile_entry_name(reading->profile, reading->entry);
    say("%s is left out: %s", name,
        layout_is_module(&reading->counts.layout)
            ? "LLVM finds a function's counts by its name and hash, so they need no carrying"
            : "it counts the addresses of one program, so it cannot be carried");
}

static int read_objects(Carrying *carrying, const PathMap *map)
{
    g_autoptr(GArray) pairs = profile_pairs(carrying->profiles[OLD], carrying->profiles[NEW], map);
    carrying->count = pairs->len;
    carrying->objects = g_new0(CarriedObject, pairs->len);
    for (guint i = 0; i < pairs->len; i++)
        carrying->objects[i].pair = g_array_index(pairs, EntryPair, i);
    parallel_each("reading", carrying->count, read_object, carrying);

    int status = 0;
    for (const CarriedObject *object = carrying->objects;
         object < carrying->objects + carrying->count; object++) {
        if (object->left_out) {
            say_left_out(object->left_out);
            carrying->left_out++;
        } else if (object->partners) {
            add_up(carrying, object);
        } else {
            reading_complain(&object->readings[object->readings[OLD].problem ? OLD : NEW]);
            status = -EINVAL;
        }
    }
    return status;
}

static void render_object(uint32_t index, uint32_t worker, void *context)
{
    (void)worker;
    const Carrying *carrying = context;
    CarriedObject *object = &carrying->objects[index];
    const Counts *old = object->pair.entries[OLD] ? &object->readings[OLD].counts : NULL;
    if (object->pair.entries[NEW] && !object->left_out)
        object->image = carry_write(&(Carry){
            old, &object->readings[NEW].counts, object->partners, old ? old->runs : carrying->runs,
            old ? old->sum_max : carrying->sum_max, carrying->keys});
}

static int write_objects(Carrying *carrying, const char *out)
{
    if (carrying->left_out == carrying->count)
        return fail(EINVAL, "nothing was written: there are no functions to carry");
    if (carrying->carried_functions == 0)
        return fail(ENOENT,
                    "no function of %s agrees with one of %s; if the tree has moved, give both "
                    "programs with --binary, or give --map",
                    carrying->profiles[OLD]->name, carrying->profiles[NEW]->name);
    parallel_each("carrying", carrying->count, render_object, carrying);
    g_autoptr(ProfileWriter) writer = profile_writer_new(out);
    for (const CarriedObject *object = carrying->objects;
         object < carrying->objects + carrying->count; object++) {
        const Reading *new = &object->readings[NEW];
        if (object->image)
            profile_writer_add(writer, new->entry->path, object->image,
                               new->fit == FIT_EXACT ? new->notes_file : NULL);
    }
    return profile_writer_commit(writer);
}

static void describe_loss(json_t *row, const Ranked *item, const void *context)
{
    static const char *const reasons[] = {[LOSS_CHANGED] = "changed",
                                          [LOSS_GONE] = "not in NEW",
                                          [LOSS_NO_OBJECT] = "object not in NEW"};
    const Carrying *carrying = context;
    json_object_update_new(row, json_pack("{so sf ss}", "count", json_count(item->counts[0]),
                                          "share", share_of(item->counts[0], carrying->arcs),
                                          "reason", reasons[item->counts[1]]));
}

static void report(const Carrying *carrying, const json_t *retrain, bool as_json)
{
    const double functions = share_of(carrying->carried_functions, carrying->functions);
    const double counts = share_of(carrying->carried_arcs, carrying->arcs);
    const bool needs_flags = carrying->carried_functions < carrying->functions;
    if (as_json) {
        g_autoptr(json_t) json =
            json_pack("{so so sf so so sf sb so sO}", "functions", json_count(carrying->functions),
                      "functions_carried", json_count(carrying->carried_functions),
                      "functions_share", functions, "counts", json_count(carrying->arcs),
                      "counts_carried", json_count(carrying->carried_arcs), "counts_share", counts,
                      "value_counters", carrying->keys != NULL, "flags",
                      needs_flags ? json_pack("[ss]", QUIET_FLAG, CORRECTION_FLAG) : json_array(),
                      "retrain", retrain);
        print_json(json);
        return;
    }
    print_line("Carried %" PRIu64 " of %" PRIu64 " functions (%s) and %s of the counts%s.",
               carrying->carried_functions, carrying->functions, percent_text(functions).text,
               percent_text(counts).text, carrying->keys ? "" : ", without value counters");
    if (needs_flags)
        print_line("Compile with " COMPILER_FLAGS ": the other functions have no profile.");
    report_list("Hottest functions that need retraining", retrain, 0,
                ">COUNT=count\t>SHARE=share\tWHY=reason\tWHERE=place\tFUNCTION=function");
}

static int carry(const Arguments *arguments, const PathMap *map, uint64_t top)
{
    g_autoptr(NotesIndex) notes = NULL;
    g_autoptr(Profile) old = NULL;
    g_autoptr(Profile) new = NULL;
    TRY(notes_index_open(arguments, &notes));
    TRY(profile_open_counts(arguments->operands[OLD], &old));
    TRY(profile_open_counts(arguments->operands[NEW], &new));
    g_auto(Carrying) carrying = {{old, new}, notes};
    ranking_init(&carrying.retrain, top);
    if (option_given(arguments, "same-source"))
        carrying.keys = g_hash_table_new(NULL, NULL);
    TRY(read_objects(&carrying, map));
    // Before writing, since OUT may be OLD.
    g_autoptr(json_t) retrain = ranking_json(&carrying.retrain, notes, describe_loss, &carrying);
    TRY(write_objects(&carrying, option_value(arguments, "output")));
    report(&carrying, retrain, option_given(arguments, "json"));
    return 0;
}

static int run(const Arguments *arguments)
{
    uint64_t top = TOP_DEFAULT;
    if (!option_given(arguments, "output"))
        return usage_error(arguments->command, "carry needs -o OUT");
    g_autoptr(PathMap) map = map_option_read(arguments);
    if (!map || !option_number(arguments, "top", &top))
        return EXIT_USAGE;
    return exit_status(carry(arguments, map, top));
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
        "and of counts carried, and the hottest functions that need retraining.\n\n"
        "Where both profiles have names, from the programs that ran, --binary or .gcno files, a "
        "function's identity is its name, so a "
        "moved source tree carries too. Objects pair by path; if no path is in both, by the "
        "endings of their paths. --map renames those of OLD first.\n\n"
        "A function that does not carry gets no profile, since zero counts would mark it cold. "
        "Compile with " COMPILER_FLAGS ".\n\n"
        "Value counters (divisors, indirect calls, sizes, first-run times) carry only with "
        "--same-source: after an edit that changes no checksum they can make the compile fail. "
        "OUT is for the compiler and gcov to read; train into another directory.",
    .options = (const Option[]){OUTPUT_OPTION,
                                {"same-source", 0, NULL,
                                 "the code is unchanged: carry value counters too"},
                                MAP_OPTION,
                                NOTES_OPTION,
                                BINARY_OPTION,
                                TOP_OPTION,
                                JSON_OPTION,
                                {0}},
    .run = run,
};
