# Instruments the library, and makes each gtest case a labelled test of its own.

find_package(gcdafs REQUIRED)
gcdafs_label_tests()
include(GoogleTest)

function(add_coverage)
  separate_arguments(compile UNIX_COMMAND "$ENV{COVERAGE}")
  separate_arguments(link UNIX_COMMAND "$ENV{LINK_COVERAGE}")
  target_compile_options(yaml-cpp PRIVATE ${compile})
  target_link_options(yaml-cpp-tests PRIVATE ${link})
endfunction()

# gtest_discover_tests works only in the directory of its target, which calls add_test last.
function(add_test name program)
  add_coverage()
  gtest_discover_tests(${program} DISCOVERY_TIMEOUT 60)
endfunction()
