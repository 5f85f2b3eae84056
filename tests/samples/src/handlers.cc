// For the fuzzer: one of each thing that an object file can refer to.
#include <assert.h>

static const char *const words[] = {"one", "two"};
__attribute__((section("list"))) int entry = 1;
int fail(int);

static int pick(int x)
{
    assert(x > 0);
    switch (x) {
    case 1:
        return fail(1);
    case 2:
        return words[x & entry][0];
    case 3:
        return "text"[entry];
    case 4:
        return entry = 4;
    case 5:
        return fail(x) + 1;
    }
    return 0;
}

int guarded(int x)
try {
    return pick(x);
} catch (int) {
    return 0;
}
