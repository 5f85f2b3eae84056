// A slot of the spool of version 0.1.0, header and records, taken in by an engine.
#include "fs/run/released_spool.h"
#include "tests/fuzz/support.h"

// Starting again with an empty store now and then keeps memory and snapshots bounded.
enum { INPUTS_PER_STORE = 200 };

static void seed_with_dump(Span dump)
{
    static const char texts[] = "label\0command\0d/x.gcda";
    g_autoptr(GByteArray) stored = g_byte_array_new();
    const SpoolRecord sizes = fuzz_store_with_gap(dump, stored);
    g_autoptr(GByteArray) records = g_byte_array_new();
    for (int i = 0; i < 2; i++) {
        const SlotRecord record = {.position = records->len,
                                   .stored_size = stored->len,
                                   .image_size = sizes.image_size,
                                   .first_gap = sizes.first_gap,
                                   .label_size = sizeof "label",
                                   .command_size = sizeof "command",
                                   .path_size = sizeof "d/x.gcda"};
        wire_put_raw(records, &record, sizeof record);
        wire_put_raw(records, texts, sizeof texts);
        fuzz_pad(records);
        wire_put_raw(records, stored->data, stored->len);
        fuzz_pad(records);
    }
    const Slot slot = {.id = 1, .head = records->len, .begun = records->len};
    fuzz_seed(span_of(g_byte_array_prepend(records, (const uint8_t *)&slot, sizeof slot)));
}

void fuzz_start(void)
{
    fuzz_each_sample("gcc12/coverage/run-a.gcda", seed_with_dump);
}

static Engine *next_engine(void)
{
    static Engine *engine;
    static uint64_t inputs;
    if (inputs++ % INPUTS_PER_STORE == 0) {
        g_assert(!engine || engine_close(engine) == 0);
        empty_directory(fuzz_home()->store);
        g_assert(engine_open(fuzz_home(), &engine) == 0);
    }
    return engine;
}

// Whatever it holds, the store must open, and the spool be gone.
void fuzz_one(Span input)
{
    Engine *engine = next_engine();
    const int store = fuzz_home()->store;
    g_assert(mkdirat(store, "spool", 0700) == 0);
    auto_fd fd = openat(store, "spool/0", O_WRONLY | O_CREAT | O_EXCL, 0600);
    g_assert(write_all(fd, input, 0) == 0);
    engine_enter(engine);
    g_assert(engine_leave(engine, released_spool_take_in(engine)) == 0);
    g_assert(faccessat(store, "spool", F_OK, 0) < 0);
}
