// JSON strings must be UTF-8, but names and labels are any bytes.
#pragma once

#include "merge/base/base.h"

#include <jansson.h>

G_DEFINE_AUTOPTR_CLEANUP_FUNC(json_t, json_decref)

// For output: valid UTF-8 as it is, anything else as printable() has it. NULL gives null.
json_t *json_text(const char *text);
json_t *json_texts(const GPtrArray *texts);

// For requests, where the bytes must arrive unchanged. NULL gives null, and null gives NULL. The
// caller frees the second's result.
json_t *json_exact(const char *text);
char *json_exact_value(const json_t *exact);

static inline json_t *json_count(uint64_t count)
{
    return json_integer((json_int_t)MIN(count, COUNT_MAX));
}

// Members of an object; NULL, 0 or false if absent.
static inline const char *json_text_at(const json_t *object, const char *key)
{
    return json_string_value(json_object_get(object, key));
}

static inline char *json_exact_at(const json_t *object, const char *key)
{
    return json_exact_value(json_object_get(object, key));
}

static inline uint64_t json_count_at(const json_t *object, const char *key)
{
    return (uint64_t)MAX(0, json_integer_value(json_object_get(object, key)));
}

static inline bool json_flag_at(const json_t *object, const char *key)
{
    return json_is_true(json_object_get(object, key));
}
