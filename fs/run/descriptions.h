// The objects that the library has described, so that later processes need only name them by a key.
// They are kept in the spool's file too, for an engine that takes over.
#pragma once

#include "fs/run/spool.h"
#include "merge/counts/counts.h"

typedef struct {
    uint64_t key; // It comes first, as the table's key.
    char *place;
    Counts zeros;
    uint32_t sum; // for gathering.c: where it last added up this object's dumps
} Description;

typedef struct Descriptions Descriptions;

// Starts with those that the spool holds. The spool must outlive the result.
Descriptions *descriptions_new(Spool *spool);
void descriptions_free(Descriptions *descriptions);

// Gives the one with this key. If that is new, it is read from `text`. NULL if that is malformed.
Description *descriptions_find(Descriptions *descriptions, uint64_t key, Span text);

// Describes the module of a raw image that was aimed at `path`.
void descriptions_add_module(Descriptions *descriptions, uint64_t key, const char *path,
                             Span image);

// A list of Description, as of one program. The first gives NULL for a key that is not known.
const GPtrArray *descriptions_find_list(const Descriptions *descriptions, uint64_t key);
void descriptions_add_list(Descriptions *descriptions, uint64_t key, GPtrArray *list); // takes it

// Saves the new ones, and then tells the library that it need not send them again.
void descriptions_publish(Descriptions *descriptions);
