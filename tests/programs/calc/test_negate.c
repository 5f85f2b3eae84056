#include "calc.h"

int main(void)
{
    return negate(2) != -2;
}
