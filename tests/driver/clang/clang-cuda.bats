#!/usr/bin/env bats
# clang as the CUDA compiler: split builds against the stock compiler's, judged by cuobjdump.
# needs: cuobjdump jq llvm nvcc12 older-llvm python3
# shellcheck disable=SC2030,SC2031  # each test is meant to have its own variables

load ../../helpers/common
load ../../helpers/format
load ../../helpers/cuda

FIXTURES=$ROOT/tests/fixtures
THREE_TARGETS=(--cuda-gpu-arch=sm_{80,90,100})

# use_toolkit NVCC: sets FULL to a command for the selected clang, and CC to one that reads no CUDA headers.
use_toolkit() {
  FULL=("$LLVM/clang++" -x cuda -std=c++17 -Wno-unknown-cuda-version "--cuda-path=$(dirname "$(cuda_bin "$1")")")
  CC=("${FULL[@]}" -nocudainc -nocudalib -include "$FIXTURES/bare/cuda_bare.h")
}

setup() {
  cuda_setup
  find_compilers
  need_llvm 22 # Older ones do not know CUDA 13's fatbinary.
  use_toolkit nvcc
}

# The launcher's latest command was put together from parts, and met the jq condition if one is given.
assert_split() {
  assert_report ".result == \"split\" and .fallback == null and .whole == null and .parts > 0 and (${1:-true})"
}

split() {
  offcut "${CC[@]}" --cuda-gpu-arch=sm_80 "$@" && assert_split
}

stock() {
  "${CC[@]}" --cuda-gpu-arch=sm_80 "$@"
}

# same_code ARG...: makes stock.o, and split.o with every kernel that may stand alone in a part of its own.
same_code() {
  "${CC[@]}" -c "$@" -o stock.o
  OFFCUT_PARTS=1000 offcut "${CC[@]}" -c "$@" -o split.o
  cmp -s stock.o split.o || assert_same_sass stock.o split.o # Disassembling is most of this suite's time.
}

# The same for cubins for sm_80, which is quicker.
same_cubin() {
  same_code --cuda-gpu-arch=sm_80 --cuda-device-only "$@"
}

assert_same_host_code() {
  assert_same_text <("$LLVM/llvm-objdump" -drt "$1" | tail -n +3) <("$LLVM/llvm-objdump" -drt "$2" | tail -n +3)
}

# Prints how many jobs of the trace have a name that matches.
count_jobs() {
  count_lines "^($1)\$" jq -er '.[].name' "$OFFCUT_TRACE"
}

write_kernels() {
  local name
  for name in a b c; do
    echo "__global__ void $name(float *p, int n) { while (n--) p[n] *= p[n / 3] + \"$name's string\"[n]; }"
  done >k.cu
  echo 'int host() { a<<<1, 1>>>(0, 1); return 1; }' >>k.cu
}

@test "shared variables are one object each, and the host registers them" {
  same_code -O3 "${THREE_TARGETS[@]}" -cuid=fixed "$CUDA_FIXTURES/variables.cu"
  assert_split '.parts == 3 * 7'
  assert_same_host_code stock.o split.o
}

@test "calls through pointers and vtables" {
  same_code -O3 "${THREE_TARGETS[@]}" "$CUDA_FIXTURES/pointers.cu"
  assert_split '.parts == 3 * 3'
}

@test "pointers that become direct calls do not tie kernels, and one that does not joins the parts" {
  sed /hip_runtime/d "$FIXTURES/direct_calls.hip" >direct.cu
  same_cubin -O3 direct.cu
  assert_split '.parts == 5'
  same_cubin -O3 -DHIDDEN_CALL direct.cu
  assert_split '.parts == 9'
}

@test "static and dynamic shared memory" {
  same_code -O3 "${THREE_TARGETS[@]}" "$CUDA_FIXTURES/shared_memory.cu"
  assert_split '.parts == 3 * 5'
}

@test "recursion, stored addresses, and static, template and anonymous kernels" {
  same_code -O3 "${THREE_TARGETS[@]}" "$CUDA_FIXTURES/linkage.cu"
  assert_split '.parts == 3 * 11'
}

