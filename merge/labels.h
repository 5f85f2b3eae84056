// The labels of a profile, numbered in order of arrival so that tallies need not repeat them.
#pragma once

#include "merge/base.h"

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

uint32_t labels_count(const Labels *labels);
const char *labels_name(const Labels *labels, LabelId id);

// The label as one path component: `/`, `%`, control bytes and a leading dot become %XX, and a name
// too long for a directory is cut and ends in a hash.
const char *labels_directory(const Labels *labels, LabelId id);
LabelId labels_find_directory(const Labels *labels, const char *directory);
