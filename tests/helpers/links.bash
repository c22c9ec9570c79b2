# shellcheck shell=bash
# Builds that reach Offcut through a link or through `offcut --run`. Load after common.

# shellcheck disable=SC2034  # for the suites
LINKS=$BUILD/libexec/offcut

links_setup() {
  common_setup
  need jq
  unset CUDA_HOME CUDA_PATH CUDA_ROOT ROCM_HOME ROCM_PATH HIP_PATH
  export XDG_STATE_HOME=$PWD/state CCACHE_DIR=$PWD/ccache
}

# script PATH LINE...
script() {
  mkdir -p "${1%/*}"
  printf '%s\n' '#!/bin/bash' "${@:2}" >"$1"
  chmod +x "$1"
}

# Writes k.cu, and host.cpp, which a compiler other than nvcc builds only if it is told where the toolkit is.
cuda_sources() {
  echo '__global__ void k(int *p) { *p = 1; }' >k.cu
  printf '%s\n' '#include <cuda_runtime_api.h>' \
    'extern "C" int release() { int number = 0; cudaRuntimeGetVersion(&number); return number; }' >host.cpp
}

# assert_one_split CONDITION: the report has one command with device code, which meets it. Empties the report.
assert_one_split() {
  jq -es "map(select(.result != \"passed-through\")) | length == 1 and all(.result == \"split\" and ($1))" \
    "$OFFCUT_REPORT" >/dev/null || { cat "$OFFCUT_REPORT" >&2 && return 1; }
  rm "$OFFCUT_REPORT"
}

# compiles_then_hits COMMAND...: it builds from scratch, twice. ccache keeps nothing between the two.
compiles_then_hits() {
  "$@"
  assert_one_split '.parts_compiled > 0 and .steps_cached == 0'
  rm -rf "$CCACHE_DIR"
  "$@"
  assert_one_split '.steps > 0 and .steps_cached == .steps'
}
