#include "tools/affected/source_tree.h"

#include "fs/base/system.h"
#include "tools/cli/parallel.h"
#include "tools/patch/text_lines.h"

#include <dirent.h>

typedef struct {
    char *path;
    GPtrArray *included; // the last component of each name
    GPtrArray *macros;   // of Macro
} TreeFile;

typedef struct {
    const char *path;
    const char *definition; // from the name on; it lies behind the name
    char name[];
} Macro;

struct SourceTree {
    GPtrArray *files;
    GHashTable *includers; // a file's last component -> array of paths
    GHashTable *macros;    // a name -> array of Macro
};

SourceKind source_kind(const char *path)
{
    const char *dot = strrchr(last_component(path), '.');
    const Token ending = {span_of_text(dot ? dot + 1 : "")};
    return token_is(&ending, "c")                                        ? C_SOURCE
           : token_is(&ending, "cc cpp cxx c++ C cu")                    ? CXX_SOURCE
           : token_is(&ending, "h hh hpp hxx h++ H inl ipp tcc tpp cuh") ? C_HEADER
                                                                         : NOT_C;
}

static bool may_have_directives(const char *name)
{
    const char *dot = strrchr(name, '.');
    return source_kind(name) != NOT_C ||
           (dot && token_is(&(Token){span_of_text(dot + 1)}, "inc def m mm y yy l ll"));
}

static void file_free(void *data)
{
    TreeFile *file = data;
    g_ptr_array_unref(file->included);
    g_ptr_array_unref(file->macros);
    g_free(file->path);
    g_free(file);
}

