// Compile this into a program of Catch2 2 or 3, and each test case counts under its name.
#include "listener.h"

#if __has_include(<catch2/catch_test_case_info.hpp>)
#include <catch2/catch_test_case_info.hpp>
#include <catch2/reporters/catch_reporter_event_listener.hpp>
#include <catch2/reporters/catch_reporter_registrars.hpp>
#define GCDAFS_REGISTRAR_ARGUMENTS "gcdafs"
using Base = Catch::EventListenerBase;
using Config = const Catch::IConfig *;
#else
// The program has Catch2's implementation elsewhere, even if all its sources get these macros.
#undef CATCH_CONFIG_MAIN
#undef CATCH_CONFIG_RUNNER
#define CATCH_CONFIG_EXTERNAL_INTERFACES
#if __has_include(<catch2/catch.hpp>)
#include <catch2/catch.hpp>
#else
#include <catch.hpp>
#endif
#define GCDAFS_REGISTRAR_ARGUMENTS
using Base = Catch::TestEventListenerBase;
using Config = const Catch::ReporterConfig &;
#endif

namespace
{

struct GcdafsListener : Base {
    GCDAFS_UNCOUNTED explicit GcdafsListener(Config config) : Base(config)
    {
    }

    GCDAFS_UNCOUNTED ~GcdafsListener() override
    {
    }

    GCDAFS_UNCOUNTED void testCaseStarting(const Catch::TestCaseInfo &test) override
    {
        Base::testCaseStarting(test);
        gcdafs_count_as(test.name.c_str());
    }

    GCDAFS_UNCOUNTED void testCaseEnded(const Catch::TestCaseStats &stats) override
    {
        gcdafs_count_as(nullptr);
        Base::testCaseEnded(stats);
    }
};

GCDAFS_UNCOUNTED __attribute__((constructor)) void add_listener()
{
    const Catch::ListenerRegistrar<GcdafsListener> registrar{GCDAFS_REGISTRAR_ARGUMENTS};
}

} // namespace
