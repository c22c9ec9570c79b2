#!/usr/bin/env bats
# clang 23 with its defaults, and the plans of clang 24. See helpers/stand_ins.bash for what is real.
# needs: clang-23 jq llvm python3
# shellcheck disable=SC2030,SC2031 # Each test sets its own variables.
load ../../helpers/common
load ../../helpers/format
load ../../helpers/launcher
load ../../helpers/drivers
load ../../helpers/stand_ins

setup_file() {
  make_stand_ins
}

setup() {
  launcher_setup
  use_stand_ins
  use_bare
  CC+=(-O2 -fPIC -no-hip-rt -Wno-unused-command-line-argument)
  export OFFCUT_PARTS=2
}

# link_both OBJECT...: makes stock.so and split.so from relocatable code.
link_both() {
  local link=("${CC[0]}" -B "$LLVM" -nogpulib -O2 -no-hip-rt --offload-arch=gfx90a --hip-link -fgpu-rdc -shared
    "-Wl,-z,noexecstack" "$@")
  "${link[@]}" -o stock.so
  offcut "${link[@]}" -o split.so
}

@test "a compile has the stock code and registrations, uses preambles, and is cached" {
  CC+=(--offload-arch=gfx942:xnack-)
  stock -### -c "$FIXTURES/variables.hip" 2>&1 | grep -q -- --emit-fatbin-only
  stock -c "$FIXTURES/variables.hip" -o stock.o
  OFFCUT_PREAMBLES=always split -c "$FIXTURES/variables.hip" -o split.o
  assert_split '.parts == 4 and .preambles_used == 3'
  assert_same_code stock.o split.o
  assert_same_registration
  cp split.o first.o
  OFFCUT_PREAMBLES=always split -c "$FIXTURES/variables.hip" -o split.o
  assert_split '.steps_cached == 3'
  cmp first.o split.o
}

@test "parts go to a runner, and another checkout takes the compressed result from the shared cache" {
  export OFFCUT_REMOTE_CACHE=$PWD/shared OFFCUT_RUNNER=env
  local folder
  for folder in first second; do
    mkdir "$folder"
    cp "$FIXTURES/plain.hip" "$folder"
    OFFCUT_CACHE_DIR=$PWD/$folder/cache split --offload-compress -c "$PWD/$folder/plain.hip" -o "$folder/plain.o"
    [[ $folder == second ]] || assert_split '.runner_parts == 2'
  done
  assert_split '.steps_cached == 2 and .remote_hits > 0'
  [[ $(compression_of second/plain.o) == zstd ]]
}

@test "its own back end gives the stock code for parts, wherever the plan has that run" {
  local flags
  for flags in -fno-offload-lto --cuda-device-only --no-offload-new-driver; do
    stock "$flags" -ffast-math -c "$FIXTURES/arithmetic.hip" -o stock.o
    split "$flags" -ffast-math -c "$FIXTURES/arithmetic.hip" -o split.o
    assert_split '.parts == 2'
    assert_same_code stock.o split.o
  done
}

@test "a relocatable link has the stock code and registrations" {
  split -fgpu-rdc -c "$FIXTURES/plain.hip" "$FIXTURES/arithmetic.hip"
  link_both plain.o arithmetic.o
  assert_split '.parts == 2'
  assert_same_library stock.so split.so
}

@test "a device linker that appears is noticed, although the linker wrapper is not asked again" {
  mkdir first
  PATH=$PWD/first:$PATH
  split -c "$FIXTURES/plain.hip"
  split -c "$FIXTURES/plain.hip"
  printf '#!/bin/sh\necho "another linker" >&2\nexit 1\n' >first/ld.lld
  chmod +x first/ld.lld
  OFFCUT_TRACE=trace.json run -1 split -c "$FIXTURES/plain.hip"
  [[ $output == *"another linker"* ]]
  assert_lacks '"plan device links"' cat trace.json
}

@test "a triple that names the processor gives that processor's code" {
  CC+=(--offload-targets=amdgpu9.0a-amd-amdhsa --cuda-device-only --no-gpu-bundle-output)
  stock -S -emit-llvm "$FIXTURES/shared_memory.hip" -o k.ll
  grep -q '^target triple = "amdgpu9.0a-amd-amdhsa"' k.ll
  stock -c "$FIXTURES/shared_memory.hip" -o stock.co
  OFFCUT_PARTS=1000 split -c "$FIXTURES/shared_memory.hip" -o split.co
  assert_split '.parts == 3'
  assert_same_code stock.co split.co
  offcut-check split.co
}

@test "clang 24's compiles are split, cached and labelled by processor" {
  CC[0]=$LLVM/clang-24
  CC+=(--offload-arch=gfx1100)
  stock -### -c "$FIXTURES/plain.hip" 2>plan
  grep -q '"-triple" "amdgpu11.00-amd-amdhsa"' plan
  assert_lacks '"-target-cpu" "gfx' cat plan
  stock -c "$FIXTURES/plain.hip" -o stock.o
  OFFCUT_TRACE=trace.json split -c "$FIXTURES/plain.hip" -o split.o
  assert_split '.parts == 4'
  grep -q '"gfx1100 front end"' trace.json
  assert_same_code stock.o split.o
  assert_same_registration
  split -c "$FIXTURES/plain.hip" -o split.o
  assert_split '.steps_cached == 3'
}

@test "clang 24's relocatable links are split" {
  CC[0]=$LLVM/clang-24
  split -fgpu-rdc -c "$FIXTURES/plain.hip"
  link_both plain.o
  assert_split '.parts == 2'
  assert_same_library stock.so split.so
}
