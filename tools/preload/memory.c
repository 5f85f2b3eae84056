#include "tools/preload/memory.h"

#include "tools/preload/symbols.h"

#include <sys/mman.h>

enum { PIECE = 4096 }; // No page is smaller, so a piece is either mapped or not.

static bool is_other;
static int other_fd;

void memory_use_other(int fd)
{
    is_other = true;
    other_fd = fd;
}

bool memory_is_own(void)
{
    return !is_other;
}

bool memory_read(uintptr_t address, void *bytes, size_t size)
{
    if (is_other)
        return system_read_at(other_fd, bytes, size, address) == (long)size;
    memcpy(bytes, (const void *)address, size);
    return true;
}

void memory_write(uintptr_t address, const void *bytes, size_t size)
{
    if (is_other)
        LIBC(pwrite64)(other_fd, bytes, size, (off64_t)address);
    else
        memcpy((void *)address, bytes, size);
}

void memory_clear(uintptr_t address, size_t size)
{
    static uint8_t zeros[PIECE] LARGE;
    for (size_t done = 0; done < size; done += PIECE)
        memory_write(address + done, zeros, size - done < PIECE ? size - done : PIECE);
}

static uintptr_t first_piece(const Module *module)
{
    return module->start / PIECE * PIECE;
}

static size_t piece_count(const Module *module)
{
    return (module->end - first_piece(module) + PIECE - 1) / PIECE;
}

enum { PIECE_UNREAD, PIECE_READ, PIECE_CHANGED };

// A byte for each piece follows the copy.
static uint8_t *piece_states(const Module *module)
{
    return module->copy + piece_count(module) * PIECE;
}

bool memory_prepare_copy(Module *module)
{
    void *copy = LIBC(mmap)(NULL, piece_count(module) * (PIECE + 1), PROT_READ | PROT_WRITE,
                            MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    module->copy = copy;
    return module->start < module->end && copy != MAP_FAILED;
}

const void *memory_fetch(const Module *module, uintptr_t address, size_t size)
{
    uint8_t *states = piece_states(module);
    const size_t offset = address - first_piece(module);
    for (size_t at = offset / PIECE * PIECE; at < offset + size; at += PIECE) {
        if (states[at / PIECE] != PIECE_UNREAD)
            continue;
        if (!memory_read(first_piece(module) + at, module->copy + at, PIECE))
            return NULL;
        states[at / PIECE] = PIECE_READ;
    }
    return module->copy + offset;
}

void memory_note_change(const Module *module, uintptr_t address, size_t size)
{
    const size_t offset = address - first_piece(module);
    for (size_t piece = offset / PIECE; piece * PIECE < offset + size; piece++)
        piece_states(module)[piece] = PIECE_CHANGED;
}

void memory_write_back(const Module *module)
{
    for (size_t piece = 0; module->copy && piece < piece_count(module); piece++)
        if (piece_states(module)[piece] == PIECE_CHANGED)
            memory_write(first_piece(module) + piece * PIECE, module->copy + piece * PIECE, PIECE);
}

// It takes a word at a time, and an aligned one never reaches into another page.
const char *memory_text(const Module *module, uintptr_t address, size_t *length)
{
    const uint64_t ones = UINT64_MAX / UINT8_MAX;
    for (uintptr_t at = address; at - address < PATH_MAX;) {
        const char *bytes = memory_at(module, at, 1);
        if (!bytes)
            return NULL;
        uint64_t word = 0;
        if (at % sizeof word == 0)
            __builtin_memcpy(&word, bytes, sizeof word);
        if (!((word - ones) & ~word & ones << 7)) {
            at += sizeof word;
        } else if (*bytes) {
            at++;
        } else {
            *length = at - address;
            return bytes - *length;
        }
    }
    return NULL;
}
