#!/usr/bin/env bats
# What is recompiled after a change, and that a hit is never stale.
# needs: hipcc jq llvm python3
# shellcheck disable=SC2030,SC2031  # each test has its own variables

load ../helpers/common
load ../helpers/format
load ../helpers/launcher

setup() {
  launcher_setup
  ask_for_parts
  cp "$FIXTURES/plain.hip" .
}

# build ARG...: plain.hip, into plain.o.
build() {
  split -O2 -c plain.hip "$@"
}

# assert_rebuilds ARG...: the cache's answer must be what a build without it gives, and must differ from the last one.
assert_rebuilds() {
  cp plain.o before.o
  build "$@"
  assert_split '.steps_cached < .steps'
  mv plain.o cached.o
  OFFCUT_CACHE=off OFFCUT_REPORT='' offcut "${CC[@]}" --offload-arch=gfx90a -O2 -c plain.hip "$@"
  cmp cached.o plain.o
  run -1 cmp -s before.o plain.o
}

# Builds until the steps are cached, so that a following miss is due to what the test changes.
warm() {
  build "$@"
  build "$@"
  assert_split '.steps_cached == .steps and .parts_compiled == 0'
}

# Appends lines to the source, followed by a kernel that stores VALUE.
use_value() {
  printf '%s\n' "$@" '__global__ void valued(int *p) { *p = VALUE; }' >>plain.hip
}

edits() {
  cp "$FIXTURES/plain.hip" .
  echo '__global__ void line(int *p) { *p = __LINE__; }' >>plain.hip
  warm
  assert_split '.parts == 4'
  sed -i s/1001/1002/ plain.hip
  assert_rebuilds
  assert_split '.parts_compiled == 1'
  sed -i s/2002/2003/ plain.hip
  build
  assert_split '.parts_compiled == 0 and .steps_cached == 0'
  sed -i '2a // a comment' plain.hip
  build
  assert_split '.parts_compiled == 1'
  build --offload-arch=gfx1030
  assert_split '.parts == 8 and .parts_compiled == 4'
  mkdir elsewhere
  cp plain.hip elsewhere/renamed.hip
  cd elsewhere || return
  split -O2 -c renamed.hip -o other.o
  assert_split '.parts_compiled == 0 and .steps_cached == 0'
  code_object_of other.o code
  assert_same_cuid other.o code
}

@test "an edit recompiles only the parts that it touches" {
  each_toolchain edits
}

@test "with -g, an edit within a line recompiles one part, and the checksum is the new one" {
  warm -g
  sed -i s/1001/1002/ plain.hip
  assert_rebuilds -g
  assert_split '.parts == 3 and .parts_compiled == 1'
  code_object_of cached.o code
  [[ $("$NEWEST/llvm-dwarfdump" --debug-line code | grep -c "$(md5sum <plain.hip | cut -c1-32)") -ge 3 ]]
}

@test "touching a file is a hit, and so is undoing an edit" {
  warm
  sed -i s/1001/1002/ plain.hip
  build
  sed -i s/1002/1001/ plain.hip
  build
  assert_split '.steps_cached == 2'
}

@test "a header that only one architecture includes, edited with its size and time kept" {
  echo '#define VALUE 1' >device.h
  use_value '#ifdef __gfx90a__' '#include "device.h"' '#else' '#define VALUE 0' '#endif'
  warm --offload-arch=gfx1030
  cp -p device.h old.h
  echo '#define VALUE 2' >device.h
  touch -r old.h device.h
  assert_rebuilds --offload-arch=gfx1030
  assert_split '.steps_cached == 2 and .parts_compiled == 1'
}

@test "a new header that shadows another, however it is included" {
  local way value=1
  mkdir -p late/sub
  for way in '#include <sub/v.h>' '#include "sub/v.h"' $'#define NAME <sub/v.h>\n#include NAME' \
    $'/* x */ # \\\n include /* y */ <sub/v.h>' ''; do
    rm -rf early
    echo '#define VALUE 0' >late/sub/v.h
    cp "$FIXTURES/plain.hip" .
    use_value "$way"
    set -- -Iearly -Ilate
    [[ -n $way ]] || set -- "$@" -include sub/v.h
    warm "$@"
    mkdir -p early/sub
    echo "#define VALUE $((value++))" >early/sub/v.h
    assert_rebuilds "$@"
  done
  mkdir sub
  echo '#define VALUE 99' >sub/v.h
  assert_rebuilds "$@"
}

