extern "C" {
#include "calc.h"
}

#include <gtest/gtest.h>

TEST(Calc, Twice)
{
    EXPECT_EQ(twice(2), 4);
}

TEST(Calc, Negate)
{
    EXPECT_EQ(negate(2), -2);
}
