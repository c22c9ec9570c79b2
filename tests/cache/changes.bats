#!/usr/bin/env bats
# Files that change between builds and during them: a warm build is always the stock one.
# needs: jq llvm older-llvm python3
# shellcheck disable=SC2030,SC2031  # each test has its own variables

load ../helpers/common
load ../helpers/format
load ../helpers/launcher

setup() {
  launcher_setup
  DEVICE=("${CC[@]}" --offload-arch=gfx90a -O2 --cuda-device-only --no-gpu-bundle-output -c)
}

# at_random SEEDS STEPS SOURCE OUTPUT COMMAND...
at_random() {
  local seed seeds=$1
  ! thorough || seeds=$((seeds * 8))
  for ((seed = 1; seed <= seeds; seed++)); do
    mkdir "$BATS_TEST_TMPDIR/$seed"
    cd "$BATS_TEST_TMPDIR/$seed" || return
    "$ROOT/tests/tools/change-files" "$seed" "$2" "$3" "$4" -- "${@:5}" >>../log || { cat ../log && return 1; }
  done
  grep -q 'other machine: a hit at build 1' ../log
  grep -q 'other machine: a hit at build 2' ../log
}

@test "random changes to headers, links and folders, in two checkouts on two machines, under clang" {
  at_random 3 20 k.hip k.o "${CC[@]}" --offload-arch=gfx90a -O2 --no-offload-compress -include hip/hip_runtime.h -MD -MF k.d -c
}

@test "random changes to headers, links and folders, in two checkouts on two machines, under nvcc" {
  need nvcc
  at_random 1 20 k.cu k.ptx nvcc -ptx -MD -MF k.d
}

# Makes k.hip, whose front end reads gen/v.h, asks for gen/maybe.h and then waits at the pipe gate.h.
gated_source() {
  rm -rf gen gen.* gate.h cache
  mkdir gen gen.new
  echo '#define VALUE 0x1111' >gen/v.h
  echo '#define VALUE 0x2222' >gen.new/v.h
  printf '%s\n' '#include "gen/v.h"' '#if __has_include("gen/maybe.h")' '#define MORE 1' '#else' '#define MORE 0' \
    '#endif' '#if __has_include("gate.h")' '#include "gate.h"' '#endif' \
    '__attribute__((global)) void k(int *p) { *p = VALUE + MORE; }' >k.hip
  mkfifo gate.h
  sleep 0.02
}

@test "what changes during a compile is seen by identity, though this machine's clock is an hour ahead" {
  cat >ahead.c <<'END'
#define _GNU_SOURCE
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>
int clock_gettime(clockid_t clock, struct timespec *now)
{
    int result = syscall(SYS_clock_gettime, clock, now);
    now->tv_sec += clock == CLOCK_REALTIME || clock == CLOCK_REALTIME_COARSE ? 3600 : 0;
    return result;
}
END
  cc -shared -fPIC ahead.c -o ahead.so
  local change
  # The pipe itself is the last of the inputs, so the report names the first change.
  for change in 'gen/v.h|echo "#define VALUE 0x2222" 1<>gen/v.h' 'gen|mv gen gen.old && mv gen.new gen' \
    'gen|mv gen gen.old && mv gen.old gen' 'gen/maybe.h|touch gen/maybe.h'; do
    gated_source
    { exec 4>gate.h && eval "${change#*|}" && rm gate.h && touch gate.h; } 3>&- &
    ASAN_OPTIONS=${ASAN_OPTIONS:-}:verify_asan_link_order=0 LD_PRELOAD=$PWD/ahead.so offcut "${DEVICE[@]}" k.hip -o k.co
    wait $!
    assert_split ".uncacheable | endswith(\"/${change%%|*} changed during the compile\")"
    offcut "${DEVICE[@]}" k.hip -o k.co
    assert_split '.steps_cached == 0'
  done
}