@test "__has_include flips, also behind a macro" {
  local test
  mkdir include
  for test in '#if __has_include(<opt.h>)' $'#define HAS(x) __has_include(x)\n#if HAS("opt.h")' \
    $'#define HAS __has_include\n#define AGAIN(...) HAS(__VA_ARGS__)\n#if AGAIN(<opt.h>)'; do
    cp "$FIXTURES/plain.hip" .
    use_value "$test" '#define VALUE 1' '#else' '#define VALUE 2' '#endif'
    warm -Iinclude
    touch include/opt.h
    assert_rebuilds -Iinclude
    rm include/opt.h
    build -Iinclude
    cmp before.o plain.o
  done
}

@test "a step whose inputs cannot be known runs every time, and its parts still hit" {
  local text
  echo data >blob
  for text in $'#define NAME <opt.h>\n#if __has_include(NAME)\n#endif' 'const char *when = __DATE__;' \
    'const char *when = __TIMESTAMP__;' 'asm(".pushsection .rodata; .incbin \"blob\"; .popsection");'; do
    cp "$FIXTURES/plain.hip" .
    echo "$text" >>plain.hip
    build
    build
    assert_split '.steps_cached == 0 and .parts_cached >= 2 and (.uncacheable | startswith("plain.hip uses"))'
  done
  cp "$FIXTURES/plain.hip" .
  build -DWHEN=__TIME__
  assert_split '.uncacheable | contains("__TIME__")'
  printf '%s\n' '// __DATE__ __has_include(X)' 'const char *text = R"x(__TIME__ /* )x";' >>plain.hip
  warm
}

@test "SOURCE_DATE_EPOCH makes __DATE__ cacheable, and is keyed" {
  need_llvm 16
  echo 'const char *when = __DATE__;' >>plain.hip
  SOURCE_DATE_EPOCH=0 warm
  SOURCE_DATE_EPOCH=999999999 assert_rebuilds
}

@test "a header edited during the compile is not cached" {
  echo '#define VALUE 1' >v.h
  mkfifo pause.h
  use_value '#include "v.h"' '#ifdef __HIP_DEVICE_COMPILE__' '#include "gate.h"' '#endif'
  ln -s pause.h gate.h
  # The front end has read v.h by the time it opens the pipe, and goes on when the pipe is closed.
  { exec 4>pause.h && echo '#define VALUE 2' 1<>v.h && rm gate.h && touch gate.h; } 3>&- &
  build
  wait $!
  assert_split '.uncacheable | contains("changed during the compile")'
  assert_rebuilds
}

@test "an include folder swapped during the compile is not cached" {
  local swap
  use_value '#include <v.h>' '#ifdef __HIP_DEVICE_COMPILE__' '#include "gate.h"' '#endif'
  for swap in 'ln -s v1 now|ln -sfn v2 now' 'mv v1 now|mv now v1 && mv v2 now'; do
    rm -rf v1 v2 now gate.h cache
    mkdir v1 v2
    echo '#define VALUE 1' >v1/v.h
    echo '#define VALUE 2' >v2/v.h
    eval "${swap%|*}"
    mkfifo gate.h
    { exec 4>gate.h && eval "${swap#*|}" && rm gate.h && touch gate.h; } 3>&- &
    OFFCUT_JOBS=1 build -Inow # A host compile beside it could look between the two renames.
    wait $!
    assert_rebuilds -Inow
  done
}

@test "a link to a #pragma once header that becomes a copy is a miss" {
  printf '#pragma once\nint defined_once;\n' >a.h
  ln -s a.h b.h
  printf '#include "%s"\n' a.h b.h >>plain.hip
  warm
  cp --remove-destination a.h b.h
  run -1 offcut "${CC[@]}" --offload-arch=gfx90a -O2 -c plain.hip
  [[ $output == *redefinition* ]]
}

@test "another compiler, compiler library or linker is a miss" {
  mkdir -p llvm/bin llvm/lib
  cp -L "$LLVM/clang" llvm/bin/clang++
  cp -L "$LLVM/lld" llvm/bin/lld
  ln -s "$LLVM/clang-offload-bundler" llvm/bin/
  cp -L "$(ldd "$LLVM/clang" | awk '/libz\./ { print $3 }')" llvm/lib/
  export LD_LIBRARY_PATH=$PWD/llvm/lib:$LLVM/../lib
  use_compiler "$PWD/llvm/bin"
  use_bare
  warm
  echo >>llvm/bin/clang++
  build
  assert_split '.steps_cached == 0 and .parts_compiled == 3'
  echo >>llvm/bin/lld
  build
  assert_split '.steps_cached == 1 and .parts_compiled == 0'
  echo >>"$(echo llvm/lib/libz.*)"
  build
  assert_split '.steps_cached == 0 and .parts_compiled == 3'
}

