#include "tools/preload/clang.h"

#include "tools/preload/clang_tables.h"
#include "tools/preload/gcc_objects.h"
#include "tools/preload/packet.h"
#include "tools/preload/symbol_table.h"
#include "tools/preload/symbols.h"

#include <malloc.h>

#define MAGIC 0x67636461U
#define TAG_FUNCTION 0x01000000U
#define TAG_ARCS 0x01a10000U
#define TAG_OBJECT_SUMMARY 0xa1000000U
#define TAG_PROGRAM_SUMMARY 0xa3000000U

typedef uint32_t Word __attribute__((aligned(1), may_alias));

typedef struct __attribute__((packed, may_alias)) {
    uint32_t tag, length, key, line_checksum, cfg_checksum;
    uint32_t arcs_tag, arcs_length; // The counters follow, as two words each.
} FunctionHead;

enum { HEADER_WORDS = 3, FUNCTION_WORDS = sizeof(FunctionHead) / sizeof(Word) };

// NULL if no whole function starts there.
static const FunctionHead *function_at(const Word *at, const Word *end)
{
    const FunctionHead *head = (const FunctionHead *)at;
    return end - at >= FUNCTION_WORDS && head->tag == TAG_FUNCTION && head->length == 3 &&
                   head->arcs_tag == TAG_ARCS && head->arcs_length % 2 == 0 &&
                   head->arcs_length <= (size_t)(end - at) - FUNCTION_WORDS
               ? head
               : NULL;
}

static const Word *after(const FunctionHead *head)
{
    return (const Word *)(head + 1) + head->arcs_length;
}

// The summary and two zero words end the file.
static bool read_summary(const Word *at, const Word *end, uint32_t version, uint32_t *runs)
{
    const bool of_program = version == CLANG_VERSION_408;
    const uint32_t length = of_program ? 3 : 2;
    if (end - at != (ptrdiff_t)length + 4 || at[1] != length ||
        at[0] != (of_program ? TAG_PROGRAM_SUMMARY : TAG_OBJECT_SUMMARY))
        return false;
    *runs = at[of_program ? 4 : 2];
    return true;
}

static void begin_description(const Aim *aim, const Word *header, uint32_t functions)
{
    packet_begin();
    packet_begin_object(aim);
    const uint32_t head[] = {true, header[1], header[2], 0, 1, functions};
    for (size_t i = 0; i < sizeof head / sizeof *head; i++)
        packet_add_number(head[i]);
}

static void describe_function(ClangFunction function, uint32_t counters)
{
    packet_add_number(function.key);
    packet_add_number(function.line_checksum);
    packet_add_number(function.cfg_checksum);
    packet_add_number(counters);
}

static void pack_table(const ClangTable *table, const Aim *aim, const Word *header)
{
    begin_description(aim, header, table->function_count);
    for (uint32_t i = 0; i < table->function_count; i++)
        describe_function(table->functions[i], table->arcs[i].count);
    packet_end_object(aim, 0);
    for (uint32_t i = 0; i < table->function_count; i++)
        packet_add_record(i, table->arcs[i].counters, table->arcs[i].count);
    packet_end_counters();
}

bool clang_pack_image(const uint8_t *image, size_t size, const Aim *aim, uint32_t *runs)
{
    const ClangTable *table = clang_restore_table();
    const Word *header = (const Word *)image;
    const Word *end = header + size / sizeof(Word);
    if (__BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__ || end - header < HEADER_WORDS ||
        header[0] != MAGIC || (header[1] != CLANG_VERSION_408 && header[1] != CLANG_VERSION_B11))
        return false;
    if (table && table->stamp == header[2] &&
        read_summary(header + HEADER_WORDS, end, header[1], runs)) {
        pack_table(table, aim, header);
        return true;
    }
    const FunctionHead *first = function_at(header + HEADER_WORDS, end);
    const Word *rest = NULL;
    uint32_t functions = 0;
    for (const FunctionHead *at = first; at; at = function_at(rest = after(at), end))
        functions++;
    if (!rest || !read_summary(rest, end, header[1], runs))
        return false;

    begin_description(aim, header, functions);
    for (const FunctionHead *at = first; at; at = function_at(after(at), end))
        describe_function((ClangFunction){at->key, at->line_checksum, at->cfg_checksum},
                          at->arcs_length / 2);
    packet_end_object(aim, 0);
    uint32_t record = 0;
    for (const FunctionHead *at = first; at; at = function_at(after(at), end))
        packet_add_record(record++, at + 1, at->arcs_length / 2);
    packet_end_counters();
    return true;
}

// Its buffer for each large file would come fresh from the kernel, at a fault for each page.
void clang_prepare_exit(void)
{
    enum { HEAP_BLOCK_MAX = 16 << 20 };
    if (libc_is_musl() || system_confined)
        return;
    LIBC(mallopt)(M_MMAP_THRESHOLD, HEAP_BLOCK_MAX);
    LIBC(mallopt)(M_TRIM_THRESHOLD, 2 * HEAP_BLOCK_MAX);
}

typedef void RuntimeCall(void);

// These two act on their own module only, whereas __gcov_dump may act on all.
static bool find_calls(Module *module)
{
    if (!module->has_looked_for_calls && !system_confined) {
        static const char *const names[] = {"llvm_writeout_files", "llvm_reset_counters"};
        symbol_table_find(module, names, module->calls, sizeof names / sizeof *names);
    }
    module->has_looked_for_calls = true;
    return module->calls[CALL_DUMP] && module->calls[CALL_RESET];
}

static const Capture *running;

const Capture *clang_running_capture(void)
{
    return turn_is_mine() ? running : NULL;
}

bool clang_capture(Module *module, Capture capture)
{
    if (!find_calls(module))
        return false;
    // Its graphs have no arcs for calls that never return, so each caller seems to have gone on.
    if (capture.ending == ENDING_IN_CALLS)
        capture.ending = ENDING_INTERRUPTED;
    running = &capture;
    ((RuntimeCall *)module->calls[CALL_DUMP])();
    running = NULL;
    ((RuntimeCall *)module->calls[CALL_RESET])();
    return true;
}

void clang_prepare_fork(void)
{
    FOR_EACH_MODULE (module)
        if (!module->is_unloading && !gcc_root(module))
            find_calls(module);
}

void clang_forget_parent(const Module *module)
{
    if (module->calls[CALL_DUMP] && module->calls[CALL_RESET])
        ((RuntimeCall *)module->calls[CALL_RESET])();
}
