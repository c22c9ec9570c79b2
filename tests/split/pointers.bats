#!/usr/bin/env bats
# Function pointers tie kernels together only if they outlive the optimiser.
# needs: hipcc jq llvm python3

load ../helpers/common
load ../helpers/format
load ../helpers/launcher

SOURCE=$BATS_TEST_DIRNAME/../fixtures/direct_calls.hip

setup() {
  launcher_setup
}

direct_calls() {
  build_both -O3 "$@" "$SOURCE"
  assert_split '.parts == 5'
  assert_same_code stock.o split.o
}

@test "constexpr pointers, and functions passed to inlined helpers, do not tie kernels" {
  direct_calls
}

@test "nor do they in IR whose values have names" {
  direct_calls -fno-discard-value-names -g
}

@test "a function whose address is compared has one copy" {
  cat >compares.hip <<'END'
#include <hip/hip_runtime.h>
using step = int (*)(int);
static __device__ int relu(int x) { return x > 0 ? x : 0; }
static __device__ inline bool same(step a, step b) { return a == b; }
__global__ void gives(step *f) { *f = relu; }
__global__ void tests(step *f, int *p) { *p = same(*f, relu); }
END
  build_both -O3 compares.hip
  code_object_of split.o code
  [ "$(count_symbols code '^_ZL4relui$')" = 1 ]
}

# covers_wide PARTS ARG...: the report counts that many parts, and the kernel "calls" has the stock registers.
covers_wide() {
  build_both -O3 "${@:2}" "$SOURCE"
  assert_split ".parts == $1"
  assert_comparison stock.o split.o '.kernels == 7 and .resources == []'
  code_object_of split.o code
  (($(kernel_field code calls vgpr_count) >= 200))
}

@test "evident pointers are compiled once, and take along only the users of a function that stays a call" {
  covers_wide 5 -DEVIDENT
}

# The report counts both attempts. The second has two parts.
hidden_call() {
  covers_wide 9 -DHIDDEN_CALL
  [[ ${CC[0]} == hipcc ]] || covers_wide 9 -DHIDDEN_CALL -mcode-object-version=4
}

@test "an indirect call that is left in a part joins the parts" {
  each_toolchain hidden_call
}

@test "an address that is left in a part joins the parts, also when they come from the cache" {
  covers_wide 8 -DHIDDEN_ADDRESS
  covers_wide 8 -DHIDDEN_ADDRESS -DUNUSED
  assert_report '.parts_compiled == 0'
}
