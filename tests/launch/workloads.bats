#!/usr/bin/env bats
# The benchmark's inputs, with the default partition, against the stock compiler.
# needs: comgr hipcc jq llvm older-llvm python3 rocprim

load ../helpers/common
load ../helpers/format
load ../helpers/launcher
load ../helpers/workloads

setup() {
  launcher_setup
}

use_rocprim() {
  uses rocprim
  use_hipcc
  [[ -d /usr/include/rocprim || -d ${ROCM_PATH:-/opt/rocm}/include/rocprim ]] || skip "rocPRIM is not installed"
}

# matches_stock SOURCE KERNELS [FLAG...]: at least that many kernels, all with the stock resources, and nine in ten with
# the stock instructions.
matches_stock() {
  copy_workload "$1"
  set -- "$2" -O3 -w -fPIC -c "$1" "${@:3}"
  stock "${@:2}" -o stock.o 3>&- &
  split "${@:2}" -o split.o
  wait $!
  assert_split ".parts >= $(by_size 2 8) and .uncacheable == null"
  assert_comparison stock.o split.o \
    ".kernels >= $1 and .resources == [] and (.instructions | length) * 10 <= .kernels"
  assert_same_registration
}

@test "tiles.cu with hipcc" {
  use_hipcc
  matches_stock tiles.cu "$(by_size 8 41)"
}

@test "prim.hip with hipcc and rocPRIM, and comgr sees every kernel" {
  use_rocprim
  ((MAJOR >= 19)) || thorough || skip "this runs with a newer hipcc, or OFFCUT_TEST_THOROUGH=1"
  need_comgr
  # On gfx1030, some kernels' registers depend on which others share their part, so this is always the full size.
  OFFCUT_TEST_THOROUGH=1 ARCH=gfx1030 matches_stock prim.hip 100
  ARCH=gfx1030 code_object_of split.o code
  assert_same_text <("$BUILD/tools/comgr-oracle" kernels code | sort) \
    <("$NEWEST/llvm-nm" -j code | sed -n 's/\.kd$//p' | sort)
}

@test "prim.hip for gfx90a" {
  use_rocprim
  matches_stock prim.hip "$(by_size 20 100)"
}

@test "tiles.cu without headers, with clang 19 and 22" {
  local release
  for release in 19 22; do
    [[ -x /usr/lib/llvm-$release/bin/ld.lld ]] || skip "clang $release is not installed"
    use_compiler "/usr/lib/llvm-$release/bin"
    use_bare
    matches_stock tiles.cu "$(by_size 8 41)"
  done
}
