# Read by CTest. Discovered tests, such as those of gtest_discover_tests, have no name until then,
# and CTest cannot list its tests to a script, so this wraps its add_test.

if(COMMAND _gcdafs_label_test)
  return()
endif()

function(_gcdafs_label_test name)
  string(REPLACE ";" "\\;" label "${name}")
  # CTest adds a later ENVIRONMENT to this one.
  set_tests_properties("${name}" PROPERTIES ENVIRONMENT "GCDAFS_LABEL=${label}")
  # A discovered test is one case, and CTest's name for it may differ from a listener's.
  if(NOT CMAKE_CURRENT_LIST_FILE MATCHES "(^|/)CTestTestfile[.]cmake$")
    set_tests_properties("${name}" PROPERTIES ENVIRONMENT GCDAFS_ONE_CASE=1)
  endif()
endfunction()

function(add_test)
  # One by one, since ${ARGV} drops empty arguments and splits those with a semicolon.
  set(arguments "")
  math(EXPR last "${ARGC} - 1")
  foreach(index RANGE ${last})
    string(APPEND arguments " \"\${ARGV${index}}\"")
  endforeach()
  cmake_language(EVAL CODE "_add_test(${arguments})")
  _gcdafs_label_test("${ARGV0}")
endfunction()
