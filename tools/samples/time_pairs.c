#include "tools/samples/time_pairs.h"

typedef struct {
    GPtrArray *functions;
    GHashTable *shared_symbols; // those that several functions of one program have
    GHashTable *by_key;
    GHashTable *by_debug_key; // The value is NULL where the key fits several.
    bool follows_copies;
} Pairing;

static const char *file_name(SourcePlace place)
{
    return place.source ? last_component(place.source) : "";
}

// Addresses mean the same only within one build.
static char *key_of(const Pairing *pairing, const SampledProgram *program, const Routine *routine)
{
    const Counts *counts = &program->reading.counts;
    if (!program->has_names)
        return g_strdup_printf("%s %u %u", routine->symbol, counts->layout.code_size,
                               counts->stamp);
    if (!g_hash_table_contains(pairing->shared_symbols, routine->symbol))
        return g_strdup(routine->symbol);
    return g_strconcat(routine->symbol, "\n",
                       routine->defined.source && pairing->follows_copies
                           ? file_name(routine->defined)
                           : routine->file,
                       NULL);
}

// The debug name of a local C++ function lacks its parameters, so the line may have to tell.
static char *debug_key(const char *name, SourcePlace defined, bool with_line)
{
    return g_strdup_printf("%s\n%s\n%u", name, file_name(defined), with_line ? defined.line : 0);
}

static void note_shared_symbols(Pairing *pairing, const AddressMap *map)
{
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
    for (guint i = 0; i < map->routines->len; i++) {
        char *symbol = (char *)address_map_routine(map, i)->symbol;
        if (!g_hash_table_add(seen, symbol))
            g_hash_table_add(pairing->shared_symbols, symbol);
    }
}

static void note_debug_keys(Pairing *pairing, const Routine *routine, PairedFunction *function)
{
    for (int with_line = 0; routine->debug_name && with_line < 2; with_line++) {
        char *key = debug_key(routine->debug_name, routine->defined, with_line);
        void *known = NULL;
        const bool is_shared =
            g_hash_table_lookup_extended(pairing->by_debug_key, key, NULL, &known) &&
            known != function;
        g_hash_table_insert(pairing->by_debug_key, key, is_shared ? NULL : function);
    }
}

static void add_functions(Pairing *pairing, const SampledProgram *program)
{
    for (guint i = 0; i < program->map->routines->len; i++) {
        const Routine *routine = address_map_routine(program->map, i);
        if (!program->timing.routines[i].ran)
            continue;
        g_autofree char *key = key_of(pairing, program, routine);
        PairedFunction *function = g_hash_table_lookup(pairing->by_key, key);
        if (!function) {
            g_ptr_array_add(pairing->functions, function = g_new0(PairedFunction, 1));
            g_hash_table_insert(pairing->by_key, g_steal_pointer(&key), function);
        }
        function->program = program;
        function->routine = routine;
        note_debug_keys(pairing, routine, function);
    }
}

static PairedFunction *function_of_copy(const Pairing *pairing, const InlinedCopy *copy)
{
    PairedFunction *function = NULL;
    for (int with_line = 1; !function && with_line >= 0; with_line--) {
        g_autofree char *key = debug_key(copy->debug_name, copy->defined, with_line);
        function = g_hash_table_lookup(pairing->by_debug_key, key);
    }
    // A build without debug information has only the symbol.
    return function || pairing->follows_copies
               ? function
               : g_hash_table_lookup(pairing->by_key, copy->debug_name);
}

// One program on one side.
typedef struct {
    const SampledProgram *program;
    int side;
    PairedFunction **of_routine, **of_copy; // NULL for one that is not among the functions
} Sharing;

static void raise_presence(PairedSide *side, Presence presence)
{
    side->presence = MAX(side->presence, presence);
}

static void note_copies(const Sharing *sharing)
{
    const AddressMap *map = sharing->program->map;
    for (guint i = 0; i < map->stretches->len; i++) {
        const Stretch *stretch = address_map_stretch(map, i);
        if (stretch->routine == NOT_MAPPED)
            continue;
        const TimedRoutine *host = &sharing->program->timing.routines[stretch->routine];
        for (uint32_t at = stretch->copy; at != NOT_MAPPED; at = address_map_copy(map, at)->outer) {
            PairedFunction *function = sharing->of_copy[at];
            if (!function || function == sharing->of_routine[stretch->routine])
                continue;
            PairedSide *side = &function->sides[sharing->side];
            raise_presence(side, host->ran ? PRESENCE_INLINED : PRESENCE_NOT_RUN);
            if (host->ran && (!side->host || host->seconds > side->host_seconds)) {
                side->host = address_map_routine(map, stretch->routine);
                side->host_seconds = host->seconds;
            }
        }
    }
}

