// How counts left their process. The setting `unfinished` chooses which of these a view shows.
#pragma once

// The values are stored.
typedef enum {
    ENDING_DUMPED,      // by the runtime's dump, or by a flush
    ENDING_IN_CALLS,    // The process never dumped, but every thread was inside a call.
    ENDING_INTERRUPTED, // A thread was between calls, so its function seems to have run to the end.
    ENDING_COUNT,
} Ending;
