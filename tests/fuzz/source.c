// Two versions of a source, with a NUL between them: each difference is found, at some reach.
#include "tests/fuzz/support.h"
#include "tools/affected/statements.h"
#include "tools/patch/text_lines.h"

#define SOURCE(statement)                                                                        \
    "#define A(x) /* c */ \\\n x\nnamespace n { struct S : B<1> { S() : a{1}, b(2) {}\n"         \
    "bool operator==(int) const { return R\"x(})x\"[1'0]; } };\nstatic auto f(int x) -> int {\n" \
    "switch (x) { case 1: do { " statement " } while (0); default: ; }\n"                        \
    "try { EACH(x) { if (x) goto l; else for (;;) break; } } catch (...) {} l: return x; } }\n"

void fuzz_start(void)
{
    static const char seed[] = SOURCE("x++;") "\0" SOURCE("int y;\nx--; // d\n");
    fuzz_seed((Span){(const uint8_t *)seed, sizeof seed - 1});
}

static void check_function(const ChangedDefinition *changed, SourceKind kind)
{
    const Definition *compiled = &changed->compiled;
    const uint32_t first = compiled->head->line;
    const uint32_t count = definition_statements(compiled).end->line - first + 1;
    g_autofree bool *has_code = g_new(bool, count);
    g_autofree bool *picked = g_new0(bool, count);
    g_autofree bool *may_call = g_new0(bool, count);
    for (uint32_t i = 0; i < count; i++)
        has_code[i] = (first + i) % 3;
    FunctionLines lines = {first, count, has_code, picked, may_call};
    statements_find_calls(compiled, kind, &lines);
    g_assert(!statements_pick_lines(changed, kind, &lines) || memchr(picked, true, count) ||
             tokens_equal(definition_statements(compiled), definition_statements(&changed->other)));
}

void fuzz_one(Span input)
{
    const uint8_t *middle = input.size ? memchr(input.data, 0, input.size) : NULL;
    if (!middle)
        return;
    const size_t size = (size_t)(middle - input.data);
    g_autoptr(GArray) before = tokens_read((Span){input.data, size});
    g_autoptr(GArray) after = tokens_read(span_from(input, size + 1));
    static SourceTree *tree;
    tree = tree ? tree : source_tree_scan(fuzz_home()->path);
    source_tree_mark_traits(tree, "x.c", before);
    if (tokens_pair_brackets(before) || tokens_pair_brackets(after))
        return;
    const SourceKind kind = size % 2 ? C_SOURCE : CXX_SOURCE;
    g_autoptr(GArray) changed = g_array_new(FALSE, FALSE, sizeof(ChangedDefinition));
    Reach reach = {0};
    definitions_compare(tokens_all(before), tokens_all(after), kind, changed, &reach);
    g_assert(reach.kind || changed->len || kind == C_SOURCE ||
             tokens_look_alike(tokens_all(before), tokens_all(after)));
    for (guint i = 0; i < changed->len; i++)
        check_function(&g_array_index(changed, ChangedDefinition, i), kind);
}
