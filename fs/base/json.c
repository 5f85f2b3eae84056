#include "fs/base/json.h"

#include "fs/base/log.h"

json_t *json_text(const char *text)
{
    json_t *string = text ? json_string(text) : json_null();
    if (string)
        return string;
    g_autofree char *escaped = printable(text);
    return json_string(escaped);
}

json_t *json_exact(const char *text)
{
    g_autofree char *escaped = text ? g_uri_escape_string(text, "/", FALSE) : NULL;
    return json_text(escaped);
}

char *json_exact_value(const json_t *exact)
{
    return g_uri_unescape_string(json_string_value(exact), NULL);
}

json_t *json_texts(const GPtrArray *texts)
{
    json_t *list = json_array();
    FOR_EACH (const char, text, texts)
        json_array_append_new(list, json_text(text));
    return list;
}