@test "a header whose name macros put together is cached from the second build on" {
  mkdir include
  touch include/v_1.h
  sleep 0.02 # Now the header gets newer than its folder, which can therefore not vouch for it.
  echo '#define VALUE 1' >include/v_1.h
  printf '%s\n' '#define TEXT(x) #x' '#define NAME(n) TEXT(v_##n.h)' '#include NAME(1)' \
    '__attribute__((global)) void k(int *p) { *p = VALUE; }' | tee k.hip >other.hip
  sleep 0.02
  offcut "${DEVICE[@]}" -Iinclude k.hip -o k.co
  assert_split '.uncacheable | contains("was not known to be an input")'
  offcut "${DEVICE[@]}" -Iinclude other.hip -o k.co
  offcut "${DEVICE[@]}" -Iinclude other.hip -o k.co
  assert_split '.steps_cached == 1'
}

@test "a link to a folder that becomes a copy is a miss, and a copy of everything is a hit" {
  mkdir a
  printf '#pragma once\n+ 0x1000\n' >a/x.h
  ln -s a b
  printf '__attribute__((global)) void k(int *p) { *p = 0\n#include "a/x.h"\n#include "b/x.h"\n; }\n' >k.hip
  sleep 0.02
  offcut "${DEVICE[@]}" k.hip -o k.co
  mv a old && cp -r old a
  offcut "${DEVICE[@]}" k.hip -o k.co
  assert_split '.steps_cached == 1'
  rm b && cp -r a b
  offcut "${DEVICE[@]}" k.hip -o k.co
  "$LLVM/llvm-objdump" -d k.co | grep -qw 0x2000
}

@test "nvcc's dependency file follows a system folder's link to an equal copy" {
  need nvcc
  mkdir v1 v2
  touch v1/y.h v2/y.h
  printf '#include <y.h>\n__global__ void k() {}\n' >k.cu
  local release
  for release in v1 v2; do
    ln -sfn $release current-release
    sleep 0.02
    offcut nvcc -ptx -isystem "$PWD/current-release" -MD -MF k.d k.cu
    assert_split '.uncacheable == null'
    grep -q "/$release/y.h" k.d
  done
}

@test "a folder's name from a macro is foreseen, as Thrust needs" {
  mkdir -p include/system/gpu
  sleep 0.02
  mkdir include/system/gpu/detail
  echo '#define VALUE 1' >include/system/gpu/detail/v.h
  printf '%s\n' '#define SYSTEM gpu' '#define ROOT system/SYSTEM' '#define HEADER <ROOT/detail/v.h>' '#include HEADER' \
    '__attribute__((global)) void k(int *p) { *p = VALUE; }' >k.hip
  sleep 0.02
  offcut "${DEVICE[@]}" -Iinclude k.hip -o k.co
  assert_split '.uncacheable == null'
}

@test "-MMD lists a header that is named by its absolute path below a system folder, as clang does" {
  mkdir system
  echo '#include "beside.h"' >system/named.h
  touch system/beside.h system/searched.h
  local line
  for line in "#include \"$PWD/system/named.h\"" '#include NAMED' \
    $'#define HAS(x) __has_include(x)\n'"#if HAS(\"$PWD/system/beside.h\")"$'\n#endif'; do
    printf '%s\n' "$line" '#include <searched.h>' '__attribute__((global)) void k() {}' >k.hip
    set -- -isystem "$PWD/system" "-DNAMED=<$PWD/system/named.h>" -include hip/hip_runtime.h -MMD -c k.hip
    stock "$@"
    mv k.d stock.d
    grep -q beside.h stock.d
    for _ in cold cached; do
      split "$@"
      cmp stock.d k.d
    done
  done
}

@test "a pragma that makes an error of a back-end warning fails the build" {
  printf '%s\n' '#include <hip/hip_runtime.h>' '__global__ void k(volatile int *p) {' '#pragma clang loop vectorize(enable)' \
    'while (*p) p[*p] = 0; }' >k.hip
  run -0 split -O2 -c k.hip
  [[ $output == *-Wpass-failed* ]]
  sed -i '1i #pragma clang diagnostic error "-Wpass-failed"' k.hip
  run -1 stock -O2 -c k.hip
  run -1 split -O2 -c k.hip
  [[ $output == *'error: loop not vectorized'* ]]
}
