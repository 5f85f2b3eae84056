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
typedef enum { LOSS_CHANGED, LOSS_GONE, LOSS_NO_OBJECT } Loss;

typedef struct {
    EntryPair pair;
    Reading readings[2];
    uint32_t *partners; // for each new function
    uint64_t carried_functions, carried_arcs;
    GBytes *image;
} Move;

typedef struct {
    const Profile *profiles[2];
    const NotesIndex *notes;
    Move *moves;
    uint32_t count;
    Ranking retrain;
    GHashTable *idents; // only with --same-source
    uint32_t runs, sum_max;
    uint64_t functions, carried_functions, arcs, carried_arcs;
} Carrying;

static void carrying_clear(Carrying *carrying)
{
    for (Move *move = carrying->moves; move < carrying->moves + carrying->count; move++) {
        reading_clear(&move->readings[OLD]);
        reading_clear(&move->readings[NEW]);
        g_clear_pointer(&move->image, g_bytes_unref);
        g_free(move->partners);
    }
    g_free(carrying->moves);
    g_clear_pointer(&carrying->idents, g_hash_table_unref);
    ranking_clear(&carrying->retrain);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Carrying, carrying_clear)

static void match_functions(Carrying *carrying, Move *move)
{
    const Dump *old = &move->readings[OLD].dump;
    const Dump *new = &move->readings[NEW].dump;
    g_autofree uint32_t *successors =
        pair_functions(&new->layout, reading_notes(&move->readings[NEW]), &old->layout,
                       reading_notes(&move->readings[OLD]));
    move->partners = g_new(uint32_t, new->layout.function_count + 1);
    for (uint32_t f = 0; f < new->layout.function_count; f++)
        move->partners[f] = UNPAIRED;
    for (uint32_t f = 0; f < old->layout.function_count; f++) {
        const Function *function = &old->layout.functions[f];
        const uint64_t arcs = arcs_sum(dump_arcs(old, function));
        const uint32_t next = successors[f];
        if (next != UNPAIRED &&
            functions_agree(&old->layout, function, &new->layout, &new->layout.functions[next])) {
            move->partners[next] = f;
            move->carried_functions++;
            move->carried_arcs = count_add(move->carried_arcs, arcs);
        } else if (arcs) {
            const Loss absence = move->pair.entries[NEW] ? LOSS_GONE : LOSS_NO_OBJECT;
            ranking_offer(&carrying->retrain,
                          (Ranked){(double)arcs,
                                   carrying->profiles[OLD],
                                   move->pair.entries[OLD],
                                   f,
                                   {arcs, next == UNPAIRED ? absence : LOSS_CHANGED}});
        }
    }
}

static void read_move(uint32_t index, uint32_t worker, void *context)
{
    (void)worker;
    Carrying *carrying = context;
    Move *move = &carrying->moves[index];
    for (int side = OLD; side <= NEW; side++) {
        const ProfileEntry *entry = move->pair.entries[side];
        if (entry && !reading_load(&move->readings[side], carrying->profiles[side], entry))
            return;
        if (entry)
            reading_find_notes(&move->readings[side], carrying->notes);
    }
    match_functions(carrying, move);
}

static void add_up(Carrying *carrying, const Move *move)
{
    const Dump *old = &move->readings[OLD].dump;
    const Layout *new = &move->readings[NEW].dump.layout;
    carrying->runs = MAX(carrying->runs, old->runs);
    carrying->sum_max = MAX(carrying->sum_max, old->sum_max);
    carrying->functions += new->function_count;
    carrying->carried_functions += move->carried_functions;
    carrying->arcs = count_add(carrying->arcs, old->arcs);
    carrying->carried_arcs = count_add(carrying->carried_arcs, move->carried_arcs);
    for (uint32_t f = 0; carrying->idents && f < new->function_count; f++)
        if (move->partners[f] != UNPAIRED)
            g_hash_table_insert(carrying->idents,
                                GUINT_TO_POINTER(old->layout.functions[move->partners[f]].ident),
                                GUINT_TO_POINTER(new->functions[f].ident));
}

static int read_moves(Carrying *carrying, const PathMap *map)
{
    g_autoptr(GArray) pairs = profile_pairs(carrying->profiles[OLD], carrying->profiles[NEW], map);
    carrying->count = pairs->len;
    carrying->moves = g_new0(Move, pairs->len);
    for (guint i = 0; i < pairs->len; i++)
        carrying->moves[i].pair = g_array_index(pairs, EntryPair, i);
    parallel_each("reading", carrying->count, read_move, carrying);

    int status = 0;
    for (const Move *move = carrying->moves; move < carrying->moves + carrying->count; move++) {
        if (move->partners) {
            add_up(carrying, move);
        } else {
            reading_complain(&move->readings[move->readings[OLD].problem ? OLD : NEW]);
            status = -EINVAL;
        }
    }
    return status;
}

static void render_move(uint32_t index, uint32_t worker, void *context)
{
    (void)worker;
    const Carrying *carrying = context;
    Move *move = &carrying->moves[index];
    const Dump *old = move->pair.entries[OLD] ? &move->readings[OLD].dump : NULL;
    if (move->pair.entries[NEW])
        move->image = carry_write(&(Carry){
            old, &move->readings[NEW].dump, move->partners, old ? old->runs : carrying->runs,
            old ? old->sum_max : carrying->sum_max, carrying->idents});
}

static int write_moves(Carrying *carrying, const char *out)
{
    if (carrying->carried_functions == 0)
        return fail(ENOENT,
                    "no function of %s agrees with one of %s; if the tree has moved, compile both "
                    "with -ftest-coverage or give --map",
                    carrying->profiles[OLD]->name, carrying->profiles[NEW]->name);
    parallel_each("carrying", carrying->count, render_move, carrying);
    g_autoptr(ProfileWriter) writer = profile_writer_new(out);
    for (const Move *move = carrying->moves; move < carrying->moves + carrying->count; move++) {
        const Reading *new = &move->readings[NEW];
        if (move->image)
            profile_writer_add(writer, new->entry->path, move->image,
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
                      "value_counters", carrying->idents != NULL, "flags",
                      needs_flags ? json_pack("[ss]", QUIET_FLAG, CORRECTION_FLAG) : json_array(),
                      "retrain", retrain);
        print_json(json);
        return;
    }
    print_line("Carried %" PRIu64 " of %" PRIu64 " functions (%s) and %s of the counts%s.",
               carrying->carried_functions, carrying->functions, percent_text(functions).text,
               percent_text(counts).text, carrying->idents ? "" : ", without value counters");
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
        carrying.idents = g_hash_table_new(NULL, NULL);
    TRY(read_moves(&carrying, map));
    // Before writing, since OUT may be OLD.
    g_autoptr(json_t) retrain = ranking_json(&carrying.retrain, notes, describe_loss, &carrying);
    TRY(write_moves(&carrying, option_value(arguments, "output")));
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
        "Where both profiles have notes (-ftest-coverage), a function's identity is its name, so a "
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
                                TOP_OPTION,
                                JSON_OPTION,
                                {0}},
    .run = run,
};
