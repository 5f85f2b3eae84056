#include "calc.h"

int twice(int number)
{
    return 2 * number;
}

int negate(int number)
{
    return -number;
}

int unused(int number)
{
    return number;
}
