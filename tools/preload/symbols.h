// Finds the functions that hooks pass on to. dlsym will not do: an older libc lacks it, it clears
// dlerror(), and it is not safe in a signal handler or after vfork. Nor may it be called for every
// hook at the start, which would slow each process down.
#pragma once

#include <stdbool.h>

// Declares `hook_NAME`, exported as NAME whatever libc's headers rename that to.
#define HOOK(Result, name, parameters)                                                   \
    __attribute__((visibility("default"))) Result hook_##name parameters __asm__(#name); \
    Result hook_##name parameters

#define REMEMBERED(Type, lookup)        \
    __extension__({                     \
        static void *remembered;        \
        if (!remembered)                \
            remembered = (lookup);      \
        (__typeof__(Type) *)remembered; \
    })

// What a hook's caller would have called without this library.
#define NEXT(name) REMEMBERED(hook_##name, symbol_next(#name))

// Calls that, with arguments that are in parentheses already.
#define PASS_ON(name, arguments) NEXT(name) arguments // NOLINT(bugprone-macro-parentheses)

// libc's own function, whatever has replaced it.
#define LIBC(name) REMEMBERED(name, symbol_in_libc(#name))

#pragma GCC visibility push(hidden)

bool libc_is_musl(void);

// A function that this libc lacks fails with ENOSYS.
void *symbol_next(const char *name);

// NULL if this libc lacks it.
void *symbol_in_libc(const char *name);

// NULL unless the program itself exports it.
void *symbol_in_program(const char *name);

// This library's hook, whether or not it is the one that programs get.
void *symbol_own(const char *name);

// As the loader was given it.
const char *symbols_own_path(void);

#pragma GCC visibility pop
