#!/usr/bin/env bats
# clang's options for side files, remarks, instrumentation and precompiled headers: a miss and a hit leave the stock
# compiler's files and messages.
# needs: hipcc jq llvm python3
# shellcheck disable=SC2030,SC2031  # each test has its own variables

load ../helpers/common
load ../helpers/format
load ../helpers/launcher

setup() {
  launcher_setup
  ask_for_parts
  export OFFCUT_COMPRESS=off
  TARGETS=(--offload-arch=gfx90a --offload-arch=gfx1030)
}

write_source() {
  cat >k.hip <<'END'
#ifdef __HIP__
#include <hip/hip_runtime.h>
#endif
__global__ void one(int *p) { int unused; *p = 1; }
__global__ void many(int *p) { for (int i = 0; i < *p; i++) p[i] = 2; }
static int twice(int x) { return 2 * x; }
int choose(int x) { return x > 1 ? twice(x) : 3; }
END
}

# Runs an older and a newer clang, and the newer with its other driver, without the cost of ROCm's headers.
each_driver() {
  local dir
  for dir in "${COMPILERS[0]}" "${COMPILERS[-1]}"; do
    use_compiler "$dir"
    use_bare
    cd "$(mktemp -d -p "$BATS_TEST_TMPDIR")" || return
    write_source
    "$@"
  done
  ((MAJOR >= 21)) || return 0
  CC+=(-flto-partitions=1 --offload-new-driver) # Several would print remarks in any order.
  "$@"
}

# build_into NAME [offcut] ARG...: all builds run in one folder, which outputs may record. Its files go to NAME.
build_into() {
  local launcher=() name=$1 status=0
  shift
  [[ $1 != offcut ]] || { launcher=(offcut) && shift; }
  rm -rf "$name" work && mkdir -p work/out tmp
  (cd work && TMPDIR=$OLDPWD/tmp "${launcher[@]}" "${CC[@]}" "${TARGETS[@]}" -cuid=fixed -O2 -Wall ../k.hip "$@" >stdout 2>stderr) ||
    status=$?
  echo $status >work/status
  mv work "$name"
}

# like_stock CONDITION ARG...: a miss, whose report meets the jq condition, and a hit leave the stock files. Those that
# match $UNEQUAL need only be there.
like_stock() {
  echo "with ${*:2}"
  build_into stock "${@:2}"
  build_into miss offcut "${@:2}"
  assert_report ".result == \"split\" and .steps_cached < .steps and ($1)"
  build_into hit offcut "${@:2}"
  assert_report '.result == "split" and .steps_cached == .steps'
  diff -r miss hit
  assert_same_text <(cd stock && find . | sort) <(cd hit && find . | sort)
  diff -r --exclude="${UNEQUAL:-none}" stock hit
}

# is_split ARG...
is_split() {
  UNEQUAL=${UNEQUAL:-k.o} like_stock '.whole == null and .parts == 4' -c -o out/k.o "$@"
  assert_same_code stock/out/k.o hit/out/k.o
  assert_same_text <(cd stock && "$NEWEST/llvm-objdump" -dr out/k.o) <(cd hit && "$NEWEST/llvm-objdump" -dr out/k.o)
}

# is_whole TEXT ARG...
is_whole() {
  like_stock "(.whole | contains(\"$1\")) and .parts == 2" "${@:2}"
}

host_side_files() {
  is_split -g -Xarch_host -gsplit-dwarf -Xarch_host --coverage -fstack-usage -fsave-optimization-record \
    --serialize-diagnostics k.dia -H
  grep -q choose hit/out/k.su
  [[ -s hit/out/k.gcno && -s hit/out/k.opt.yaml && -s hit/k.dia ]]
  mv hit work
  "$NEWEST/llvm-dwp" -e work/out/k.o -o k.dwp
  "$NEWEST/llvm-dwarfdump" k.dwp | grep -q '"twice"'
}

