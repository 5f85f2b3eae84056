// All that it takes to read this process's counters. It lies in one piece, so that a taker can copy
// it out of a stopped process, and then run the same code on it.
#pragma once

#include "tools/preload/system.h"

enum { MODULES_MAX = 1024 };
enum { CALL_DUMP, CALL_RESET, CALL_COUNT };

// A program or library that has a compiler's runtime. All addresses are its process's.
typedef struct {
    uintptr_t start, end;
    uintptr_t data, data_end, bss_end;  // of the segment that holds its variables
    uintptr_t relocated, relocated_end; // what becomes read-only after loading
    uintptr_t destructors, destructor_count;
    uintptr_t base;
    const char *name;
    uintptr_t master, root;      // in GCC's runtime; 0 until they are found
    bool was_searched;           // for the master
    uintptr_t calls[CALL_COUNT]; // in clang's runtime, or 0
    bool has_looked_for_calls;
    bool is_unloading; // It may be unmapped at any moment.
    uint8_t *copy;     // in a taker: see memory.h
} Module;

typedef struct {
    uint64_t run; // It comes first, so that a taker can tell that it has found this process.
    uint32_t version;
    pid_t pid;
    _Atomic(const void *) turn;            // the thread that is dumping or reading counters
    _Atomic uint32_t interruptions;        // signal handlers that are running between two calls
    bool gcc_has_dumped, clang_has_dumped; // Its runtime has written a file, or tried to.
    int64_t started;
    char ***environment;
    const char *variable, *label, *command;
    struct LlvmModule *llvm_modules; // the first: see llvm_modules.h
    uint32_t module_count;
    Module modules[MODULES_MAX];
} Exposed;

#pragma GCC visibility push(hidden)

extern Exposed exposed;

// Fails in a signal handler that interrupted this thread's turn, and if another never ends.
bool turn_take(void);
void turn_give_back(void);

#pragma GCC visibility pop

static inline const void *this_thread(void)
{
    return &errno;
}

static inline bool turn_is_mine(void)
{
    return exposed.turn == this_thread();
}

// NOLINTBEGIN(bugprone-macro-parentheses): the argument is declared
#define FOR_EACH_MODULE(module)                                                             \
    for (Module *module = exposed.modules; module < exposed.modules + exposed.module_count; \
         module++)
// NOLINTEND(bugprone-macro-parentheses)

static inline bool module_holds(const Module *module, uintptr_t address)
{
    return address >= module->start && address < module->end;
}
