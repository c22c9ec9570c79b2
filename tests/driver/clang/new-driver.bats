#!/usr/bin/env bats
# --offload-new-driver without -fgpu-rdc, where the compiler's passes and then the linker's run on each part.
# needs: jq llvm older-llvm python3
# shellcheck disable=SC2030,SC2031 # Each test sets its own variables.
load ../../helpers/common
load ../../helpers/format
load ../../helpers/launcher
load ../../helpers/drivers

setup() {
  launcher_setup
  ask_for_parts
  need_llvm 21
  use_driver new
}

library_of() {
  "$LLVM/clang++" -shared -Wl,-z,noexecstack "$1.o" -o "$1.so"
}

@test "the object has that driver's entries, code and registrations, also for targets with features" {
  CC+=(--offload-arch=gfx942:xnack-:sramecc+)
  stock -c "$FIXTURES/variables.hip" -o stock.o
  OFFCUT_PARTS=3 split -c "$FIXTURES/variables.hip" -o split.o
  assert_split '.parts == 6 and .steps == 3 and .output == "split.o"'
  library_of stock
  library_of split
  assert_same_library stock.so split.so
  run -1 grep -q llvm.offloading split.o
}

@test "what must stay together, or exist once, does so" {
  local name
  for name in statics pointers; do
    # The stock linker's own splitter crashes on a computed goto.
    build_both -flto-partitions=1 "$FIXTURES/$name.hip" 2>/dev/null
    assert_split '.parts >= 3'
    assert_same_code stock.o split.o
    code_in split.o "$name"
  done
  (($(kernel_field pointers call_virtual vgpr_count) >= 200))
  [[ $(grep -ao 'with a NUL' statics | wc -l) == 1 ]]
}

@test "a constant of an inline function has one address in all parts" {
  printf '%s\n' '#include <hip/hip_runtime.h>' \
    'inline __device__ const char *name() { static const char text[] = "one of a kind"; return text; }' \
    '__global__ void first(const char **p) { *p = name(); }' \
    '__global__ void second(const char **p, bool *same) { *same = *p == name(); }' >k.hip
  build_both k.hip
  assert_split '.parts == 2'
  code_in split.o code
  [[ $(grep -ao 'one of a kind' code | wc -l) == 1 ]]
}

@test "floating-point and optimisation flags give that driver's instructions" {
  local flags
  for flags in -ffp-contract=fast -ffast-math -O0 -foffload-lto; do
    stock "$flags" -c "$FIXTURES/arithmetic.hip" -o stock.o
    OFFCUT_PARTS=2 split "$flags" -c "$FIXTURES/arithmetic.hip" -o split.o
    assert_split '.parts == 2'
    assert_same_code stock.o split.o
  done
}

@test "the old driver's device LTO is split in the same way" {
  use_driver old
  build_both -foffload-lto "$FIXTURES/shared_memory.hip"
  assert_split '.parts == 3'
  assert_same_code stock.o split.o
  stock -foffload-lto=thin -c "$FIXTURES/plain.hip" -o stock.o
  offcut "${CC[@]}" --offload-arch=gfx90a -foffload-lto=thin -c "$FIXTURES/plain.hip" -o whole.o
  assert_report '.whole | contains("-flto=thin")'
  assert_same_code stock.o whole.o
}

@test "with device LTO, a function becomes local no sooner than in the stock build, and each part has its own" {
  CC+=(-foffload-lto -flto-partitions=1)
  cat >k.hip <<'EOF'
#include <hip/hip_runtime.h>
extern "C" inline __device__ __attribute__((noinline)) int shared(int *p, int n) { return p[n] * p[n + 1]; }
__global__ void first(int *p) { *p = shared(p, 3); }
__global__ void second(int *p, int n) { *p = shared(p, 3) + n; }
EOF
  build_both k.hip
  assert_split '.parts == 2'
  assert_same_code stock.o split.o
  code_in split.o code
  [[ $(count_symbols code '^shared$') == 2 ]]
  # It reaches the linker as a global, and may stay one. Then the parts would share a copy.
  OFFCUT_PARTS=2 offcut "${CC[@]}" --offload-arch=gfx90a -Xoffload-linker --undefined=shared -c k.hip
  assert_report '.result == "split" and (.whole | contains("one part calls shared"))'
}

@test "an edit compiles one part, an option of the device linker all, and no change nothing" {
  export OFFCUT_PARTS=1000
  { echo '#include <hip/hip_runtime.h>' && printf '__global__ void k%d(float *p) { *p *= %d; }\n' 1 11 2 12 3 13; } >k.hip
  split -g -c k.hip
  cp k.o first.o
  split -g -c k.hip
  assert_split '.steps_cached == 2'
  cmp first.o k.o
  sed -i s/12/14/ k.hip
  split -g -c k.hip -o other.o
  assert_split '.parts == 3 and .parts_compiled == 1'
  code_in other.o code
  "$LLVM/llvm-dwarfdump" --verify --quiet code
  split -g -c k.hip -o other.o -Xoffload-linker --lto-CGO1
  assert_split '.parts_compiled == 3'
}

