// For the files of intake.h alone: the steps by which counts find their object and their build.
#pragma once

#include "fs/engine/intake.h"
#include "fs/engine/notes/notes_search.h"

// Counts on their way into an object.
typedef struct {
    Engine *engine;
    const Writer *writer;
    const char *path;
    const Counts *counts;
    const IntakeGate *gate; // may be NULL
    NotesSearch *search;    // NULL until there has been one
    bool has_waited;
    IntakeTarget *target; // If it is not NULL, it gets where the counts went.
    GBytes *symbols;      // for a new build, or NULL
} Arrival;

void arrival_clear(Arrival *arrival);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Arrival, arrival_clear)

typedef struct {
    guint index; // past the last for a new build
    bool with_notes;
    bool needs_search; // only notes on disk can tell
} BuildMatch;

bool build_may_take(const Build *build, const Counts *counts);

// Without a search it changes nothing.
BuildMatch arrival_find_build(const Arrival *arrival, Node *node);

int arrival_prepare_to_wait(Arrival *arrival);

Node *arrival_object(const Arrival *arrival);

// Whether the program may be from a compilation that only newer notes would show.
bool arrival_may_be_newer_than_notes(const Arrival *arrival, const Node *node);

// Gives the object, or NULL if there is none yet. Waits, if its notes may be out of date.
int arrival_find_with_current_notes(Arrival *arrival, Node **node);

int arrival_reserve_room(const Arrival *arrival);

// Waits.
int arrival_search_for_notes(Arrival *arrival);

int arrival_merge(const Arrival *arrival, Node *node, BuildMatch match, Change change);

int arrival_reject(const Arrival *arrival, const char *cause);

int arrival_check_name(const Arrival *arrival);

int arrival_find_or_make_object(const Arrival *arrival, Node **node);

bool intake_has_room_for_label(const Engine *engine, const char *label);

// Room for the counts is reserved. Waits, before it changes them.
int arrival_add(Arrival *arrival, Change change);

int intake_reject_unparsed(Engine *engine, const Writer *writer, const char *path, Span image,
                           ParseError error);

int intake_reject_label(Engine *engine, const Writer *writer, const char *path, Span image);
