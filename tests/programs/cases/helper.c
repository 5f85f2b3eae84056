#include "shapes.h"

int main(void)
{
    return square(3) != 9;
}