@test "output does not depend on jobs, cache or temporary folder, and is compressed as with the old driver" {
  export OFFCUT_PARTS=2 OFFCUT_MIN_ROCM=6.0
  OFFCUT_JOBS=1 split -c "$FIXTURES/plain.hip"
  mv plain.o first.o
  mkdir "o'dd \$ tmp"
  OFFCUT_JOBS=4 OFFCUT_CACHE=off TMPDIR="$PWD/o'dd \$ tmp" split -c "$FIXTURES/plain.hip"
  cmp first.o plain.o
  [[ $(compression_of plain.o) == plain && $(count_lines . ls "o'dd \$ tmp") == 0 ]]
  if ((MAJOR == 21)); then # It hands this flag to the host's linker, and fails.
    OFFCUT_COMPRESS=fast split -c "$FIXTURES/plain.hip"
  else
    split --offload-compress -c "$FIXTURES/plain.hip"
  fi
  assert_split '.compression == "fast"'
  offcut-bundle list --json plain.o | jq -e '.files[0].containers[0].compression | .method == "zstd" and .version == 2'
  assert_same_code first.o plain.o
}

@test "the linker wrapper is asked once for all sources with the same options, and a hit runs nothing" {
  need_llvm 22
  export OFFCUT_PARTS=2
  CC+=(--offload-arch=gfx1100 -mllvm -amdgpu-early-inline-all=true)
  OFFCUT_TRACE=first.json split -c "$FIXTURES/plain.hip"
  grep -q '"plan device links"' first.json
  mv plain.o first.o
  OFFCUT_TRACE=other.json split -c "$FIXTURES/plain.hip" "$FIXTURES/variables.hip"
  assert_split '.steps == 6 and .steps_cached == 3'
  [[ $(count_lines '"plan device links"' cat other.json) == 0 ]]
  mkdir "o'dd \$ tmp"
  TMPDIR="$PWD/o'dd \$ tmp" split -c "$FIXTURES/plain.hip"
  cmp first.o plain.o
  split -c "$FIXTURES/plain.hip"
  OFFCUT_TRACE=hit.json split -c "$FIXTURES/plain.hip"
  assert_split '.steps_cached == 3'
  assert_lacks '"plan device link' cat hit.json
  cmp first.o plain.o
}

@test "a device link that parts cannot go through runs as planned, on the whole module" {
  echo '@extra = protected addrspace(1) global i32 7' >extra.ll
  "$LLVM/clang++" --target=amdgcn-amd-amdhsa -nogpulib -Wno-override-module -c -emit-llvm extra.ll -o extra.bc
  local option
  CC+=(-flto-partitions=1) # Each would leave a note.
  for option in --defsym=answer=42 extra.bc; do
    stock -Xoffload-linker "$option" -c "$FIXTURES/plain.hip" -o stock.o
    offcut "${CC[@]}" --offload-arch=gfx90a -Xoffload-linker "$option" -c "$FIXTURES/plain.hip" -o whole.o
    assert_report '.result == "split" and (.whole | startswith("the device linker is given"))'
    assert_same_code stock.o whole.o
  done
  sed -i s/extra/other/ extra.ll
  "$LLVM/clang++" --target=amdgcn-amd-amdhsa -nogpulib -Wno-override-module -c -emit-llvm extra.ll -o extra.bc
  offcut "${CC[@]}" --offload-arch=gfx90a -Xoffload-linker extra.bc -c "$FIXTURES/plain.hip" -o whole.o
  code_in whole.o code
  [[ $(count_symbols code '^other$') == 1 ]]
}

@test "messages and depfiles are the stock ones" {
  printf '%s\n' '#include <hip/hip_runtime.h>' '#ifdef __HIP_DEVICE_COMPILE__' '#include "device.h"' '#endif' \
    '__global__ void k(int *p) { int unused; *p = VALUE; }' >k.hip
  touch device.h
  local compile=("${CC[@]}" --offload-arch=gfx90a -Wall -c k.hip -MMD)
  same_outcome "${compile[@]}" -DVALUE=1
  assert_split
  grep -q unused found
  grep -q '^k.o: k.hip' k.d
  grep -q device.h k.d
  same_outcome "${compile[@]}"
  assert_report '.result == "errors"'
  run -1 offcut "${compile[@]}" '-DVALUE=({ asm("no_such_instruction"); 1; })'
  [[ $output == *"invalid instruction"* && $output != *OFFCUT_STRICT* ]]
}

@test "several sources are compiled and linked in one command, and device-only output works" {
  export OFFCUT_PARTS=2
  split -shared "$FIXTURES/plain.hip" "$FIXTURES/arithmetic.hip" -Wl,-z,noexecstack -o both.so
  assert_split '.parts == 4 and .output == "both.so"'
  [[ $(registrations both.so | grep -c '^kernel ') == 7 ]]
  stock --cuda-device-only -c "$FIXTURES/plain.hip" -o stock.hipfb
  split --cuda-device-only -c "$FIXTURES/plain.hip" -o split.hipfb
  assert_same_code stock.hipfb split.hipfb
}

@test "a link of finished objects runs as it is" {
  stock -c "$FIXTURES/plain.hip"
  offcut "${LINK[@]/-fgpu-rdc/-fno-gpu-rdc}" plain.o -o plain.so
  assert_report '.result == "passed-through"'
  [[ $(registrations plain.so | grep -c '^kernel ') == 3 ]]
}

@test "before clang 21, compiles are split and relocatable links fall back" {
  local dir
  for dir in "${COMPILERS[@]}"; do
    use_compiler "$dir"
    ((MAJOR < 19 || MAJOR >= 21)) || break
  done
  ((MAJOR == 19 || MAJOR == 20)) || skip "neither clang 19 nor 20 is installed"
  use_driver new
  build_both "$FIXTURES/plain.hip"
  assert_same_code stock.o split.o
  split -fgpu-rdc -c "$FIXTURES/plain.hip"
  run -1 offcut "${LINK[@]}" plain.o -o plain.so
  [[ $output == *"(new-offload-driver)"* ]]
}
