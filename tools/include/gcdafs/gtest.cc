// Compile this into a GoogleTest program, and each case counts under its full name, as
// --gtest_filter takes it. What a suite sets up and tears down for all its cases is "Suite.*".
#include "listener.h"

#include <gtest/gtest.h>
#include <stdio.h>

namespace
{

GCDAFS_UNCOUNTED void count_as(const char *suite, const char *name)
{
    const size_t size = strlen(suite) + strlen(name) + sizeof ".";
    char *const label = static_cast<char *>(malloc(size));
    if (label)
        snprintf(label, size, "%s.%s", suite, name);
    gcdafs_count_as(label);
    free(label);
}

struct GcdafsListener : testing::EmptyTestEventListener {
    GCDAFS_UNCOUNTED GcdafsListener()
    {
    }

    GCDAFS_UNCOUNTED ~GcdafsListener() override
    {
    }

    GCDAFS_UNCOUNTED void OnTestSuiteStart(const testing::TestSuite &suite) override
    {
        count_as(suite.name(), "*");
    }

    GCDAFS_UNCOUNTED void OnTestStart(const testing::TestInfo &test) override
    {
        count_as(test.test_suite_name(), test.name());
    }

    GCDAFS_UNCOUNTED void OnTestEnd(const testing::TestInfo &test) override
    {
        count_as(test.test_suite_name(), "*");
    }

    GCDAFS_UNCOUNTED void OnTestSuiteEnd(const testing::TestSuite &) override
    {
        gcdafs_count_as(nullptr);
    }
};

GCDAFS_UNCOUNTED __attribute__((constructor)) void add_listener()
{
    testing::UnitTest::GetInstance()->listeners().Append(new GcdafsListener);
}

} // namespace
