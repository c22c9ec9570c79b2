#!/usr/bin/env bats
# The module ID of a unit that defines no external name, which nvcc makes of a random number.
# needs: cuobjdump jq nvcc12 python3
# shellcheck disable=SC2030,SC2031  # each test has its own variables

load ../../helpers/common
load ../../helpers/cuda

setup() {
  cuda_setup
  export OFFCUT_PARTS=2
  echo '#define SIZE 64' >size.h
  cat >n.cu <<'END'
#include "size.h"
namespace {
__device__ int total;
__device__ __forceinline__ int thrice(int x) { return 3 * x; }
template <class T> __global__ void kernel(T *p) { *p = thrice(total) + SIZE; }
}
static __global__ void other(int *p) { *p = 1001; }
template <int N> void launch() { other<<<1, 1>>>(nullptr); kernel<int><<<1, 1>>>(nullptr); }
template void launch<1>();
END
}

build() {
  offcut "${NVCC:-nvcc}" -gencode arch=compute_80,code=sm_80 --no-compress n.cu "$@"
  assert_report '.result == "split"'
}

# Prints the random part of the one ID in a file.
id_of() {
  local ids
  ids=$(grep -aoE '_n_cu_[0-9a-f]{8}' "$1" | sort -u)
  [[ $ids == _n_cu_???????? ]] && echo "${ids#_n_cu_}"
}

@test "the output is nvcc's own for that seed, in every spelling of the ID" {
  local flags words
  mkdir kept
  for flags in -c -dc '-c -lineinfo' '-c -G' '-dc -gencode arch=compute_80,code=lto_80'; do
    read -ra words <<<"$flags"
    OFFCUT_PARTS=1 build "${words[@]}" -o ours
    nvcc -gencode arch=compute_80,code=sm_80 --no-compress n.cu "${words[@]}" -o stock --keep --keep-dir kept \
      --frandom-seed="0x$(id_of ours)"
    cmp stock ours
  done
}

ids_differ() {
  local ids=()
  add() {
    build "$@"
    ids+=("$(id_of "${*: -1}")")
  }
  add "$@" -o a
  add "$@" -o b
  assert_report '.parts_compiled == 0'
  add "$@" -DUNUSED -o a
  echo '#define SIZE 128' >size.h
  add "$@" -o a
  mkdir elsewhere
  ln -s ../n.cu ../size.h elsewhere
  cd elsewhere || return
  add "$@" -o a
  [[ $(printf '%s\n' "${ids[@]}" | grep . | sort -u | wc -l) == 5 ]]
}

@test "another output, option, header or folder gives another ID" {
  OFFCUT_PARTS=1 ids_differ -c
}

@test "so it does for PTX, with a toolkit that takes no seed" {
  need_nvcc12
  OFFCUT_PARTS=1 ids_differ -ptx -rdc=true
}

@test "the ID is reproducible, and an edit recompiles one part under a new one" {
  build -c -lineinfo
  assert_parts
  cp n.o first.o
  build -c -lineinfo
  assert_parts '.steps_cached == .steps'
  sed -i s/1001/1002/ n.cu
  build -c -lineinfo
  assert_parts '.parts_compiled == 1'
  assert_differ "$(id_of n.o)" "$(id_of first.o)"
  mv n.o warm.o
  OFFCUT_CACHE=off build -c -lineinfo
  cmp warm.o n.o
}

@test "two relocatable objects of one source link into one program" {
  build -dc -o 1.o
  build -dc -o 2.o
  nvcc -arch=sm_80 -dlink 1.o 2.o
  assert_differ "$(nm 1.o | grep fatbinwrap)" "$(nm 2.o | grep fatbinwrap)"
}
