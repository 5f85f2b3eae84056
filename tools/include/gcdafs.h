/* A label per test case, or per any other stretch of one process. For C89 and C++98 or later. It
 * needs no link flag, and does nothing unless the program runs under `gcdafs run`. */
#ifndef GCDAFS_H
#define GCDAFS_H

#ifdef __has_attribute
#if __has_attribute(__no_profile_instrument_function__)
/* Keeps a function out of the user's coverage. Inlined, it would be counted with its caller. */
#define GCDAFS_UNCOUNTED __attribute__((__no_profile_instrument_function__, __noinline__))
#endif
#if __has_attribute(__noplt__)
#define GCDAFS_BY_ADDRESS __attribute__((__noplt__))
#endif
#endif
#ifndef GCDAFS_UNCOUNTED
#define GCDAFS_UNCOUNTED
#endif
#ifndef GCDAFS_BY_ADDRESS
#define GCDAFS_BY_ADDRESS
#endif

#if defined __GNUC__ && defined __linux__

/* Each is null unless something else in the process defines it. */
static void gcdafs_in_library(const char *) GCDAFS_BY_ADDRESS
    __attribute__((__weakref__("gcdafs_take_counts")));
#ifndef __PIC__
static void *gcdafs_dlsym(void *, const char *) __attribute__((__weakref__("dlsym")));
static char *gcdafs_dlerror(void) __attribute__((__weakref__("dlerror")));
#endif

/* Hands over what the process has counted since the last flush under `label`, and counts on from
 * zero. NULL and "" mean the process's own label. Returns 1, or 0 if gcdafs is not there. */
GCDAFS_UNCOUNTED __attribute__((__unused__)) static int gcdafs_flush(const char *label)
{
    void (*take_counts)(const char *) = gcdafs_in_library;
#ifndef __PIC__
    /* In such code the linker may have settled on null, and not left it to the loader. */
    if (!take_counts && gcdafs_dlsym && gcdafs_dlerror) {
        static void *whole_process; /* RTLD_DEFAULT */
        void *const found = gcdafs_dlsym(whole_process, "gcdafs_take_counts");
        if (!found)
            gcdafs_dlerror(); /* The program is not to find this error. */
        __builtin_memcpy(&take_counts, &found, sizeof take_counts);
    }
#endif
    if (!take_counts)
        return 0;
    take_counts(label);
    return 1;
}

#else

#define gcdafs_flush(label) ((void)(label), 0)

#endif
#undef GCDAFS_BY_ADDRESS
#endif
