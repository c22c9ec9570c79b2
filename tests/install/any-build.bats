#!/usr/bin/env bats
# The lines of share/doc/any-build.md, on builds that know nothing of Offcut. tests/python has those for Python.
# needs: autotools ccache jq
# shellcheck disable=SC2016,SC2030,SC2031  # scripts expand their own variables; each test has its own

load ../helpers/common
load ../helpers/links

setup() {
  links_setup
  need nvcc
  cuda_sources
}

@test "Autotools finds the toolkit above nvcc, and make needs no prefix afterwards" {
  need autoreconf
  cat >configure.ac <<'END'
AC_INIT([sample], [1])
AM_INIT_AUTOMAKE([foreign no-dependencies])
AC_PROG_CXX
AC_LANG([C++])
AC_PATH_PROG([NVCC], [nvcc])
toolkit=$(dirname "$(dirname "$NVCC")")
AS_IF([test -f "$toolkit/include/cuda_runtime_api.h"], [], [AC_MSG_ERROR([no toolkit in $toolkit])])
CPPFLAGS="-I$toolkit/include" LDFLAGS="-L$toolkit/lib64 -L$toolkit/lib"
AC_CHECK_LIB([cudart], [cudaRuntimeGetVersion], [], [AC_MSG_ERROR([no runtime in $toolkit])])
AC_CONFIG_FILES([Makefile])
AC_OUTPUT
END
  printf '%s\n' 'bin_PROGRAMS = sample' 'sample_SOURCES = host.cpp k.cu' .cu.o: $'\t$(NVCC) -c -o $@ $<' >Makefile.am
  echo 'int main() {}' >>host.cpp
  autoreconf -i
  offcut --run ./configure
  compiles_then_hits sh -c 'make clean && make'
  offcut-check sample
}

@test "an nvcc_wrapper reaches Offcut through PATH and through CUDA_ROOT" {
  # As Kokkos's does, it compiles C++ files as CUDA, sorts the options, and asks for dependencies in a second run.
  script ./nvcc_wrapper 'for word; do case $word in' \
    '*.cpp) sources+=("$word") ;; -f* | -W*) host+=,$word ;; -MD) ;; *) rest+=("$word") ;; esac; done' \
    'command=("${CUDA_ROOT:+$CUDA_ROOT/bin/}nvcc" -ccbin g++ -arch=sm_80 -Xcompiler "${host#,}" -x cu "${sources[@]}")' \
    '"${command[@]}" "${rest[@]}" && "${command[@]}" -M -o k.d'
  cp k.cu k.cpp
  PATH=$LINKS:$PATH compiles_then_hits ./nvcc_wrapper -fPIC -Wall -MD -c k.cpp
  grep -q cuda_runtime.h k.d
  CUDA_ROOT=$(dirname "$(cuda_bin)") offcut --run ./nvcc_wrapper -fPIC -Wall -MD -c k.cpp
  assert_one_split '.steps > 0'
  offcut-check --arch sm_80 k.o
}

# cmake_project LINE...
cmake_project() {
  printf '%s\n' 'cmake_minimum_required(VERSION 3.21)' "$@" >CMakeLists.txt
}

@test "CMake's CUDA language finds the toolkit behind a link, in a project that turns ccache on" {
  need ccache
  cmake_project 'set(CMAKE_CUDA_ARCHITECTURES 80)' 'project(Sample CUDA)' 'find_program(CCACHE ccache REQUIRED)' \
    'set_property(GLOBAL PROPERTY RULE_LAUNCH_COMPILE ${CCACHE})' 'add_library(sample SHARED k.cu)'
  export PATH=$LINKS:$PATH
  cmake -B build
  jq -es 'length > 0 and all(.fallback == null)' "$OFFCUT_REPORT"
  rm -r "$OFFCUT_REPORT" "$OFFCUT_CACHE_DIR"
  compiles_then_hits cmake --build build --clean-first
  [[ $(ccache --print-stats | awk '$1 == "cache_miss" { print $2 }') == 1 ]]
  offcut-check --arch sm_80 build/libsample.so
}

@test "FindCUDAToolkit finds the toolkit behind a link and behind a mirror" {
  cmake_project 'project(Sample CXX)' 'find_package(CUDAToolkit REQUIRED)' 'add_library(sample SHARED host.cpp)' \
    'target_link_libraries(sample CUDA::cudart)'
  PATH=$LINKS:$PATH cmake -B linked
  grep -qx "CUDAToolkit_NVCC_EXECUTABLE:FILEPATH=$LINKS/nvcc" linked/CMakeCache.txt
  cmake --build linked
  offcut --run cmake -B mirrored
  grep -q "^CUDAToolkit_NVCC_EXECUTABLE:FILEPATH=$XDG_STATE_HOME/" mirrored/CMakeCache.txt
  cmake --build mirrored
}
