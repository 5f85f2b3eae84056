#include "shapes.h"

#include <gtest/gtest.h>

struct Shapes : testing::Test {
    static void SetUpTestSuite()
    {
        prepare();
    }

    static void TearDownTestSuite()
    {
        prepare();
    }
};

TEST_F(Shapes, Square)
{
    EXPECT_EQ(square(2), 4);
}

TEST_F(Shapes, InAnotherProgram)
{
    EXPECT_EQ(system("./helper"), 0);
}

using Sides = testing::TestWithParam<int>;

TEST_P(Sides, Cube)
{
    for (int i = 0; i < GetParam(); i++)
        EXPECT_EQ(cube(1), 1);
}

INSTANTIATE_TEST_SUITE_P(Small, Sides, testing::Values(5, 7));

TEST(ShapesDeathTest, Forked)
{
    EXPECT_EXIT(give_up(3), testing::ExitedWithCode(3), "");
}

TEST(ShapesDeathTest, Aborted)
{
    EXPECT_DEATH(give_up(0), "");
}

TEST(ShapesDeathTest, StartedAgain)
{
    testing::GTEST_FLAG(death_test_style) = "threadsafe";
    EXPECT_EXIT(give_up(3), testing::ExitedWithCode(3), "");
}