@test "side files of the host, or that the host overwrites, leave device code split" {
  each_driver host_side_files
}

@test "the device linker's temporary folder for -gsplit-dwarf is not in the key" {
  write_source
  is_split -gsplit-dwarf -g0
}

device_side_files() {
  [[ ${CC[-1]} != --offload-new-driver ]] || local UNEQUAL=k.o # The stock one names files in the temporary folder.
  is_whole -split-dwarf-file -c -o out/k.o -g -gsplit-dwarf
  [[ -n ${UNEQUAL:-} || -s hit/out/k_gfx90a.dwo ]]
  assert_same_code stock/out/k.o hit/out/k.o
}

@test "a device module with a side file of its own is compiled in one piece" {
  each_driver device_side_files
}

remarks() {
  is_whole -Rpass -c -o out/k.o -Rpass-analysis=kernel-resource-usage -Rpass=inline
  cat hit/stdout hit/stderr | grep -q 'VGPRs: '
  grep -q 'inlined into' hit/stderr
}

@test "remarks are the stock ones" {
  each_driver remarks
}

trace() {
  UNEQUAL='k.[oj]*' is_split -ftime-trace -MMD
  jq -e '.traceEvents | any(.name == "Total Backend")' hit/out/k.json
}

@test "a time trace is that of the whole host compile, even if headers are listed afterwards" {
  use_compiler "${COMPILERS[0]}" # Older jobs name the trace themselves.
  use_bare
  write_source
  trace
  use_compiler "$NEWEST"
  use_bare
  echo "#include \"$PWD/own.h\"" >>k.hip
  touch own.h
  trace
}

@test "instrumented device code is compiled in one piece" {
  write_source
  is_whole -fprofile-instrument -c -o out/k.o -fprofile-instr-generate -fcoverage-mapping
  TARGETS=(--offload-arch={gfx908,gfx90a}:xnack+)
  is_whole -fsanitize=address -c -o out/k.o -fsanitize=address -fgpu-sanitize -Xoffload-linker -z -Xoffload-linker undefs
}

@test "assembly, IR and relocatable code are cached whole" {
  write_source
  is_whole 'no fat binary' -S
  is_whole 'no fat binary' -S -emit-llvm --offload-device-only
  is_whole relocatable -c -fgpu-rdc -g -gsplit-dwarf -fstack-usage
}

@test "an action after -Xclang is left to the compiler, and an error removes old assembly" {
  write_source
  TARGETS=(--offload-arch=gfx90a --offload-device-only -S -o out.s)
  build_into stock -Xclang -emit-pch
  OFFCUT_STRICT=0 build_into ours offcut -Xclang -emit-pch
  assert_report '.fallback == "intermediate-output"'
  diff -r stock ours
  echo 'int broken = ;' >>k.hip
  touch out.s
  run -1 offcut "${CC[@]}" "${TARGETS[@]}" k.hip
  assert_report '.result == "errors"'
  [[ ! -e out.s ]]
}

@test "CUDA: side files, PTX and relocatable code with both drivers" {
  need nvcc
  need_llvm 22
  write_source
  CC=("$LLVM/clang++" -x cuda -Wno-unknown-cuda-version "--cuda-path=$(dirname "$(cuda_bin)")" -nocudainc -nocudalib
    -include "$FIXTURES/bare/cuda_bare.h" -Xcuda-fatbinary -compress=false)
  TARGETS=(--cuda-gpu-arch=sm_{80,90})
  like_stock '.whole == null' -c --coverage -fstack-usage
  is_whole relocatable -c -fgpu-rdc --offload-new-driver
  is_whole relocatable -c -fgpu-rdc --no-offload-new-driver
  is_whole 'no fat binary' -S --cuda-device-only -Qunused-arguments
}

