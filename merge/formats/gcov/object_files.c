// What GCC and clang add to an object file in order to count.
#include "merge/formats/gcov/gcov.h"

#include "merge/formats/gcov/dialects.h"

#define RECORD_PREFIX "__gcov_."
#define CRC_POLYNOMIAL 0x04c11db7U

static bool starts_with_any(const char *name, const char *const *starts)
{
    while (*starts && !g_str_has_prefix(name, *starts))
        starts++;
    return *starts != NULL;
}

bool gcov_symbol_is_runtimes(const char *name)
{
    static const char *const starts[] = {"__gcov",
                                         "__llvm_gcov",
                                         "__llvm_internal_gcov",
                                         "_sub_I_00100",
                                         "_sub_D_00100",
                                         "_GLOBAL__sub_I_00100",
                                         "_GLOBAL__sub_D_00100",
                                         "_GLOBAL__sub_I_65535",
                                         NULL};
    return starts_with_any(name, starts);
}

bool gcov_function_is_made_up(const char *name)
{
    static const char *const starts[] = {"_GLOBAL__", "_Z41__static_initialization",
                                         "__cxx_global_", NULL};
    return starts_with_any(name, starts);
}

const char *gcov_counted_function(const char *symbol)
{
    return g_str_has_prefix(symbol, RECORD_PREFIX) ? symbol + strlen(RECORD_PREFIX) : NULL;
}

// GCC's CRC takes the highest bit first, which zlib's does not.
static uint32_t add_to_crc(uint32_t crc, uint32_t word)
{
    crc ^= word;
    for (int bit = 0; bit < 32; bit++)
        crc = crc << 1 ^ (crc >> 31 ? CRC_POLYNOMIAL : 0);
    return crc;
}

uint32_t gcov_layout_checksum(const Layout *layout)
{
    uint32_t crc = 0;
    for (uint32_t i = 0; gcov_dialect(layout->dialect)->has_checksum && i < layout->function_count;
         i++) {
        const Function *function = &layout->functions[i];
        crc = add_to_crc(
            add_to_crc(add_to_crc(crc, (uint32_t)function->key), function->line_checksum),
            function->cfg_checksum);
    }
    return crc;
}