static void list_files(const char *directory, GPtrArray *files)
{
    auto_fd fd = open(directory, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    g_autoptr(GPtrArray) entries = NULL;
    if (fd < 0 || list_directory_filtered(fd, may_have_directives, &entries) < 0)
        return;
    close_fd(&fd);
    FOR_EACH (const DirectoryEntry, entry, entries) {
        g_autofree char *path = g_build_filename(directory, entry->name, NULL);
        if (entry->type == DT_DIR && entry->name[0] != '.') {
            list_files(path, files);
        } else if ((entry->type == DT_REG ||
                    (entry->type == DT_LNK && g_file_test(path, G_FILE_TEST_IS_REGULAR))) &&
                   may_have_directives(entry->name)) {
            const TreeFile file = {g_steal_pointer(&path), g_ptr_array_new_with_free_func(g_free),
                                   g_ptr_array_new_with_free_func(g_free)};
            g_ptr_array_add(files, g_memdup2(&file, sizeof file));
        }
    }
}

static const char *skip_blanks(const char *at)
{
    return at + strspn(at, " \t");
}

static void add_included(TreeFile *file, const char *at)
{
    g_autofree char *name =
        *at == '"' || *at == '<' ? g_strndup(at + 1, strcspn(at + 1, "\">\n")) : NULL;
    if (name)
        g_ptr_array_add(file->included, g_strdup(last_component(name)));
}

static void add_macro(TreeFile *file, const char *name)
{
    const size_t length = strcspn(name, " \t(\r\n\\/");
    const char *end = strchrnul(name, '\n');
    while (*end && (end[-1] == '\\' || (end[-1] == '\r' && end[-2] == '\\')))
        end = strchrnul(end + 1, '\n');
    const char *body = skip_blanks(name + length);
    add_included(file, body); // It may be for an #include.
    // Most macros are bare numbers, which do nothing.
    if (g_ascii_isdigit(*body) && *skip_blanks(body + strcspn(body, " \t\n")) == '\n')
        return;
    const size_t size = (size_t)(end - name);
    Macro *macro = g_malloc0(sizeof(Macro) + length + size + 2);
    macro->path = file->path;
    macro->definition = memcpy(macro->name + length + 1, name, size);
    memcpy(macro->name, name, length);
    g_ptr_array_add(file->macros, macro);
}

// It heeds neither comments nor conditions, so it finds too much rather than too little.
static void scan_file(uint32_t index, uint32_t worker, void *files)
{
    (void)worker;
    TreeFile *file = ((GPtrArray *)files)->pdata[index];
    g_autoptr(GBytes) bytes = NULL;
    if (read_file_at(AT_FDCWD, file->path, SOURCE_SIZE_MAX, &bytes) < 0 || !g_bytes_get_size(bytes))
        return;
    for (const char *at = g_bytes_get_data(bytes, NULL); (at = strchr(at, '#'));) {
        at = skip_blanks(at + 1);
        const char *operand = skip_blanks(at + strspn(at, "abcdefghijklmnopqrstuvwxyz_"));
        if (g_str_has_prefix(at, "include") || g_str_has_prefix(at, "import"))
            add_included(file, operand);
        else if (g_str_has_prefix(at, "define"))
            add_macro(file, operand);
    }
}

static GHashTable *lists_new(void)
{
    return g_hash_table_new_full(g_str_hash, g_str_equal, NULL, (GDestroyNotify)g_ptr_array_unref);
}

static void lists_add(GHashTable *lists, char *key, void *item)
{
    GPtrArray *list = g_hash_table_lookup(lists, key);
    if (!list)
        g_hash_table_insert(lists, key, list = g_ptr_array_new());
    g_ptr_array_add(list, item);
}

SourceTree *source_tree_scan(const char *root)
{
    const SourceTree tree = {g_ptr_array_new_with_free_func(file_free), lists_new(), lists_new()};
    list_files(root, tree.files);
    parallel_each("reading sources", tree.files->len, scan_file, tree.files);
    FOR_EACH (const TreeFile, file, tree.files) {
        FOR_EACH (char, name, file->included)
            lists_add(tree.includers, name, file->path);
        FOR_EACH (Macro, macro, file->macros)
            lists_add(tree.macros, macro->name, macro);
    }
    return g_memdup2(&tree, sizeof tree);
}

void source_tree_free(SourceTree *tree)
{
    g_hash_table_unref(tree->macros);
    g_hash_table_unref(tree->includers);
    g_ptr_array_unref(tree->files);
    g_free(tree);
}

GPtrArray *source_tree_includers(const SourceTree *tree, const char *path)
{
    GPtrArray *found = g_ptr_array_new();
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
    for (guint next = 0; path; path = next < found->len ? found->pdata[next++] : NULL) {
        const GPtrArray *direct = g_hash_table_lookup(tree->includers, last_component(path));
        for (guint i = 0; direct && i < direct->len; i++)
            if (g_hash_table_add(seen, direct->pdata[i]))
                g_ptr_array_add(found, direct->pdata[i]);
    }
    return found;
}

static unsigned traits_of_keyword(const Token *word)
{
    if (token_is(word, "__LINE__ __builtin_LINE source_location"))
        return TRAIT_LINE_NUMBER;
    const bool reaches_far =
        (token_is(word, "constexpr consteval") && !token_is(word - 1, "if")) ||
        token_is(word, "__COUNTER__ asm __asm __asm__") ||
        token_is_attribute(
            word, "section __section__ constructor __constructor__ destructor __destructor__") ||
        // A library's macro for constexpr may be defined outside the tree.
        memmem(word->text.data, word->text.size, "CONSTEXPR", strlen("CONSTEXPR"));
    return reaches_far ? TRAIT_FAR_REACH : 0;
}

static unsigned traits_of_shape(GArray *definition)
{
    const Tokens all = tokens_all(definition);
    if (tokens_pair_brackets(definition) ||
        (tokens_find(all, "case :") && !tokens_find(all, "switch ? for asm __asm __asm__ class")))
        return TRAIT_STRUCTURE;
    for (const Token *at = all.first; at + 1 < all.end; at = token_skip(at))
        if (token_is(at, ";"))
            return TRAIT_STATEMENTS;
    return 0;
}

// Any header may come in by an option of the compiler. A source that nothing includes has its
// macros to itself, and to what it includes.
static bool is_in_sight(const SourceTree *tree, const Macro *macro, const char *path,
                        GPtrArray *includers)
{
    const char *name = last_component(macro->path);
    return source_kind(name) == C_HEADER || g_str_equal(name, last_component(path)) ||
           g_hash_table_contains(tree->includers, name) ||
           g_ptr_array_find(includers, macro->path, NULL);
}

// Macros may refer to each other in a ring, so each word gets a walk of its own.
static unsigned traits_of_macro(const SourceTree *tree, const char *name, const char *path,
                                GPtrArray *includers)
{
    unsigned traits = 0;
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
    g_autoptr(GPtrArray) pending = g_ptr_array_new();
    g_ptr_array_add(pending, g_hash_table_lookup(tree->macros, name));
    while (pending->len) {
        GPtrArray *macros = g_ptr_array_steal_index(pending, pending->len - 1);
        if (!macros || !g_hash_table_add(seen, macros))
            continue;
        FOR_EACH (const Macro, macro, macros) {
            if (!is_in_sight(tree, macro, path, includers))
                continue;
            g_autoptr(GArray) tokens = tokens_read(span_of_text(macro->definition));
            traits |= traits_of_shape(tokens);
            for (const Token *at = tokens_all(tokens).first; at->kind != TOKEN_END; at++) {
                if (at->kind != TOKEN_WORD)
                    continue;
                g_autofree char *word = g_strndup((const char *)at->text.data, at->text.size);
                traits |= traits_of_keyword(at);
                g_ptr_array_add(pending, g_hash_table_lookup(tree->macros, word));
            }
        }
    }
    return traits;
}

void source_tree_mark_traits(const SourceTree *tree, const char *path, GArray *tokens)
{
    g_autoptr(GPtrArray) includers = source_tree_includers(tree, path);
    g_autoptr(GHashTable) known = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (Token *at = &g_array_index(tokens, Token, 1); at->kind != TOKEN_END; at++) {
        if (at->kind != TOKEN_WORD)
            continue;
        g_autofree char *word = g_strndup((const char *)at->text.data, at->text.size);
        void *traits = NULL;
        if (!g_hash_table_lookup_extended(known, word, NULL, &traits)) {
            traits = GUINT_TO_POINTER(traits_of_macro(tree, word, path, includers));
            g_hash_table_insert(known, g_steal_pointer(&word), traits);
        }
        at->traits = traits_of_keyword(at) | GPOINTER_TO_UINT(traits);
    }
}
