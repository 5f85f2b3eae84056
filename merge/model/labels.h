// The labels of a profile, numbered so that tallies need not repeat them. A new label takes the
// lowest number that is free.
#pragma once

#include "merge/base/base.h"

typedef uint32_t LabelId;

#define DEFAULT_LABEL ((LabelId)0) // "default"
#define NO_LABEL ((LabelId)UINT32_MAX)
#define LABELS_MAX 1000000U
#define LABEL_SIZE_MAX 4096U

typedef struct Labels Labels;

Labels *labels_new(void);
void labels_free(Labels *labels);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Labels, labels_free)

// NULL and "" are the default label. Both give NO_LABEL: the first for an unknown label, the second
// past a limit.
LabelId labels_find(const Labels *labels, const char *name);
LabelId labels_intern(Labels *labels, const char *name);

// For loading: gives the next number to this name, or leaves it free if that is NULL. False if the
// name is taken or past a limit.
bool labels_append(Labels *labels, const char *name);

// Nothing may use the number any more. The default label stays.
void labels_remove(Labels *labels, LabelId id);

// The first is one more than the highest number, and the second leaves out those that are free.
uint32_t labels_count(const Labels *labels);
uint32_t labels_taken(const Labels *labels);

// Tells apart the labels that have had one number. It is 0 for a number that is free.
uint64_t labels_serial(const Labels *labels, LabelId id);

// "" for a number that is free.
const char *labels_name(const Labels *labels, LabelId id);

// What is known of a label's use, for whoever frees labels. A new one is LABEL_UNSEEN.
typedef enum {
    LABEL_UNSEEN,
    LABEL_SEEN,    // It has got counts since the last look.
    LABEL_AWAITED, // It was made ahead of its first counts.
} LabelMark;

LabelMark labels_mark(const Labels *labels, LabelId id);
void labels_set_mark(Labels *labels, LabelId id, LabelMark mark);

// The label as one path component: `/`, `%`, control bytes and a leading dot become %XX, and a name
// too long for a directory is cut and ends in a hash.
const char *labels_directory(const Labels *labels, LabelId id);
LabelId labels_find_directory(const Labels *labels, const char *directory);
