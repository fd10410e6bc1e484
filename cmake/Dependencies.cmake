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
  file(GLOB project_venv "${PROJECT_SOURCE_DIR}/.venv/lib/python*/site-packages")
  list(APPEND roots ${project_venv})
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

# 3.4 brought bfloat16. Eigen accepts a request only within one major version, so ask twice.
find_package(Eigen3 5 CONFIG QUIET)
if(NOT TARGET Eigen3::Eigen)
  find_package(Eigen3 3.4 CONFIG QUIET)
endif()
if(NOT TARGET Eigen3::Eigen)
  use_headers_from_pypi(Eigen3::Eigen cmeel-eigen Eigen/Core cmeel.prefix/include/eigen3)
endif()

find_package(nlohmann_json 3.11 CONFIG QUIET)
if(NOT TARGET nlohmann_json::nlohmann_json)
  use_headers_from_pypi(nlohmann_json::nlohmann_json nlohmann-json nlohmann/json.hpp
                        nlohmann_json/include)
endif()
