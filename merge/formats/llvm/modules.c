// What modules and their files are called, and what their layouts tell.
#include "merge/formats/llvm/names.h"

#define MODULE_PREFIX "module-"

enum { MODULE_DIGITS = 16 };

// The second ending is that of CPython's build.
bool name_is_of_modules(const char *name)
{
    return g_str_has_suffix(name, llvm_format.ending) || g_str_has_suffix(name, ".profclangr");
}

bool name_is_of_index(const char *name)
{
    return g_str_has_suffix(name, ".profdata");
}

bool name_is_module_object(const char *name)
{
    const char *own = last_component(name);
    if (!g_str_has_prefix(own, MODULE_PREFIX))
        return false;
    const char *digits = own + strlen(MODULE_PREFIX);
    return strspn(digits, "0123456789abcdef") == MODULE_DIGITS &&
           g_str_equal(digits + MODULE_DIGITS, llvm_format.ending);
}

static const char *expression_for(char specifier)
{
    switch (specifier) {
    case 'p':
        return "[0-9]+";
    case 'm':
        return "[0-9]+_[0-9]+";
    case 'b':
        return "[0-9a-f]*";
    case 'h':
        return ".+";
    default:
        return "";
    }
}

bool name_fits_dump_pattern(const char *name, const char *pattern)
{
    g_autoptr(GString) expression = g_string_new("^");
    for (const char *at = last_component(pattern); *at; at++) {
        if (*at != '%') {
            g_string_append_printf(expression, "\\x%02x", (uint8_t)*at);
            continue;
        }
        at += strspn(at + 1, "0123456789");
        if (at[1])
            g_string_append(expression, expression_for(*++at));
    }
    g_string_append(expression, "\\z");
    return g_regex_match_simple(expression->str, name, G_REGEX_RAW, 0);
}

ModuleName module_name(const Layout *layout, uint32_t stamp)
{
    ModuleName name;
    g_snprintf(name.text, sizeof name.text, MODULE_PREFIX "%08x%08x%s", layout->checksum, stamp,
               llvm_format.ending);
    return name;
}

GStrv module_function_names(const Layout *layout)
{
    g_auto(NameTable) table = {0};
    if (!name_table_of_functions(&table, layout))
        return NULL;
    GStrv names = g_new0(char *, layout->function_count + 1);
    for (uint32_t f = 0; f < layout->function_count; f++) {
        const Span name = name_table_find(&table, layout->functions[f].key);
        names[f] = g_strndup((const char *)name.data, name.size);
    }
    return names;
}

// The file ends at a semicolon or, up to clang 17 and in the front end, at a colon. The methods of
// Objective-C have colons too, after a bracket.
const char *module_function_symbol(const char *name)
{
    const char *symbol = name;
    for (const char *at = name; *at && *at != '['; at++)
        if (*at == ';' || *at == ':')
            symbol = at + 1;
    return symbol;
}

bool module_counts_calls(const Layout *layout)
{
    return !(layout->version & FLAG_IR) || layout->version & (FLAG_ENTRY_FIRST | FLAG_ENTRY_ONLY);
}

bool module_bitmaps_go_by_outcomes(const Layout *layout)
{
    return (layout->version & VERSION_NUMBER) == (layout->version & VERSION_INDEXED ? 11 : 9);
}

bool module_came_from_index(const Layout *layout)
{
    return layout->version & VERSION_INDEXED;
}

// The context-sensitive stage adds to the first.
bool modules_are_of_one_kind(const Layout *a, const Layout *b)
{
    return ((a->version ^ b->version) & ALL_FLAGS & ~(uint32_t)FLAG_CONTEXT) == 0;
}

Module *module_new(const Layout *layout, uint32_t stamp, int64_t time)
{
    Layout *copy = layout_copy(layout);
    const Module module = {copy, tally_new(copy), stamp, time};
    return g_memdup2(&module, sizeof module);
}

void module_free(void *module)
{
    tally_free(((Module *)module)->tally);
    layout_free(((Module *)module)->layout);
    g_free(module);
}

void module_add_counts(Module *module, const Counts *counts, int64_t time)
{
    if (layout_matches(module->layout, &counts->layout))
        tally_add_counts(module->tally, counts);
    module->time = MAX(module->time, time);
}

void module_add(Module *module, const Module *other)
{
    if (layout_matches(module->layout, other->layout))
        tally_add(module->tally, other->tally, 1);
    module->time = MAX(module->time, other->time);
}
