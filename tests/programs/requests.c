/* A server that takes each line of its input as one request, and answers with its process id.
 * "N" works N times, "fork" leaves the rest to a child, and the other words call libc or LLVM's
 * runtime. With -DLIBRARY it is the library that does half of the work. With -DBY_HAND it needs
 * none, and its runtime sets no exit handler. */
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

void in_library(void);
int __llvm_profile_write_file(void);
int __llvm_profile_dump(void);
void __llvm_profile_reset_counters(void);
void __llvm_profile_set_filename(const char *pattern);

static volatile int sink;

#if defined LIBRARY || defined BY_HAND
void in_library(void)
{
    sink++;
}
#endif

#ifdef BY_HAND
int __llvm_profile_runtime;
void __llvm_profile_initialize_file(void);

__attribute__((constructor)) static void start_runtime(void)
{
    __llvm_profile_initialize_file();
}
#endif

#ifndef LIBRARY
__attribute__((noinline)) static void work(void)
{
    sink++;
}

static void (*volatile call)(void) = work;
static void *plugin;

__attribute__((noinline)) static void answer(const char *request)
{
    for (long left = strtol(request, NULL, 10); left > 0; left--) {
        call();
        in_library();
    }
    if (strcmp(request, "write") == 0)
        __llvm_profile_write_file();
    if (strcmp(request, "dump") == 0)
        __llvm_profile_dump();
    if (strcmp(request, "reset") == 0)
        __llvm_profile_reset_counters();
    if (strncmp(request, "name=", 5) == 0)
        __llvm_profile_set_filename(request + 5);
    if (strncmp(request, "file=", 5) == 0)
        fclose(fopen(request + 5, "w"));
    if (strncmp(request, "update=", 7) == 0)
        fclose(fopen(request + 7, "w+b"));
    if (strncmp(request, "load=", 5) == 0) {
        plugin = dlopen(request + 5, RTLD_NOW);
        ((void (*)(void))dlsym(plugin, "in_library"))();
    }
    if (strcmp(request, "unload") == 0)
        dlclose(plugin);
    if (strcmp(request, "_exit") == 0)
        _exit(0);
    if (strcmp(request, "fork") == 0 && fork() > 0)
        exit(wait(NULL) < 0);
}

int main(void)
{
    char request[4096] = "";
    do {
        answer(request);
        dprintf(STDOUT_FILENO, "%d\n", getpid());
    } while (scanf("%4095s", request) == 1);
    sink = 0; /* after the last request */
    return 0;
}
#endif
