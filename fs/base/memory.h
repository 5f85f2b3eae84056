// The memory budget of this process. GLib aborts when an allocation fails, so whatever can grow
// with the input asks here first.
//
// The cap is the least of the machine's memory, the cgroup's limit, and `ulimit -v`, `-d` and `-m`.
// New data may fill half of it, which leaves room to save, read and reset what was accepted.
#pragma once

#include "merge/base/base.h"

// Both give -ENOMEM, quietly, unless `size` more bytes fit. They reserve nothing.
int memory_for_new_data(size_t size);
int memory_for_reading(size_t size);

uint64_t memory_cap(void);

// Makes the whole process give freed memory back soon. Call it before any thread starts.
void memory_tune_for_daemon(void);
