// The modules that LLVM has instrumented, and the way of their counts to the engine. None of this
// calls a runtime, so a taker and a signal handler can do it too. All of it needs the turn.
#pragma once

#include "tools/preload/capture.h"
#include "tools/preload/llvm_image.h"
#include "tools/preload/names.h"

typedef enum {
    LLVM_GONE, // It has dumped for good.
    LLVM_IN_MEMORY,
    LLVM_IN_FILE, // With %c, it counts in a mapping of a file that is this process's own.
    LLVM_IN_OTHER_FILE,
} LlvmState;

typedef struct LlvmModule {
    struct LlvmModule *next;
    LlvmState state;
    bool is_located;                 // `image` has followed a dump.
    bool has_written_itself;         // The program has called its runtime.
    bool shares_file;                // with the child or the parent of a fork
    void (*handler)(void *argument); // NULL if its runtime has set none that can be called
    void *argument;
    const void *announcer; // the place in its runtime that starts each dump
    LlvmImage image;       // for LLVM_IN_MEMORY
    char path[PATH_MAX];   // of its file, or empty
} LlvmModule;

// NOLINTBEGIN(bugprone-macro-parentheses): the argument is declared
#define FOR_EACH_LLVM_MODULE(module) \
    for (LlvmModule *module = exposed.llvm_modules; module; module = module->next)
// NOLINTEND(bugprone-macro-parentheses)

#pragma GCC visibility push(hidden)

// NULL if there is no memory.
LlvmModule *llvm_add_module(Module memory);

// For when the library that holds this address is about to go.
void llvm_note_unloading(uintptr_t address);

void llvm_set_path(LlvmModule *module, const char *path);

// Whether the program, or whoever ran it, wants its file in a place outside DIR.
bool llvm_is_aimed_elsewhere(const char *path, const Aim *aim);

// Whether a dump to this path would need no file, as far as can be told without its module.
bool llvm_may_take_all(const char *path);

typedef enum {
    LLVM_TAKEN,
    LLVM_TAKEN_BUT_WANTED,  // The file was aimed elsewhere, and is to be written there too.
    LLVM_LEFT_IN_DIRECTORY, // The engine will find the file, and say so if it cannot merge it.
    LLVM_LEFT_OUTSIDE,
} LlvmOutcome;

// Leaves the counters as they are.
LlvmOutcome llvm_hand_over(const LlvmModule *module, const LlvmImage *image, Capture capture);

void llvm_clear_counts(const LlvmImage *image);

// These are like those of capture.h and clang.h.
bool llvm_capture_all(Capture capture);
void llvm_prepare_fork(void);
void llvm_forget_parent(void);

// For a taker, once it has copied `exposed`.
bool llvm_copy_modules(void);

// Whether some module's counts are of no use to a flush.
bool llvm_has_unreadable_module(void);

#pragma GCC visibility pop
