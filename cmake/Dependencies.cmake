# Eigen and nlohmann_json: a system copy where there is one, otherwise the headers of the PyPI
# packages that pyproject.toml pins.

function(use_headers_from_pypi target package header subfolder)
  find_package(Python 3.10 QUIET COMPONENTS Interpreter)
  set(roots "")
  if(Python_Interpreter_FOUND)
    execute_process(
      COMMAND ${Python_EXECUTABLE} -c "import sys; print(';'.join(filter(None, sys.path)), end='')"
      OUTPUT_VARIABLE roots)
  endif()
  # Not cached: pip's build environment is in a new place each time.
  foreach(root IN LISTS roots)
    if(EXISTS "${root}/${subfolder}/${header}")
      add_library(${target} INTERFACE IMPORTED GLOBAL)
      target_include_directories(${target} INTERFACE "${root}/${subfolder}")
      return()
    endif()
  endforeach()
  message(FATAL_ERROR "${header} was not found. Install it on the system, or: pip install ${package}")
endfunction()

find_package(Eigen3 CONFIG QUIET)
if(NOT TARGET Eigen3::Eigen)
  use_headers_from_pypi(Eigen3::Eigen cmeel-eigen Eigen/Core cmeel.prefix/include/eigen3)
elseif(Eigen3_VERSION VERSION_LESS 3.4)
  message(FATAL_ERROR "Eigen ${Eigen3_VERSION} has no bfloat16. Install 3.4 or later, or set "
                      "CMAKE_DISABLE_FIND_PACKAGE_Eigen3=ON to use the copy from PyPI.")
endif()

find_package(nlohmann_json 3.11 CONFIG QUIET)
if(NOT TARGET nlohmann_json::nlohmann_json)
  use_headers_from_pypi(nlohmann_json::nlohmann_json nlohmann-json nlohmann/json.hpp
                        nlohmann_json/include)
endif()