@test "aliases, and what the optimiser makes up, merges or specialises" {
  same_code -O3 "${THREE_TARGETS[@]}" "$FIXTURES/layout.cu"
  assert_split '.parts == 3 * 13'
}

@test "printf, assert and malloc stay together, and libdevice's users do not" {
  CC=("${FULL[@]}")
  same_code -O3 "${THREE_TARGETS[@]}" "$CUDA_FIXTURES/printf.cu"
  assert_split '.parts == 3 * 5'
}

@test "floating-point options give the stock instructions" {
  CC=("${FULL[@]}" -nocudainc -include "$FIXTURES/bare/cuda_bare.h")
  local flags
  for flags in -ffp-contract=fast -ffp-contract=off -ffast-math -fgpu-flush-denormals-to-zero; do
    same_cubin -O3 "$flags" "$CUDA_FIXTURES/arithmetic.cu"
    assert_split '.parts == 4'
    cksum <stock.o >>sums
  done
  [[ $(sort -u sums | wc -l) == 4 ]] # The fixture must be able to tell.
}

@test "-O0 is split, and unused variables keep their addresses" {
  same_cubin -O0 "$FIXTURES/layout.cu"
  assert_split '.parts == 13'
}

@test "line information is split, and gives the same instructions the same lines" {
  local flags side
  cp "$CUDA_FIXTURES/shared_memory.cu" .
  for flags in -g -gline-tables-only; do
    local command=(-O2 "$flags" "-ffile-prefix-map=$PWD=/mapped" --cuda-device-only -c shared_memory.cu)
    stock "${command[@]}" -o stock.o
    OFFCUT_PARTS=1000 split "${command[@]}" -o split.o
    assert_split '.parts == 5'
    for side in stock split; do
      nvdisasm --print-code --print-line-info $side.o >$side.lines
    done
    grep -q '"/mapped/shared_memory.cu", line' stock.lines
    diff stock.lines split.lines
  done
}

# whole CAUSE ARG...: the module is compiled in one piece to the stock code, and is a hit the next time.
whole() {
  same_cubin "${@:2}"
  assert_report ".result == \"split\" and (.whole | test(\"$1\"))"
  mv split.o first.o
  OFFCUT_PARTS=1000 offcut "${CC[@]}" -c --cuda-gpu-arch=sm_80 --cuda-device-only "${@:2}" -o split.o
  assert_report '.parts_compiled == 0 and .steps_cached == .steps'
  cmp first.o split.o
}

@test "what cannot be joined is compiled whole, and cached" {
  write_kernels
  whole "debug information" -O0 -g k.cu
  # CUDA source can express neither of these.
  echo 'module asm ".global .u32 outside;"' >assembly.ll
  printf '%s\n' 'define void @start() { ret void }' \
    '@llvm.global_ctors = appending global [1 x {i32, ptr, ptr}] [{i32, ptr, ptr} {i32 1, ptr @start, ptr null}]' \
    >constructor.ll
  local cause
  for cause in assembly constructor; do
    "$LLVM/clang++" -cc1 -triple nvptx64-nvidia-cuda -w -emit-llvm-bc $cause.ll
    whole $cause -O2 -Xclang -mlink-bitcode-file -Xclang $cause.bc k.cu
  done
}

@test "parts that disagree are compiled whole, and warnings are not repeated" {
  cat >aligned.cu <<'END'
__device__ char bytes[16];
__global__ void narrow(char *p) { int unused; *p = bytes[*p]; }
__global__ void wide(long *p) { long word; __builtin_memcpy(&word, bytes, 8); *p = word; }
END
  whole "disagree about bytes" -O2 aligned.cu
  stock -O2 -Wall -c aligned.cu 2>stock.log
  OFFCUT_PARTS=2 offcut "${CC[@]}" --cuda-gpu-arch=sm_80 -O2 -Wall -c aligned.cu 2>split.log
  assert_report '.whole != null'
  grep -q unused stock.log
  diff stock.log split.log
}

