#include "shapes.h"

#include <catch2/catch.hpp>

static const int at_start = prepare();

TEST_CASE("a square, twice", "[flat]")
{
    SECTION("small")
    {
        CHECK(square(2) == 4);
    }
    SECTION("large")
    {
        CHECK(square(9) == 81);
    }
}

TEMPLATE_TEST_CASE("cube", "", int, short)
{
    CHECK(cube(TestType(2)) == 8);
}
