// Tells beforehand what a seccomp filter would do to a system call, since trying may be fatal.
#pragma once

#include <linux/filter.h>
#include <stdbool.h>
#include <stdint.h>

typedef struct {
    int number;
    uint64_t arguments[6];
} Call;

#pragma GCC visibility push(hidden)

// False also if the filter has an instruction that libseccomp and its like never use.
bool filter_allows(const struct sock_fprog *filter, const Call *call);

#pragma GCC visibility pop
