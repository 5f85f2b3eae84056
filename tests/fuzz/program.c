// Programs, for the names of their functions and for what lies at their addresses; and what a build
// keeps of either.
#include "fs/base/sampled_program.h"
#include "merge/coverage/function_names.h"
#include "merge/coverage/timing.h"
#include "tests/fuzz/support.h"

static Counts samples;
static Layout counted;

static void keep_samples(Span content)
{
    g_assert(
        !format_parse(&samples, (Span){g_memdup2(content.data, content.size), content.size}).kind);
}

static void seed_program(Span content)
{
    g_autofree char *copy = g_memdup2(content.data, content.size);
    g_autoptr(Elf) elf = elf_memory(copy, content.size);
    g_assert(sampled_program_fits(elf, &samples.layout));
    g_autoptr(AddressMap) map = sampled_program_map(elf, &samples.layout);
    g_assert(map->copies->len);
    g_autoptr(GBytes) encoded = address_map_encode(map);
    fuzz_seed(span_of_bytes(encoded));
    fuzz_seed(content);
}

void fuzz_start(void)
{
    static Function functions[] = {{.key = 1}, {.placeholder = 1}, {.key = 2}};
    counted = (Layout){.function_count = G_N_ELEMENTS(functions), .functions = functions};
    elf_version(EV_CURRENT);
    fuzz_each_sample("sampled/gmon.out", keep_samples);
    fuzz_each_sample("sampled/*.elf", seed_program);
}

// No time may be lost or made up, whatever the map.
static void try_map(const AddressMap *map)
{
    g_autoptr(Tally) tally = tally_new(&samples.layout);
    tally_add_counts(tally, &samples);
    g_auto(Timing) timing = timing_of(map, tally);
    double seconds = 0;
    FOR_EACH_TIMED(timed, &timing)
    seconds += timed->seconds;
    g_assert(G_APPROX_VALUE(seconds, tally_seconds(tally), 1e-6));
    g_autoptr(GBytes) encoded = address_map_encode(map);
    g_autoptr(AddressMap) decoded = address_map_decode(span_of_bytes(encoded));
    g_assert(decoded);
    g_autoptr(GBytes) again = address_map_encode(decoded);
    g_assert(g_bytes_equal(encoded, again));
}

void fuzz_one(Span input)
{
    g_auto(FunctionNames) names = function_names_new(&counted);
    function_names_decode(&names, input);
    g_autoptr(AddressMap) kept = address_map_decode(input);
    if (kept)
        try_map(kept);

    g_autofree char *copy = g_memdup2(input.data, input.size);
    g_autoptr(Elf) elf = elf_memory(copy, input.size);
    GElf_Ehdr header;
    if (!elf || !gelf_getehdr(elf, &header))
        return;
    ProgramNames *program = program_names_read(elf);
    function_names_take(&names, program);
    g_bytes_unref(function_names_encode(&names));
    program_names_free(program);
    g_assert(sampled_program_stamp(elf) != 0);
    g_autoptr(AddressMap) map = sampled_program_map(elf, &samples.layout);
    try_map(map);
}
