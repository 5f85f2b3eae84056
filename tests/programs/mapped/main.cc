#include "shapes.h"

#include <stdlib.h>

static int classify(int n)
{
    switch (n) {
    case 1:
        return 10;
    case 2:
    case 3:
        n++; // A comment after code.
        break;
    default:
        throw n;
    }

    // A comment of its own.
#if 0
    return -1;
#endif
    return n > 3 || (n > 1 && n < 3) ? 1 : 0;
}

int main(int, char **arguments)
{
    int n = atoi(arguments[1]);
    int sum = in_library(n) + (int)larger(2.5, (double)n) + larger(n, 2);
    const auto twice = [](int x) { return 2 * x; };
    for (int i = 0; i < n; i++)
        sum += twice(i);
    try {
        sum += classify(n);
    } catch (int) {
        CLAMP(sum, 9);
    }
    if (sum < 0)
        abort(); // LCOV_EXCL_LINE
    return 0;
}
