# find_package(gcdafs) gives gcdafs_label_tests(). Called once, anywhere, it makes every test of the
# build run with its own name as GCDAFS_LABEL, unless the test sets that itself.
#
# It also gives the target gcdafs::gcdafs for <gcdafs.h>, and gcdafs::gtest, gcdafs::catch2 and
# gcdafs::doctest, each of which gives the cases of the program that links it a label each.

if(CMAKE_VERSION VERSION_LESS 3.19)
  set(gcdafs_FOUND FALSE)
  set(gcdafs_NOT_FOUND_MESSAGE "gcdafs needs CMake 3.19 or later")
  return()
endif()

find_path(gcdafs_INCLUDE_DIR gcdafs.h NO_CMAKE_FIND_ROOT_PATH
          HINTS "${CMAKE_CURRENT_LIST_DIR}/../../../include" "${CMAKE_CURRENT_LIST_DIR}/../include")
mark_as_advanced(gcdafs_INCLUDE_DIR)
if(gcdafs_INCLUDE_DIR AND NOT TARGET gcdafs::gcdafs)
  add_library(gcdafs::gcdafs INTERFACE IMPORTED)
  target_include_directories(gcdafs::gcdafs INTERFACE "${gcdafs_INCLUDE_DIR}")
  foreach(_gcdafs_listener gtest catch2 doctest)
    add_library(gcdafs::${_gcdafs_listener} INTERFACE IMPORTED)
    target_sources(gcdafs::${_gcdafs_listener} INTERFACE
                   "${gcdafs_INCLUDE_DIR}/gcdafs/${_gcdafs_listener}.cc")
  endforeach()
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
