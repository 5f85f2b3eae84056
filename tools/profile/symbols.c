#include "tools/profile/symbols.h"

#include <fnmatch.h>
#include <libiberty/demangle.h>
#include <libiberty/safe-ctype.h>

// The classes of characters that libiberty's Rust demangler asks about. Its own table is in a file
// without the linking exception, which this one keeps out of the program.
const unsigned short _sch_istable[256] = {
    ['0' ... '9'] = _sch_isdigit,
    ['A' ... 'Z'] = _sch_isupper,
    ['a' ... 'z'] = _sch_islower,
};

static bool has_ending(const char *source, const char *const *endings)
{
    const char *dot = strrchr(last_component(source), '.');
    for (; dot && *endings; endings++)
        if (g_ascii_strcasecmp(dot + 1, *endings) == 0)
            return true;
    return false;
}

// gfortran writes __module_MOD_name, name_ outside modules, and name.N inside another procedure.
static char *fortran_name(const char *symbol)
{
    const char *member = g_str_has_prefix(symbol, "__") ? strstr(symbol + 2, "_MOD_") : NULL;
    if (member)
        return g_strdup_printf("%.*s::%s", (int)(member - symbol - 2), symbol + 2,
                               member + strlen("_MOD_"));
    if (g_str_equal(symbol, "MAIN__"))
        return g_strdup("MAIN");
    const size_t length = strcspn(symbol, ".");
    if (g_str_has_prefix(symbol, "master.")) // It holds the code of a procedure that has entries.
        return g_strdup(symbol);
    return g_strndup(symbol, length - (length > 1 && !symbol[length] && symbol[length - 1] == '_'));
}

// GNAT writes package__name, with __N after an overloaded name and .N after a nested one.
static char *ada_name(const char *symbol)
{
    static const char *const respellings[][2] = {
        {"___elabb", "'Elab_Body"}, {"___elabs", "'Elab_Spec"}, {"__", "."},
        {"Oadd", "\"+\""},          {"Osubtract", "\"-\""},     {"Omultiply", "\"*\""},
        {"Odivide", "\"/\""},       {"Oexpon", "\"**\""},       {"Oconcat", "\"&\""},
        {"Oeq", "\"=\""},           {"One", "\"/=\""},          {"Olt", "\"<\""},
        {"Ole", "\"<=\""},          {"Ogt", "\">\""},           {"Oge", "\">=\""},
        {"Oand", "\"and\""},        {"Oor", "\"or\""},          {"Oxor", "\"xor\""},
        {"Onot", "\"not\""},        {"Omod", "\"mod\""},        {"Orem", "\"rem\""},
        {"Oabs", "\"abs\""},
    };
    symbol += g_str_has_prefix(symbol, "_ada_") ? strlen("_ada_") : 0;
    GString *name = g_string_new_len(symbol, (gssize)strcspn(symbol, "."));
    for (size_t i = 0; i < G_N_ELEMENTS(respellings); i++)
        g_string_replace(name, respellings[i][0], respellings[i][1], 0);
    const char *last = strrchr(name->str, '.');
    if (last && g_ascii_isdigit(last[1]))
        g_string_truncate(name, (size_t)(last - name->str));
    return g_string_free(name, FALSE);
}

// NULL for any other language. Only the file tells: C may have functions named a__b and c_.
static char *name_in_fortran_or_ada(const char *symbol, const char *source)
{
    static const char *const fortran[] = {"f",   "for", "ftn", "fpp", "f77", "f90",
                                          "f95", "f03", "f08", "f18", NULL};
    static const char *const ada[] = {"adb", "ads", "ada", NULL};
    if (has_ending(source, fortran))
        return fortran_name(symbol);
    return has_ending(source, ada) ? ada_name(symbol) : NULL;
}

// Rust's older symbols would pass for C++ names that end in a hash.
static char *demangle(const char *symbol, int options)
{
    char *name = rust_demangle(symbol, 0);
    return name ? name : cplus_demangle_v3(symbol, options);
}

char *symbol_demangle(const char *symbol, const char *source)
{
    char *name = demangle(symbol, DMGL_PARAMS | DMGL_ANSI | DMGL_RET_DROP);
    name = name ? name : name_in_fortran_or_ada(symbol, source);
    return name ? name : g_strdup(symbol);
}

static bool is_word_part(char character)
{
    return g_ascii_isalnum(character) || character == '_';
}