// The samples that fall into some code scatter by the root of their number. Weights multiply the
// samples, and make them no surer.
static double variance_per_second(const SampledProgram *program)
{
    const double unweighted = program->unweighted_seconds;
    return program->period * (unweighted > 0 ? MAX(program->timing.seconds / unweighted, 1) : 1);
}

static void share_out_time(const Pairing *pairing, const Sharing *sharing)
{
    const AddressMap *map = sharing->program->map;
    const double variance = variance_per_second(sharing->program);
    FOR_EACH_TIMED(timed, &sharing->program->timing)
    {
        const Stretch *stretch = address_map_stretch(map, timed->stretch);
        uint32_t copy = pairing->follows_copies ? stretch->copy : NOT_MAPPED;
        while (copy != NOT_MAPPED && !sharing->of_copy[copy])
            copy = address_map_copy(map, copy)->outer;
        PairedFunction *function = copy != NOT_MAPPED ? sharing->of_copy[copy]
                                   : stretch->routine != NOT_MAPPED
                                       ? sharing->of_routine[stretch->routine]
                                       : NULL;
        if (function) {
            function->sides[sharing->side].seconds += timed->seconds;
            function->sides[sharing->side].variance += timed->seconds * variance;
        }
    }
}

static void add_program(const Pairing *pairing, const SampledProgram *program, int side)
{
    const AddressMap *map = program->map;
    g_autofree PairedFunction **of_routine = g_new0(PairedFunction *, map->routines->len + 1);
    g_autofree PairedFunction **of_copy = g_new0(PairedFunction *, map->copies->len + 1);
    for (guint i = 0; i < map->routines->len; i++) {
        const TimedRoutine *timed = &program->timing.routines[i];
        g_autofree char *key = key_of(pairing, program, address_map_routine(map, i));
        if (!(of_routine[i] = g_hash_table_lookup(pairing->by_key, key)))
            continue;
        PairedSide *own = &of_routine[i]->sides[side];
        own->calls = count_add(own->calls, timed->calls);
        raise_presence(own, timed->ran ? PRESENCE_RAN : PRESENCE_NOT_RUN);
    }
    for (guint i = 0; i < map->copies->len; i++)
        of_copy[i] = function_of_copy(pairing, address_map_copy(map, i));
    const Sharing sharing = {program, side, of_routine, of_copy};
    note_copies(&sharing);
    share_out_time(pairing, &sharing);
}

static bool knows_inlining(const SampledProfile *profile)
{
    FOR_EACH (const SampledProgram, program, profile->programs) {
        bool has_entries = false;
        for (guint i = 0; !has_entries && i < program->map->routines->len; i++)
            has_entries = address_map_routine(program->map, i)->debug_name != NULL;
        if (!has_entries)
            return false;
    }
    return true;
}

GPtrArray *time_pairs(const SampledProfile *const profiles[2])
{
    g_autoptr(GHashTable) shared_symbols = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GHashTable) by_key = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(GHashTable) by_debug_key =
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    const bool knows[] = {knows_inlining(profiles[0]), knows_inlining(profiles[1])};
    Pairing pairing = {g_ptr_array_new_with_free_func(g_free), shared_symbols, by_key, by_debug_key,
                       knows[0] && knows[1]};
    for (int side = 0; side < 2; side++)
        FOR_EACH (const SampledProgram, program, profiles[side]->programs)
            note_shared_symbols(&pairing, program->map);
    for (int side = 0; side < 2; side++)
        FOR_EACH (const SampledProgram, program, profiles[side]->programs)
            add_functions(&pairing, program);
    for (int side = 0; side < 2; side++) {
        FOR_EACH (const SampledProgram, program, profiles[side]->programs)
            add_program(&pairing, program, side);
        FOR_EACH (PairedFunction, function, pairing.functions) {
            Presence *presence = &function->sides[side].presence;
            if (knows[side])
                *presence = MAX(*presence, PRESENCE_ABSENT);
            else if (*presence == PRESENCE_NOT_RUN)
                *presence = PRESENCE_UNKNOWN;
        }
    }
    return pairing.functions;
}