@test "an edit recompiles its own part, and nothing else does" {
  export OFFCUT_PARTS=3 OFFCUT_TRACE=$PWD/trace.json
  write_kernels
  split -O2 -c k.cu
  assert_split '.parts_compiled == 3'
  cp k.o first.o
  rm trace.json
  split -O2 -c k.cu
  [[ $(count_jobs 'host|.* front end|ptxas') == 0 ]]
  cmp first.o k.o

  sed -i '1i// a comment' k.cu
  sed -i 's/return 1/return 2/' k.cu
  split -O2 -c k.cu -o renamed.o
  assert_split '.parts_compiled == 0'
  [[ $(count_jobs host) == 1 && $(count_jobs ptxas) == 0 ]]

  sed -i "s/\"a's string\"\[n\]/\"two\"[n] + \"strings\"[n]/" k.cu
  split -O2 -c k.cu
  assert_split '.parts_compiled == 1'
  stock -O2 -c k.cu -o stock.o
  assert_same_sass stock.o k.o

  split -O2 --cuda-gpu-arch=sm_90 -c k.cu
  assert_split '.parts == 6 and .parts_compiled == 3'
  split -O2 -Xcuda-ptxas -O1 -c k.cu
  assert_split '.parts_compiled == 0'
  [[ $(count_jobs ptxas) == 3 ]]
}

@test "the object does not depend on jobs, cache or temporary folder" {
  write_kernels
  mkdir "other tmp"
  local flags=(-O2 -g --cuda-gpu-arch=sm_90 --cuda-include-ptx=all -c k.cu)
  OFFCUT_JOBS=1 split "${flags[@]}"
  mv k.o first.o
  OFFCUT_JOBS=3 OFFCUT_CACHE=off TMPDIR="$PWD/other tmp" split "${flags[@]}"
  cmp first.o k.o
}

