#include "shapes.h"

#define DOCTEST_CONFIG_IMPLEMENT_WITH_MAIN
#include <doctest/doctest.h>

static const int at_start = prepare();

TEST_CASE("a square, twice")
{
    SUBCASE("small")
    {
        CHECK(square(2) == 4);
    }
    SUBCASE("large")
    {
        CHECK(square(9) == 81);
    }
}

TEST_CASE_TEMPLATE("cube", Number, int, short)
{
    CHECK(cube(Number(2)) == 8);
}