@test "where the host job fails to overwrite a device's file, that stays" {
  write_source
  printf '%s\n' '#ifdef __gfx90a__' '#error for one GPU' '#endif' >>k.hip
  build_into stock -c --serialize-diagnostics k.dia
  build_into ours offcut -c --serialize-diagnostics k.dia
  grep -q 'for one GPU' ours/k.dia
  diff -r stock ours
  echo '__attribute__((device, used)) int only() { return 1; }' >k.hip
  build_into stock -c -fstack-usage
  OFFCUT_STRICT=0 build_into ours offcut -c -fstack-usage
  grep -q only ours/k.su
  cmp stock/k.su ours/k.su
}

@test "OFFCUT_VERIFY leaves Offcut's side files with Offcut's object" {
  write_source
  OFFCUT_VERIFY=1 build_into miss offcut -c -g -gsplit-dwarf -ftime-trace
  assert_report '.verification == "passed" and .steps_cached == 0'
  build_into hit offcut -c -g -gsplit-dwarf -ftime-trace
  assert_report '.steps_cached == .steps'
  diff -r --exclude=stderr miss hit
}

@test "hipcc, with a dollar sign in an argument" {
  use_hipcc
  TARGETS=(--offload-arch=gfx90a)
  # shellcheck disable=SC2016
  local name='a$b'
  echo '__attribute__((global)) void NAME() {}' >k.hip
  CC+=(-nogpuinc -I "$FIXTURES/bare" -include hip/hip_runtime.h)
  UNEQUAL=k.o like_stock '.whole == null' -c "-DNAME=$name" -fstack-usage
  grep -qF "$name" hit/k.su
}

# precompile SIDE HEADER OUTPUT ARG...
precompile() {
  "${CC[@]}" "${TARGETS[@]}" -cuid=fixed -O2 -w "--offload-$1-only" -S -Xclang -emit-pch "$2" -o "$3" "${@:4}"
}

@test "precompiled headers, and the headers that they were made from, are inputs" {
  TARGETS=(--offload-arch=gfx90a)
  write_source
  local value
  local flags=(-c -MD -Xarch_host "-Wp,-include-pch,$PWD/host.pch" -Xarch_device "-Wp,-include-pch,$PWD/device.pch")
  mkdir -p far
  echo '#include "inner.h"' >far/all.h
  echo '__global__ void set(int *p) { *p = VALUE; } int get() { return VALUE; }' >>k.hip
  for value in 1001 2002; do
    echo "#define VALUE $value" >far/inner.h
    precompile host far/all.h host.pch
    precompile device far/all.h device.pch
    UNEQUAL=k.o like_stock '.whole == null and .steps_cached == 0' "${flags[@]}"
    assert_same_code stock/k.o hit/k.o
    "$NEWEST/llvm-objdump" -d hit/k.o | grep -q "$(printf 0x%x $value)"
  done
  grep -q far/inner.h hit/k.d
  echo '#define VALUE 3' >far/inner.h
  build_into stock "${flags[@]}"
  build_into ours offcut "${flags[@]}"
  grep -q 'has been modified since' ours/stderr
  diff -r stock ours
}

@test "a precompiled header in CMake's form, and one that needs another" {
  TARGETS=(--offload-arch=gfx90a)
  write_source
  printf '%s\n' '#pragma once' 'inline int first() { return 1; }' >first.h
  echo 'inline int second() { return 2; }' >second.h
  precompile device "$PWD/first.h" first.pch
  precompile device second.h second.pch -Xclang -include-pch -Xclang "$PWD/first.pch"
  UNEQUAL='k*.hipfb' like_stock '.whole == null' -c -o k.hipfb -MD --offload-device-only -Winvalid-pch \
    -Xclang -include-pch -Xclang "$PWD/first.pch" -Xclang -include -Xclang "$PWD/first.h"
  build_into ours offcut -c --offload-device-only -Xclang -include-pch -Xclang "$PWD/second.pch"
  assert_report '.result == "split" and (.uncacheable | contains("second.pch needs other precompiled files"))'
}
