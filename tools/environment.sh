# Sourced by the scripts beside it. Everything that it installs goes into .venv/ or build/.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

build_dir=$PWD/build/wheel

die() {
  echo "error: $*" >&2
  exit 1
}

pip_install() { python -m pip install -qq --disable-pip-version-check "$@"; }

# Prints the entries of a list in pyproject.toml; Python 3.10 has no TOML reader.
listed() { sed -n "/^$1 = \[/,/^]/s/^ *\"\(.*\)\",\$/\1/p" pyproject.toml; }

# Makes .venv/ if needed, enters it and installs the build tools.
enter_venv() {
  local python=${PYTHON:-python3}
  if ! .venv/bin/python -m pip --version >/dev/null 2>&1; then
    "$python" -c 'import sys; sys.exit(sys.version_info < (3, 10))' ||
      die "tilecast needs Python 3.10 or later; name one with PYTHON=/path/to/python"
    "$python" -m venv --clear .venv ||
      die "$python cannot make a virtual environment; on Debian, install python3-venv"
  fi
  export VIRTUAL_ENV=$PWD/.venv PATH=$PWD/.venv/bin:$PATH
  unset PYTHONPATH
  command -v "${CXX:-c++}" >/dev/null ||
    die "no C++ compiler found; install GCC 10.3 or Clang 16 or later, or name one with CXX"
  if command -v ccache >/dev/null; then
    export CMAKE_CXX_COMPILER_LAUNCHER=ccache CCACHE_BASEDIR=$PWD CCACHE_NOHASHDIR=1
  fi
  pip_install -r <(listed requires) cmake ninja
}

# install_tilecast TARGET [PIP_OPTION...]: only what changed is compiled again.
install_tilecast() {
  echo "Building tilecast into .venv/ (a few minutes the first time)"
  pip_install --no-build-isolation --config-settings=build-dir="$build_dir" "$@"
}

# Unpacks Debian's package without touching the system, so it needs no privileges.
fetch_doctest_from_debian() (
  command -v apt-get >/dev/null || return 1
  mkdir -p build/doctest/apt/lists/partial && cd build/doctest/apt || return 1
  local own_lists=(-o "Dir::State::lists=$PWD/lists" -o "Dir::Cache=$PWD" -o Debug::NoLocking=1)
  apt-get download doctest-dev ||
    { apt-get "${own_lists[@]}" update && apt-get "${own_lists[@]}" download doctest-dev; } ||
    return 1
  dpkg-deb --extract doctest-dev_*.deb . && mv usr/include .. && cd .. && rm -r apt
)

fetch_doctest_from_conda_forge() {
  local conda
  conda=$(command -v micromamba || command -v mamba || command -v conda) || return 1
  rm -rf build/doctest
  "$conda" create --yes --prefix build/doctest --override-channels --channel conda-forge --no-deps doctest
}

# Succeeds when CMake will find doctest: on the system, or in build/doctest/.
provide_doctest() {
  [ -f build/doctest/include/doctest/doctest.h ] && return
  echo '#include <doctest/doctest.h>' | "${CXX:-c++}" -E -x c++ - >/dev/null 2>&1 && return
  echo "Fetching doctest into build/doctest/"
  mkdir -p build
  { fetch_doctest_from_debian || fetch_doctest_from_conda_forge; } >build/doctest.log 2>&1
}

no_doctest="doctest is not installed, and neither Debian nor conda-forge supplied it (see
build/doctest.log). Install it with your package manager, or save doctest.h from the doctest
project as build/doctest/include/doctest/doctest.h."