@test "the fat binary has the stock entries, with either driver" {
  write_kernels
  local flags words
  for flags in "" --cuda-include-ptx=sm_90 "--cuda-include-ptx=all --no-cuda-include-ptx=sm_90" \
    --no-offload-new-driver; do
    read -ra words <<<"-O2 --cuda-gpu-arch=sm_90 $flags -c k.cu"
    stock "${words[@]}"
    cuobjdump -lelf -lptx k.o >stock.list
    split "${words[@]}"
    cuobjdump -lelf -lptx k.o | diff stock.list -
    [[ $flags != *=sm_90 ]] || grep -q ptx stock.list
  done
  # What a driver would compile for a later GPU.
  split -O2 --cuda-include-ptx=all -c k.cu
  cuobjdump -xptx all k.o
  ptxas -O2 -arch=sm_90 ./*.ptx -o later.cubin
  [[ $(cuobjdump -res-usage later.cubin | grep -c Function) == 3 ]]
}

@test "device-only output is a cubin for each architecture" {
  write_kernels
  mkdir stock
  (cd stock && stock -O2 --cuda-gpu-arch=sm_90 --cuda-device-only -c ../k.cu)
  split -O2 --cuda-gpu-arch=sm_90 --cuda-device-only -c k.cu
  assert_report '.compression == null'
  assert_same_text <(cd stock && ls ./*.o) <(ls ./*.o)
  assert_same_sass {stock,.}/k-cuda-nvptx64-nvidia-cuda-sm_90.o
}

@test "cubins are compressed, unless the command or the settings say otherwise" {
  write_kernels
  stock -O2 -c k.cu -o stock.o
  split -O2 -c k.cu -o auto.o
  assert_report '.compression == "fast"'
  OFFCUT_COMPRESS=off split -O2 -c k.cu -o off.o
  split -O2 -w --no-offload-compress -c k.cu -o declined.o
  split -O2 -Xcuda-fatbinary --compress-mode=none -c k.cu -o none.o
  run -1 grep -qF .nv.info auto.o
  local name
  for name in off declined none; do
    grep -qF .nv.constant0._Z1aPfi $name.o
  done
  assert_same_sass stock.o auto.o
}

@test "the host compile waits under ASan and LTO, and runs once" {
  export OFFCUT_TRACE=$PWD/trace.json OFFCUT_COMPRESS=off
  # Without literals, whose names differ, the fat binary has the stock size, which ASan records.
  echo '__global__ void a(int *p) { *p = 1; } __global__ void b(int *p) { *p = 2; }' >k.cu
  same_code -O2 --cuda-gpu-arch=sm_80 -cuid=fixed -Xarch_host -fsanitize=address k.cu
  assert_split
  [[ $(count_jobs host) == 1 ]]
  "$LLVM/llvm-nm" split.o | grep -q __asan_init
  assert_same_host_code stock.o split.o
  split -O2 -flto -c k.cu -o bitcode.o
  [[ $(count_jobs host) == 2 ]]
  "$LLVM/clang++" -Wno-override-module -c -x ir bitcode.o -o native.o
  assert_same_sass stock.o native.o
}

@test "a program is compiled and linked, and so is a file without device code" {
  write_kernels
  echo 'int host(); int main() { return host() - 1; }' >main.cu
  split -O2 k.cu main.cu -L "$(cuda_bin)/../lib64" -lcudart_static -ldl -lpthread -o program
  ./program
  stock -O2 -c k.cu
  assert_same_sass k.o program
}

@test "messages and status are the compiler's, on a hit too" {
  write_kernels
  echo '__global__ void warns() { int unused; }' >>k.cu
  local flags=(-O2 -Wall --cuda-gpu-arch=sm_90 -Xcuda-ptxas -v -c k.cu) round
  stock "${flags[@]}" 2>&1 | grep -v 'Compile time' >stock.log
  grep -q 'Used .* registers' stock.log
  for round in miss hit; do
    split "${flags[@]}" 2>$round.log
    grep -v 'Compile time' $round.log | diff stock.log -
  done
  run -1 stock -Werror "${flags[@]}"
  local expected=$output
  run -1 offcut "${CC[@]}" --cuda-gpu-arch=sm_80 -Werror "${flags[@]}"
  assert_report '.result == "errors"'
  [[ $output == "$expected" ]]

  echo '__device__ int missing(); __global__ void calls(int *p) { *p = missing(); }' >>k.cu
  OFFCUT_STRICT=0 run ! offcut "${CC[@]}" --cuda-gpu-arch=sm_80 -O2 -c k.cu
  assert_report '.fallback == "job-failed"'
  [[ $(grep -c "Unresolved extern function" <<<"$output") == 1 ]]
}

@test "a header that only device code includes is in the depfile, and its edits count" {
  printf '%s\n' '#ifdef __CUDA_ARCH__' '#include "device.h"' '#else' '#define VALUE 0' '#endif' \
    '__global__ void k(int *p) { *p = VALUE; }' >k.cu
  echo '#define VALUE 0x1234' >device.h
  split -O2 -MMD -MF deps -MT target -c k.cu
  [[ $(head -n 1 deps) == "target: k.cu"* ]]
  grep -q device.h deps
  echo '#define VALUE 0x5678' >device.h
  split -O2 -MMD -MF deps -MT target -c k.cu
  cuobjdump -sass k.o | grep -q 0x5678
}

@test "what is not understood falls back with its reason" {
  write_kernels
  echo -O1 >options
  printf '%s\n' '#!/bin/sh' 'echo "Cuda compilation tools, release 99.1, V99.1.0"' >future
  chmod +x future
  local words
  while read -ra words; do
    run -1 offcut "${CC[@]}" --cuda-gpu-arch=sm_80 "${words[@]:1}" k.cu
    [[ $output == *"(${words[0]})"* ]]
  done <<END
intermediate-output -save-temps -c
unsupported-option -Xcuda-ptxas --options-file=options -c
unknown-plan -Xcuda-fatbinary --embedded-fatbin=k.c -c
unknown-toolkit --ptxas-path=./future -c
END
  OFFCUT_STRICT=0 offcut "${CC[@]}" --cuda-gpu-arch=sm_80 -save-temps -c k.cu
  assert_report '.fallback == "intermediate-output"'
  [[ -s k.o ]]
}

@test "every clang, with CUDA 12" {
  need_nvcc12
  local dir
  for dir in "${COMPILERS[@]}"; do
    use_compiler "$dir"
    use_toolkit "$NVCC"
    same_code -O3 --cuda-gpu-arch=sm_80 --cuda-feature=+ptx75 "$FIXTURES/layout.cu"
    assert_split '.parts >= 12'
  done
}
