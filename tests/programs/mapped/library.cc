#include "shapes.h"

int in_library(int n)
{
    CLAMP(n, 4);
    if (n == 3)
        return used_by_one(n);
    return larger(n, 1);
}
