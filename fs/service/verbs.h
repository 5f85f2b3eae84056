// The requests that every engine answers.
#pragma once

#include "fs/control/request.h"

// What a request means for a DIR that is not mounted.
typedef enum {
    VERB_READS,         // a copy of the store will do
    VERB_ADDS_TO_STORE, // DIR's files stay as they are
    VERB_EDITS,         // DIR's files are written afterwards
    VERB_SYNCS,         // it reads and writes DIR's files itself
} VerbEffect;

// The context of its requests is the Service.
typedef struct {
    const char *name;
    RequestHandler *handle;
    VerbEffect effect;
} Verb;

// A daemon's `own` verbs, if any, end with {0} and come before the common ones. For a name that is
// NULL or unknown, it gives a verb that says so.
const Verb *verb_named(const Verb *own, const char *name);
