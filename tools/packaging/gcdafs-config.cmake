# find_package(gcdafs) gives gcdafs_label_tests(). Called once, anywhere, it makes every test of the
# build run with its own name as GCDAFS_LABEL, unless the test sets that itself.

if(CMAKE_VERSION VERSION_LESS 3.19)
  set(gcdafs_FOUND FALSE)
  set(gcdafs_NOT_FOUND_MESSAGE "gcdafs needs CMake 3.19 or later")
  return()
endif()

function(gcdafs_label_tests)
  cmake_language(DEFER DIRECTORY "${CMAKE_SOURCE_DIR}" CALL _gcdafs_label_below "${CMAKE_SOURCE_DIR}")
endfunction()

# CTest may be started in any directory, and must read the script before any list of tests.
function(_gcdafs_label_below directory)
  get_property(scripts DIRECTORY "${directory}" PROPERTY TEST_INCLUDE_FILES)
  set_property(DIRECTORY "${directory}" PROPERTY TEST_INCLUDE_FILES
               "${CMAKE_CURRENT_FUNCTION_LIST_DIR}/label-tests.cmake" ${scripts})
  get_property(children DIRECTORY "${directory}" PROPERTY SUBDIRECTORIES)
  foreach(child IN LISTS children)
    _gcdafs_label_below("${child}")
  endforeach()
endfunction()
