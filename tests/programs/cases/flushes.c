/* In C89 and C++98. Prints whether gcdafs is there. */
#include <gcdafs.h>
#include <stdio.h>

static int calls;

void step(void);

void step(void)
{
    calls++;
}

int main(void)
{
    int is_there;
    step();
    is_there = gcdafs_flush("first");
    step();
    step();
    gcdafs_flush(NULL);
    step();
    step();
    step();
    gcdafs_flush("second / \"one\"");
    step();
    printf("%d\n", is_there);
    return calls != 7;
}
