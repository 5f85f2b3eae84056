// Chooses the oldest version that is right for the data, since every later compiler reads it too.
#include "merge/formats/llvm/index.h"

// A hash of 64 bits fits into 60 once in 16 times. So many in a row do not by chance.
enum { CUT_HASHES_FOR_PROOF = 6 };

// The hash of a function with up to ten statements that count lists their types.
enum { STATEMENT_BITS = 6, STATEMENT_TYPES = 32 };

static bool lists_statements(uint64_t hash)
{
    for (; hash; hash >>= STATEMENT_BITS)
        if (hash % (1 << STATEMENT_BITS) - 1 >= STATEMENT_TYPES)
            return false;
    return true;
}

bool hash_may_be_cut(uint64_t hash)
{
    return hash >> SHORT_HASH_BITS == 0 && !lists_statements(hash);
}

// Clang 19 to 22 write the same raw version, so only the hashes tell them apart.
static IndexVersion version_for_hashes(const Layout *layout)
{
    const uint32_t number = layout->version & VERSION_NUMBER;
    if (layout->version & FLAG_IR)
        return (IndexVersion){INDEX_OLDEST};
    if (layout->version & VERSION_INDEXED)
        return (IndexVersion){number >= INDEX_WITH_SHORT_HASHES ? INDEX_WITH_SHORT_HASHES
                                                                : INDEX_OLDEST,
                              layout->version & VERSION_HAD_VARIANTS};
    if (number != 10)
        return (IndexVersion){number > 10 ? INDEX_WITH_SHORT_HASHES : INDEX_OLDEST};
    // Functions of the same form have the same hash, which proves no more than one does.
    g_autoptr(GHashTable) cut = g_hash_table_new(g_int64_hash, g_int64_equal);
    uint64_t hashes[CUT_HASHES_FOR_PROOF + 1];
    for (uint32_t f = 0; f < layout->function_count; f++) {
        const guint known = g_hash_table_size(cut);
        hashes[known] = module_function_hash(&layout->functions[f]);
        if (hashes[known] >> SHORT_HASH_BITS)
            return (IndexVersion){INDEX_OLDEST};
        if (known < CUT_HASHES_FOR_PROOF && hash_may_be_cut(hashes[known]) &&
            !g_hash_table_contains(cut, &hashes[known]))
            g_hash_table_add(cut, &hashes[known]);
    }
    return g_hash_table_size(cut) == CUT_HASHES_FOR_PROOF
               ? (IndexVersion){INDEX_WITH_SHORT_HASHES}
               : (IndexVersion){INDEX_OLDEST, g_hash_table_size(cut) > 0};
}

static uint32_t version_for_records(const Layout *layout)
{
    const uint32_t number = layout->version & VERSION_NUMBER;
    const bool is_clang_18 = number == (layout->version & VERSION_INDEXED ? INDEX_WITH_BITMAPS : 9);
    for (uint32_t r = 0; r < layout->record_count; r++)
        if (layout->records[r].kind == KIND_CONDITIONS || layout->records[r].kind == KIND_VTABLES)
            return is_clang_18 ? INDEX_WITH_BITMAPS : INDEX_WITH_VTABLES;
    return INDEX_OLDEST;
}

IndexVersion index_version_for(const IndexPart *parts, uint32_t count)
{
    IndexVersion version = {INDEX_OLDEST};
    bool has_long_hash = false;
    for (uint32_t i = 0; i < count; i++) {
        const Layout *layout = parts[i].tally->layout;
        const IndexVersion own = version_for_hashes(layout);
        const uint32_t for_records = version_for_records(layout);
        version.number = MAX(version.number, MAX(own.number, for_records));
        version.has_variants |= own.has_variants;
        for (uint32_t f = 0; !has_long_hash && f < layout->function_count; f++)
            has_long_hash = module_function_hash(&layout->functions[f]) >> SHORT_HASH_BITS;
    }
    version.has_variants &= version.number < INDEX_WITH_SHORT_HASHES && !has_long_hash;
    return version;
}
