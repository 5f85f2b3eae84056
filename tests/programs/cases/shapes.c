// The library that the listeners' tests call. Each function is for one case or fixture.
#include "shapes.h"

#include <stdlib.h>

int square(int side)
{
    return side * side;
}

int cube(int side)
{
    return side * side * side;
}

int prepare(void)
{
    return 0;
}

void give_up(int status)
{
    if (!status)
        abort();
    exit(status);
}
