# An old compiler would otherwise fail with pages of errors about C++20.

function(require_compiler id name least_version)
  if(CMAKE_CXX_COMPILER_ID STREQUAL id AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS least_version)
    message(FATAL_ERROR
      "tilecast needs ${name} ${least_version} or later, but ${CMAKE_CXX_COMPILER} is version "
      "${CMAKE_CXX_COMPILER_VERSION}. Install a newer compiler, name it with CXX=/path/to/compiler, "
      "and build in an empty folder. See docs/building.md.")
  endif()
endfunction()

require_compiler(GNU GCC 10.3)
require_compiler(Clang Clang 16)