// Takes out what people leave out or spell in several ways.
static GString *simplify(const char *name)
{
    static const char *const respellings[][2] = {
        {"(anonymousnamespace)::", ""},
        {"[abi:cxx11]", ""},
        {"std::__cxx11::", "std::"},
        {"std::__1::", "std::"},
        {"basic_string<char,std::char_traits<char>,std::allocator<char>>", "string"},
        {"basic_string_view<char,std::char_traits<char>>", "string_view"},
        {"(void)", "()"},
    };
    GString *simple = g_string_new(NULL);
    for (const char *at = name; *at; at++) {
        if (g_str_has_prefix(at, "const") && (at == name || !is_word_part(at[-1])) &&
            !is_word_part(at[strlen("const")]) && strchr(at, ')'))
            at += strlen("const") - 1;
        else if (*at != ' ')
            g_string_append_c(simple, *at);
    }
    for (size_t i = 0; i < G_N_ELEMENTS(respellings); i++)
        g_string_replace(simple, respellings[i][0], respellings[i][1], 0);
    return simple;
}

// In `operator*`, `operator[]` and `f(char*)` these are no wildcards.
static bool is_literal(const GString *before, const char *at)
{
    if (*at == '[')
        return at[1] == ']';
    const char *last_open = strpbrk(before->str, "(<");
    return *at == '*' && (g_str_has_suffix(before->str, "operator") ||
                          (last_open && !strchr("(<,", at[-1]) && strpbrk(at, ")>")));
}

SymbolPattern symbol_pattern(const char *typed)
{
    g_autoptr(GString) simple = simplify(typed);
    GString *glob = g_string_new(NULL);
    for (const char *at = simple->str + (g_str_has_prefix(simple->str, "::") ? 2 : 0); *at; at++)
        g_string_append_printf(glob, "%s%c", is_literal(glob, at) ? "\\" : "", *at);
    return (SymbolPattern){g_strdup(typed), g_string_free(glob, FALSE)};
}

void symbol_pattern_clear(SymbolPattern *pattern)
{
    g_clear_pointer(&pattern->typed, g_free);
    g_clear_pointer(&pattern->glob, g_free);
}

static void drop_template_arguments(GString *name)
{
    size_t kept = 0;
    unsigned depth = 0;
    for (const char *at = name->str; *at; at++) {
        if (*at == '<' && !strchr("<=(", at[1])) // It is not in an operator's name.
            depth++;
        else if (depth)
            depth -= *at == '>';
        else
            name->str[kept++] = *at;
    }
    g_string_truncate(name, kept);
}

char *symbol_shared_name(const char *symbol)
{
    g_autofree char *demangled = demangle(symbol, DMGL_ANSI);
    if (!demangled)
        return g_strdup(symbol);
    GString *name = g_string_new(demangled);
    drop_template_arguments(name);
    // A lambda's name holds its parameters, and those of the function around it.
    size_t kept = 0;
    unsigned depth = 0;
    for (const char *at = name->str; *at; at++) {
        depth -= depth && *at == ')';
        if (!depth)
            name->str[kept++] = *at;
        depth += *at == '(' && !g_str_has_prefix(at, "(anonymous");
    }
    return g_string_free(g_string_truncate(name, kept), FALSE);
}

static bool matches_in_any_case(const SymbolPattern *pattern, const char *name)
{
    for (const char *at = name; *at; at++)
        if ((at == name || at[-1] == ':' || at[-1] == '.') &&
            fnmatch(pattern->glob, at, FNM_CASEFOLD) == 0)
            return true;
    return false;
}

// From the start or from any `::` outside brackets, so `string` finds no function that takes one.
static bool ending_matches(const SymbolPattern *pattern, const char *name)
{
    int depth = 0;
    const bool anchored = g_str_has_prefix(pattern->typed, "::");
    for (const char *at = name; *at; at++) {
        const bool starts = at == name || (!anchored && depth == 0 && at - name >= 2 &&
                                           at[-1] == ':' && at[-2] == ':');
        if (starts && fnmatch(pattern->glob, at, 0) == 0)
            return true;
        depth += (*at == '(' || *at == '<') - (*at == ')' || *at == '>');
    }
    return false;
}

bool symbol_matches(const SymbolPattern *pattern, const char *symbol, const char *source)
{
    g_autofree char *plain = name_in_fortran_or_ada(symbol, source);
    if (plain && matches_in_any_case(pattern, plain))
        return true;
    const bool with_parameters = strchr(pattern->glob, '(') != NULL;
    for (int parameters = 0; parameters <= with_parameters; parameters++) {
        g_autofree char *demangled =
            parameters ? symbol_demangle(symbol, source) : demangle(symbol, DMGL_ANSI);
        if (!demangled)
            return fnmatch(pattern->typed, symbol, 0) == 0 ||
                   (g_str_has_prefix(pattern->glob, symbol) &&
                    pattern->glob[strlen(symbol)] == '(');
        g_autoptr(GString) name = simplify(demangled);
        if (g_str_has_suffix(name->str, ")const") && !g_str_has_suffix(pattern->glob, "const"))
            g_string_truncate(name, name->len - strlen("const"));
        if (ending_matches(pattern, name->str))
            return true;
        drop_template_arguments(name);
        if (ending_matches(pattern, name->str))
            return true;
    }
    return g_str_has_prefix(pattern->typed, "_Z") && fnmatch(pattern->typed, symbol, 0) == 0;
}