@test "another toolchain behind unchanged scripts is a miss, and a script that hides it is not cached" {
  export OFFCUT_PARTS=1
  mkdir bin real
  printf '#!/bin/sh\nexec "%s" "$@"\n' "$PWD/real/clang++" >bin/clang++
  printf '#!/bin/sh\nexec "%s" "$@"\n' "$PWD/real/lld" >bin/lld
  chmod +x bin/*
  cp -L "$LLVM/clang" real/clang++
  cp -L "$LLVM/lld" real/lld
  export LD_LIBRARY_PATH=$LLVM/../lib
  CC=(bin/clang++ -B bin "${CC[@]:1}" --cuda-device-only -o plain.o)
  warm
  echo >>real/lld
  build
  assert_split '.steps_cached == 0 and .parts_compiled == 0'
  echo >>real/clang++
  build
  assert_split '.steps_cached == 0 and .parts_compiled == 1'
  # shellcheck disable=SC2016  # The script expands these.
  printf '#!/bin/sh\nexec "$(dirname "$0")/../real/lld" "$@"\n' >bin/lld
  OFFCUT_REMOTE_CACHE=$PWD/shared build
  assert_split '.parts_compiled == 1 and (.uncacheable | test("lld is a script"))'
  [[ ! -e shared ]]
  offcut --stats --json | jq -e '.commands_split == 5 and .steps_uncacheable == 1'
}

@test "a file that device assembly includes is followed, however the directive is spelled" {
  local directive
  CC+=(--cuda-device-only -o plain.o)
  for directive in .INCBIN '.inc" "bin'; do
    echo "__attribute__((global)) void k() { asm volatile(\"$directive \\\"blob\\\"\"); }" >plain.hip
    printf '\0\0\200\277' >blob # s_nop 0
    sleep 0.02
    build
    printf '\1\0\200\277' >blob
    assert_rebuilds
  done
}

# device_library VALUE: bitcode that defines from_library().
device_library() {
  echo "int from_library(void) { return $1; }" |
    "$LLVM/clang" --target=amdgcn-amd-amdhsa -nogpulib -O2 -emit-llvm -c -x c - -o library.bc
}

@test "another device library is a miss for its users" {
  use_value 'extern "C" __device__ int from_library();' '#define VALUE from_library()'
  set -- -o plain.o --cuda-device-only -Xclang -mlink-builtin-bitcode -Xclang library.bc
  device_library 1
  warm "$@"
  device_library 2
  assert_rebuilds "$@"
  assert_split '.parts_compiled == 1'
}

@test "an -mllvm flag is a miss, and reaches every part" {
  warm
  set -- -mllvm -amdgpu-kernarg-preload-count=1 --offload-arch=gfx942
  need_llvm 19
  build --offload-arch=gfx942
  assert_rebuilds "$@"
  assert_split '.parts_compiled == 6'
  stock -O2 -c plain.hip "$@" -o stock.o
  assert_same_code stock.o plain.o
}

@test "a changed file of LLVM's options is a miss" {
  need_llvm 19
  set -- -Xclang=@options --offload-arch=gfx942
  echo -mllvm -amdgpu-kernarg-preload-count=0 >options
  warm "$@"
  echo -mllvm -amdgpu-kernarg-preload-count=1 >options
  assert_rebuilds "$@"
}

@test "a changed ignore list or profile list is a miss" {
  echo 'int read_it(int *p) { return *p; }' >>plain.hip
  local option
  for option in '-fsanitize=address -fsanitize-ignorelist=list' '-fprofile-instr-generate -fprofile-list=list'; do
    set -- -w -Xarch_host "${option% *}" -Xarch_host "${option#* }"
    echo 'fun:nothing' >list
    warm "$@"
    echo 'fun:*read_it*' >list
    assert_rebuilds "$@"
  done
}

@test "a plugin is never cached" {
  echo 'int nothing;' | cc -shared -fPIC -x c - -o plugin.so
  OFFCUT_STRICT=0 offcut "${CC[@]}" --offload-arch=gfx90a -fplugin=./plugin.so -c plain.hip
  assert_report '.fallback == "unsupported-option" and .steps == 0'
}

@test "hipcc's variables are followed" {
  use_hipcc
  use_value '#ifndef VALUE' '#define VALUE 0' '#endif'
  warm
  HIPCC_COMPILE_FLAGS_APPEND=-DVALUE=5 assert_rebuilds
}

@test "the native architecture is asked for each time" {
  need_llvm 19
  local arch
  for arch in gfx1030 gfx1100; do
    printf '#!/bin/sh\necho %s\n' $arch >detect
    chmod +x detect
    offcut "${CC[@]}" --offload-arch=native --amdgpu-arch-tool=./detect -O2 -c plain.hip
    assert_split '.parts_compiled == 3'
    offcut-bundle list plain.o | grep -q $arch
  done
}

@test "damaged entries cost time, and are replaced" {
  warm
  cp plain.o good.o
  local file n=0
  while read -r file; do
    case $((n++ % 4)) in
    0) truncate -s -1 "$file" ;;
    1) truncate -s 0 "$file" ;;
    2) printf X | dd of="$file" bs=1 seek=60 conv=notrunc status=none ;;
    3) cp "$previous" "$file" ;;
    esac
    previous=$file
  done < <(find cache/v1 -type f)
  echo '{' >cache/stats
  echo garbage >cache/size
  build
  assert_split '.steps_cached == 0 and .parts_compiled == 3'
  cmp good.o plain.o
  offcut --stats --json | jq -e ".entries_damaged > $n / 2"
  build
  assert_split '.steps_cached == 2'
}

@test "a cache that cannot be written never fails the build" {
  OFFCUT_CACHE=off build
  mv plain.o good.o
  touch file
  OFFCUT_CACHE_DIR=$PWD/file/cache build
  cmp good.o plain.o
  OFFCUT_CACHE_SIZE=10 build
  cmp good.o plain.o
  offcut --stats --json | jq -e '.write_failures > 5 and .cache_entries == 0'
}

@test "a read-only cache still serves, and a full one costs only time" {
  unshare --map-root-user --mount true 2>/dev/null || skip "mount namespaces are not available"
  warm
  cp plain.o good.o
  # shellcheck disable=SC2016  # for the inner shell
  local build=(-ec 'eval "$0"; exec "$@"')
  set -- offcut "${CC[@]}" --offload-arch=gfx90a -O2 -c plain.hip
  unshare --map-root-user --mount sh "${build[@]}" 'mount -o bind,ro cache cache' "$@"
  assert_split '.steps_cached == 2'
  unshare --map-root-user --mount sh "${build[@]}" 'mount -t tmpfs -o size=16k none cache' "$@"
  assert_split '.parts_compiled == 3'
  cmp good.o plain.o
}

@test "many launchers share a small cache, which stays within its size" {
  export OFFCUT_CACHE_SIZE=120K
  local n pids=()
  for n in {1..12}; do
    mkdir "job$n"
    sed "s/1001/$((n % 5 + 2))/" plain.hip >"job$n/plain.hip"
    (cd "job$n" && OFFCUT_JOBS=2 offcut "${CC[@]}" --offload-arch=gfx90a -O2 -cuid=same -c plain.hip) 3>&- &
    pids+=($!)
  done
  for n in "${pids[@]}"; do wait "$n"; done
  jq -se 'length == 12 and all(.result == "split")' "$OFFCUT_REPORT"
  for n in {1..7}; do cmp "job$n/plain.o" "job$((n + 5))/plain.o"; done
  offcut --stats --json | jq -e '.commands_split == 12 and .entries_evicted > 0 and .entries_damaged == 0
    and .cache_bytes > 0 and .cache_bytes <= 120 * 1024'
}

@test "--stats counts, and --clear removes only what is Offcut's" {
  warm
  run -0 offcut --stats
  [[ $output =~ Part\ hits\ +3 && $output =~ Part\ misses\ +3 && $output =~ Whole-step\ hits\ +2 ]]
  touch cache/mine cache/v1/mine
  offcut --clear
  offcut --stats --json | jq -e '.cache_entries == 0 and .part_hits == 0'
  [[ -e cache/mine && -e cache/v1/mine ]]
  build
  assert_split '.parts_compiled == 3'
  OFFCUT_CACHE_DIR='' XDG_CACHE_HOME=$PWD/xdg build
  [[ -d xdg/offcut/v1 ]]
}

@test "another build of Offcut misses the steps, which it shapes, and hits clang's parts" {
  warm
  mv plain.o before.o
  mkdir other
  cp "$(command -v offcut)" other
  PATH=$PWD/other:$PATH build
  assert_split '.steps_cached == .steps'
  echo >>other/offcut
  PATH=$PWD/other:$PATH build
  assert_split '.steps > 0 and .steps_cached == 0 and .parts_compiled == 0 and .parts_cached == .parts'
  cmp before.o plain.o
  # Relocatable packages start programs through the dynamic loader.
  local loader
  loader=$(ldd other/offcut | awk '/ld-linux/ { print $1 }')
  printf '#!/bin/sh\nexec %s "%s" "$@"\n' "$loader" "$PWD/other/real" >other/loaded
  mv other/offcut other/real
  install other/loaded other/offcut
  PATH=$PWD/other:$PATH build
  echo >>other/real
  PATH=$PWD/other:$PATH build
  assert_split '.steps > 0 and .steps_cached == 0'
}

@test "a file that has the language's name is no input of a part" {
  warm
  echo 'extern int unused;' >>plain.hip
  echo 'a program' >hip
  build
  assert_split '.steps_cached == 0 and .parts_compiled == 0'
}
