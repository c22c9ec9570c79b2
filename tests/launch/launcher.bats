#!/usr/bin/env bats
# The launcher gives the outputs, messages and exit status of the compiler.
# needs: ccache comgr hipcc jq llvm python3 sccache
# shellcheck disable=SC2030,SC2031  # each test has its own variables

load ../helpers/common
load ../helpers/format
load ../helpers/launcher
load ../helpers/comgr

setup() {
  launcher_setup
  ask_for_parts
  cp "$FIXTURES/plain.hip" .
}

# same_behaviour ARG...: the stock compiler and the launcher, cold and then cached, print and return the same.
same_behaviour() {
  local expected=0 round status
  stock "$@" >stock.out 2>stock.err || expected=$?
  for round in cold cached; do
    status=0
    offcut "${CC[@]}" --offload-arch=gfx90a "$@" >"$round.out" 2>"$round.err" || status=$?
    # After an error, hipcc 7 adds a line of its own.
    diff -I '^failed to execute:' stock.out "$round.out"
    diff -I '^failed to execute:' stock.err "$round.err"
    ((status == expected))
  done
}

two_architectures() {
  build_both -O3 --offload-arch=gfx1030 "$FIXTURES/plain.hip"
  assert_split '.parts == 6 and .parts_compiled == 6'
  assert_same_code stock.o split.o
  assert_same_registration
  assert_same_code stock.o split.o.hipfb
  # Host and device carry the same unit ID.
  code_object_of split.o code
  assert_same_cuid split.o code
}

@test "-c: the object links and registers like the stock one" {
  each_toolchain two_architectures
}

one_part_is_stock() {
  kernels only >one.hip
  [[ ${CC[0]} == hipcc ]] && sed -i -e 1,3d -e '4i #include <hip/hip_runtime.h>' one.hip
  stock -O2 -cuid=fixed -c one.hip -o stock.o
  OFFCUT_COMPRESS=off split -O2 -cuid=fixed -c one.hip -o split.o
  assert_split '.parts == 1'
  assert_same_code stock.o split.o
  code_object_of stock.o stock.co
  code_object_of split.o split.co
  assert_same_text <("$NEWEST/clang-offload-bundler" --list --type=o --input=stock.co.hipfb | sort) \
    <("$NEWEST/clang-offload-bundler" --list --type=o --input=split.co.hipfb | sort)
  cmp -n 100 stock.co.hipfb split.co.hipfb
}

@test "one kernel is one part, in a bundle with the stock entries" {
  each_toolchain one_part_is_stock
}

no_device_code() {
  echo 'int answer() { return 42; }' >none.hip
  split -O2 -c none.hip -o none.o
  assert_split '.parts == 1'
  "$NEWEST/llvm-nm" none.o | grep -q 'T _Z6answerv'
}

@test "a file with no device code" {
  each_toolchain no_device_code
}

device_only() {
  local flags=(--cuda-device-only --gpu-bundle-output -c)
  [[ ${CC[0]} == hipcc ]] && flags=(--genco)
  stock -O3 --offload-arch=gfx1030 "${flags[@]}" "$FIXTURES/plain.hip" -o stock.hipfb
  split -O3 --offload-arch=gfx1030 "${flags[@]}" "$FIXTURES/plain.hip" -o split.hipfb
  assert_same_code stock.hipfb split.hipfb
  stock -O3 --cuda-device-only --no-gpu-bundle-output -c "$FIXTURES/plain.hip" -o stock.co
  split -O3 --cuda-device-only --no-gpu-bundle-output -c "$FIXTURES/plain.hip" -o split.co
  assert_same_code stock.co split.co
}

@test "--genco and device-only output, bundled or bare" {
  each_toolchain device_only
}

@test "compile and link in one command, with several sources and an archive" {
  use_hipcc
  printf '%s\n' '#include <hip/hip_runtime.h>' '#include <cstdio>' '__global__ void k(int *p) { *p = 1; }' \
    'int host_value(); extern "C" int from_c();' 'int main() { printf("%d %d\n", host_value(), from_c()); }' >main.hip
  echo 'int from_c(void) { return 7; }' >c.c
  cc -c c.c
  ar rc libc7.a c.o
  split -O2 main.hip plain.hip -L. -lc7 -o program
  assert_split '.parts == 4'
  [[ $(./program 2>/dev/null) == "2002 7" ]]
  offcut-bundle list --json program | jq -e '[.files[0].containers[].entries[].kernel_count // empty] == [1, 3]'
}

@test "a link error is the compiler's own, and leaves no program" {
  use_hipcc
  run offcut hipcc --offload-arch=gfx90a plain.hip -o program
  ((status == 1))
  [[ $output == *"undefined reference to"*"linker command failed"* && $output != *OFFCUT_STRICT* ]]
  [[ ! -e program ]]
}

@test "several sources with -c" {
  kernels other >other.hip
  split -O2 -c plain.hip other.hip
  assert_split '.parts == 4'
  "$NEWEST/llvm-nm" plain.o | grep -q host_value
  "$NEWEST/llvm-nm" other.o | grep -q other
}

warnings() {
  printf '%s\n' '#include <hip/hip_runtime.h>' '__global__ void a(int *p) { int unused; *p = 1; }' \
    '__global__ void b(int *p) { *p = 2; }' '__global__ void c(int *p) { *p = 3; }' >warn.hip
  same_behaviour -Wall -Wno-such-thing -lm --offload-arch=gfx1030 -c warn.hip
  assert_split '.parts == 6 and .steps_cached == 3'
  [[ $(grep -c 'unused variable' cached.err) == 3 ]]
  rm warn.o
  same_behaviour -Wall -Werror --offload-arch=gfx1030 -c warn.hip
  assert_report '.result == "errors" and .fallback == null'
  [[ ! -e warn.o ]]
}

@test "warnings are replayed exactly, with and without -Werror" {
  each_toolchain warnings
}

@test "an error in host code alone, or for one architecture alone" {
  printf '%s\n' '#warning always' '#ifndef __HIP_DEVICE_COMPILE__' 'int broken = ;' '#endif' | cat plain.hip - >host.hip
  same_behaviour --offload-arch=gfx1030 -c host.hip
  assert_report '.result == "errors"'
  printf '%s\n' '#warning always' '#ifdef __gfx90a__' '#include "missing.h"' '#endif' | cat plain.hip - >arch.hip
  same_behaviour --offload-arch=gfx1030 -c arch.hip
  assert_report '.result == "errors"'
  [[ ! -e host.o && ! -e arch.o ]]
}

@test "a back-end error in one kernel has the stock message and status" {
  echo '__global__ void bad() { asm volatile("no_such_instruction"); }' >>plain.hip
  same_behaviour -O2 -c plain.hip
  assert_report '.fallback == "part-failed"'
  grep -q 'plain.hip:9:.*invalid instruction' cached.err
  OFFCUT_STRICT=0 same_behaviour -O2 -c plain.hip
}

@test "a back-end warning is printed once, on a cache hit too" {
  printf '%s\n' '#include <hip/hip_runtime.h>' \
    '__device__ __attribute__((noinline)) int deep(int n) { volatile int room[300]; room[n] = n; return room[2]; }' \
    '__global__ void a(int *p) { *p = deep(*p); }' '__global__ void b(int *p) { *p = deep(p[1]); }' >deep.hip
  local out
  for out in cold.o cold.o other.o; do
    [[ $out == cold.o ]] || echo 'extern int unused;' >>deep.hip
    OFFCUT_PARTS=2 split -O2 -Wframe-larger-than=1000 -c deep.hip -o $out 2>err
    [[ $(grep -c 'stack frame size.*deep' err) == 1 ]]
  done
  assert_split '.parts == 2 and .parts_compiled == 0 and .steps_cached == 0'
}

@test "a back-end warning that a pragma silences does not fail a -Werror build" {
  printf '%s\n' '#pragma clang diagnostic ignored "-Wpass-failed"' '#include <hip/hip_runtime.h>' \
    '__global__ void a(int *p, int n) {' '#pragma clang loop unroll(full)' 'for (int i = 0; i < n; i++) p[i] = i; }' >loop.hip
  stock -O2 -Werror -c loop.hip -o stock.o
  OFFCUT_STRICT=0 offcut "${CC[@]}" --offload-arch=gfx90a -O2 -Werror -c loop.hip -o split.o
  assert_report '.fallback == "part-failed"'
  assert_same_code stock.o split.o
}

@test "messages are coloured on a terminal, as the compiler's are" {
  need script
  echo '#warning coloured' >>plain.hip
  TERM=xterm SHELL=$BASH script -qec "${CC[*]@Q} --offload-arch=gfx90a -lm -c plain.hip" /dev/null >stock.tty
  TERM=xterm SHELL=$BASH script -qec "offcut ${CC[*]@Q} --offload-arch=gfx90a -lm -c plain.hip" /dev/null >split.tty
  assert_split
  grep -q $'\033' stock.tty
  cmp stock.tty split.tty
}

depfiles() {
  mkdir 'sp ace' system
  echo '#include <sys.h>' >'sp ace/dé#$.h'
  touch system/sys.h device.h arch.h
  printf '%s\n' '#include "dé#$.h"' | cat "$FIXTURES/plain.hip" - >k.cpp
  local flags
  for flags in -MD '-MMD -MP'; do
    # shellcheck disable=SC2086  # two options
    set -- -x hip $flags -I 'sp ace' -isystem "$PWD/system" -MT 'a b' -MQ 'c$' -c k.cpp
    stock "$@" -MF stock.d
    split "$@" -MF split.d
    # Ours goes on where the host's list ends.
    assert_same_text <(tr -s ' \\\n' '\n' <stock.d | sort -u | grep -v '^/usr/') \
      <(tr -s ' \\\n' '\n' <split.d | sort -u | grep -v '^/usr/')
    [[ $flags == -MD || ${CC[0]} == hipcc ]] || assert_same_text <(grep . stock.d) <(grep . split.d)
  done
  printf '%s\n' '#ifdef __HIP_DEVICE_COMPILE__' '#include "device.h"' '#endif' '#ifdef __gfx1030__' '#include "arch.h"' '#endif' >>k.cpp
  for _ in cold cached; do
    rm -f k.d
    split -x hip -MMD --offload-arch=gfx1030 -I 'sp ace' -isystem "$PWD/system" -c k.cpp
    grep -q '^k.o: k.cpp' k.d
    grep -q device.h k.d
    grep -q arch.h k.d
    run -1 grep sys.h k.d
  done
}

@test "depfiles are the stock ones, and also list headers of device code alone" {
  each_toolchain depfiles
}

@test "-MMD keeps a user's header that also lies under a system folder" {
  mkdir inc src
  mv plain.hip src
  touch inc/forced.h mine.h
  echo '#include "mine.h"' >>src/plain.hip
  C_INCLUDE_PATH=/opt/none: split -MMD -I. -c src/plain.hip
  grep -q mine.h plain.d
  split -MMD -iquote . -isystem . -c src/plain.hip
  grep -q mine.h plain.d
  ln -sf real.d plain.d
  touch real.d
  split -MMD -I. -isystem "$PWD/inc" -include "$PWD/inc/forced.h" -c src/plain.hip
  grep -q forced.h real.d
}

@test "a response file on a pipe is left for the compiler" {
  echo 'static_assert(FROM_PIPE, "");' >>plain.hip
  OFFCUT_STRICT=0 offcut "${CC[@]}" --offload-arch=gfx90a @<(echo -DFROM_PIPE) -c plain.hip
  assert_report '.fallback == "unsupported-option"'
}

@test "response files, nested and quoted, and paths with spaces and accents" {
  mkdir 'my dïr'
  mv plain.hip 'my dïr/kérnel one.hip'
  echo 'static_assert(sizeof TEXT == 6, "");' >>'my dïr/kérnel one.hip'
  printf '\xef\xbb\xbf-O3\r\n"-DTEXT=\\"a $`b \\""\r\n' | sed 's/b \\/b\\/' >inner.rsp
  echo "@inner.rsp -c 'my dïr/kérnel one.hip'" >outer.rsp
  stock @outer.rsp -o stock.o
  mkdir 'tmp "x"'
  TMPDIR=$PWD/'tmp "x"' split @outer.rsp -o 'my dïr/öut put.o'
  assert_same_code stock.o 'my dïr/öut put.o'
  [[ $(count_lines . ls -A 'tmp "x"') == 0 ]]
  printf '"%s"\n' "${CC[@]}" --offload-arch=gfx90a @outer.rsp -o own.o >own.rsp
  offcut @own.rsp
  assert_split
}

@test "commands that compile no device code pass through, even when strict" {
  same_behaviour -E plain.hip
  assert_report '.result == "passed-through" and .fallback == null'
  same_behaviour -M plain.hip
  same_behaviour -fsyntax-only plain.hip
  same_behaviour --version
  same_behaviour --no-such-option -c plain.hip
  same_behaviour -c missing.hip
  echo 'int main(void) { return 3; }' >plain.c
  local compiler
  for compiler in cc "$LLVM/clang"; do
    offcut "$compiler" plain.c -o program
    assert_report '.result == "passed-through"'
    run -3 ./program
  done
  offcut "${CC[@]}" --offload-arch=gfx90a -v -c plain.hip 2>verbose
  grep -q 'search starts here' verbose
  run -127 offcut no-such-clang -c plain.hip
}

@test "what is not split falls back with a counted reason, and fails when strict" {
  local case
  for case in 'intermediate-output -c -save-temps' 'extra-output -c -save-stats' 'extra-output -c -MJ entry.json'; do
    read -ra words <<<"$case"
    run -1 offcut "${CC[@]}" --offload-arch=gfx90a --cuda-device-only "${words[@]:1}" plain.hip -o out
    [[ $output == *"OFFCUT_STRICT is set"*"(${words[0]})"* && ! -e out ]]
    OFFCUT_STRICT=0 offcut "${CC[@]}" --offload-arch=gfx90a --cuda-device-only "${words[@]:1}" plain.hip -o out
    assert_report ".fallback == \"${words[0]}\" and .parts == 0"
    rm out
  done
  offcut --stats --json | jq -e '.fallbacks["intermediate-output"] == 2 and .fallbacks["extra-output"] == 4'
}

@test "standard input and output, and /dev/null" {
  OFFCUT_STRICT=0 offcut "${CC[@]}" --offload-arch=gfx90a --cuda-device-only -c - -o in.hipfb <plain.hip
  offcut-bundle list --json in.hipfb | jq -e '.files[0].containers[0].entries[-1].kernel_count == 3'
  OFFCUT_STRICT=0 offcut "${CC[@]}" --offload-arch=gfx90a -c plain.hip -o - >out.o
  "$NEWEST/llvm-nm" out.o | grep -q host_value
  split -c plain.hip -o /dev/null
  [[ -c /dev/null ]]
  same_behaviour -c plain.hip -o no/such/folder.o
}

@test "the compiler's own job counts are accepted, and are no part of a key" {
  split -O2 -c plain.hip
  local flags
  for flags in --offload-jobs=4 -parallel-jobs=2 '--threads 3'; do
    # shellcheck disable=SC2086  # the last is two words
    split -O2 $flags -c plain.hip
    assert_split '.steps_cached == 2'
  done
}

@test "output bytes do not depend on job count, cache state or temporary folder" {
  use_hipcc
  set -- -g -O2 --offload-arch=gfx1030 -c "$FIXTURES/variables.hip" -o out.o
  export OFFCUT_COMPRESS=fast
  OFFCUT_CACHE=off OFFCUT_JOBS=1 split "$@"
  mv out.o first.o
  mkdir other
  TMPDIR=other OFFCUT_JOBS=7 split "$@"
  cmp first.o out.o
  split "$@"
  assert_split '.steps_cached == 3'
  cmp first.o out.o
  # Some parts hit and some do not, so the assembler's batches differ too.
  find cache/v1 -type f | sort | awk 'NR % 2' | xargs rm
  find cache/v1 -type f -size +20k -delete
  split "$@"
  cmp first.o out.o
}

@test "host LTO keeps the serial order, and is cached" {
  build_both -O2 -flto plain.hip
  "$NEWEST/llvm-dis" -o - split.o | grep -qE '"(__CLANG_OFFLOAD_BUNDLE__|CCOB).*section ".hip_fatbin"'
  mv split.o first.o
  OFFCUT_PARTS=1000 split -fPIC -c -O2 -flto plain.hip -o split.o
  assert_split '.steps_cached == 2'
  cmp first.o split.o
  sed -i s/1001/1002/ plain.hip
  OFFCUT_PARTS=1000 split -fPIC -c -O2 -flto plain.hip -o split.o
  run -1 cmp -s first.o split.o
}

@test "a host object that cannot be filled is compiled again with the real fat binary" {
  need_llvm 19
  build_both -O2 -Xarch_host -Wa,--crel,--allow-experimental-crel plain.hip
  assert_split '.steps == 3'
  assert_same_code stock.o split.o
  run -1 grep -q 'Offcut puts' split.o
}

# Prints how the object's bundle is stored.
storage() {
  offcut-bundle list --json "$1" | jq -r '.files[0].containers[0].compression | if . then "v\(.version) \(.hash_matches)" else "plain" end'
}

# with_hip MAJOR MINOR ARG...: compiles against headers of that release.
with_hip() {
  rm -f out.o
  mkdir -p release/hip
  printf '#define HIP_VERSION_MAJOR %s\n#define HIP_VERSION_MINOR %s\n' "$1" "$2" >release/hip/hip_version.h
  split -Irelease -O2 -c plain.hip -o out.o "${@:3}"
  storage out.o
}

@test "auto compresses only for a runtime that reads the result" {
  need_llvm 19
  use_comgr sound
  [[ $(with_hip 6 1) == plain ]]
  [[ $(with_hip 6 2) == "v2 true" ]]
  [[ $(with_hip 6 4 --offload-arch=gfx11-generic -mcode-object-version=6 -mllvm -amdgpu-force-generic-version=1) == plain ]]
  [[ $(with_hip 7 0 --offload-arch=gfx11-generic -mcode-object-version=6 -mllvm -amdgpu-force-generic-version=1) == "v2 true" ]]
  [[ $(OFFCUT_MIN_ROCM=6.1 with_hip 7 0) == plain ]]
  [[ $(OFFCUT_MIN_ROCM=6.2.4 with_hip 7 0) == "v2 true" ]]
  [[ $(with_hip 7 0 --no-offload-compress) == plain ]]
  [[ $(with_hip 5 7 --offload-compress --offload-compression-level=9) == "v2 true" ]]
  assert_split '.compression == "level"'
  [[ $(OFFCUT_COMPRESS=off with_hip 7 0 --offload-compress) == plain ]]
  [[ $(OFFCUT_COMPRESS=MAX with_hip 5 7) == "v2 true" ]]
}

# install_rocm sound|faulty|crashing: a ROCm 7.0 in the folder rocm, which CC uses.
install_rocm() {
  mkdir -p rocm/include/hip
  printf '#define HIP_VERSION_MAJOR 7\n#define HIP_VERSION_MINOR 0\n' >rocm/include/hip/hip_version.h
  make_comgr rocm "$1"
  CC+=(-I "$PWD/rocm/include")
}

@test "auto compresses only if the toolchain's comgr is shown to be sound, whatever is cached" {
  export XDG_CACHE_HOME=$PWD/xdg AMD_COMGR_CACHE_DIR=$PWD/xdg AMD_COMGR_CACHE=0
  mkdir xdg
  install_rocm sound
  split -c plain.hip
  split -c plain.hip
  [[ $(storage plain.o) == "v2 true" && $(wc -l <rocm/uses) == 1 ]]
  local kind
  for kind in faulty crashing; do
    make_comgr rocm "$kind"
    run -0 split -c plain.hip
    assert_split '.steps_cached == 2 and .compression == "off"'
    [[ -z $output && $(storage plain.o) == plain ]]
  done
  make_comgr rocm sound
  use_comgr faulty # The programs would load this one.
  split -c plain.hip
  [[ $(storage plain.o) == plain && $(count_lines . ls xdg) == 0 ]]
}

@test "without HIP's headers, OFFCUT_MIN_ROCM and this machine's comgr decide" {
  make_comgr sound sound
  make_comgr faulty faulty
  set -- -nostdlibinc --cuda-device-only -c plain.hip
  ROCM_PATH=$PWD/sound split "$@"
  assert_split '.compression == "off"'
  export OFFCUT_MIN_ROCM=6.4
  ROCM_PATH=$PWD/sound split "$@"
  assert_split '.compression == "fast"'
  ROCM_PATH=$PWD/faulty split "$@"
  assert_split '.compression == "off"'
  # A library that comes with the sources is not run.
  mkdir -p faulty/include/hip
  echo '#define HIP_VERSION_MAJOR 7' >faulty/include/hip/hip_version.h
  ROCM_PATH=$PWD/sound split -Ifaulty/include "$@"
  assert_split '.compression == "fast"'
  # Nor is one in a folder that anyone can write to.
  chmod o+w faulty
  ROCM_PATH=$PWD/sound split -I"$PWD/faulty/include" "$@"
  assert_split '.compression == "fast"'
}

@test "compression that is asked for is obeyed, with a warning if comgr is faulty" {
  need_llvm 19
  install_rocm faulty
  OFFCUT_COMPRESS=max run -0 split -c plain.hip
  [[ $output == "offcut: warning: "*"/rocm/lib/libamd_comgr.so.3 gives one compressed bundle's code for another"* ]]
  [[ $output == *"without OFFCUT_COMPRESS" && $(storage plain.o) == "v2 true" ]]
  run -0 split --offload-compress -c plain.hip
  [[ $output == *"without --offload-compress" ]]
  make_comgr rocm sound
  run -0 split --offload-compress -c plain.hip
  [[ -z $output ]]
}

@test "with default settings, the real comgr gives each object its own kernel" {
  need_comgr
  use_hipcc
  # hipcc 5.2 never compresses, so there the bare compiler builds for the comgr that the tests have.
  if ((MAJOR < 18)); then
    use_bare
    mkdir -p rocm/include/hip
    printf '#define HIP_VERSION_MAJOR 6\n#define HIP_VERSION_MINOR 3\n' >rocm/include/hip/hip_version.h
    ln -s "${OFFCUT_TEST_COMGR%/*}" rocm/lib
    CC+=(-I "$PWD/rocm/include")
  fi
  export AMD_COMGR_CACHE_DIR=$PWD/comgr-cache
  local name
  for name in first other; do
    printf '#include <hip/hip_runtime.h>\nextern "C" __global__ void %s() {}\n' "$name" >k.hip
    split --cuda-device-only -c k.hip -o k.hipfb
    # The runtime passes only compressed bundles through comgr's cache.
    if [[ $(head -c 4 k.hipfb) == CCOB ]]; then
      "$BUILD/tools/comgr-oracle" unbundle k.hipfb "hipv4-amdgcn-amd-amdhsa--$ARCH" code
    else
      "$NEWEST/clang-offload-bundler" --unbundle --type=o --input=k.hipfb --output=code \
        --targets="hipv4-amdgcn-amd-amdhsa--$ARCH"
    fi
    [[ $("$BUILD/tools/comgr-oracle" kernels code) == "$name" ]]
  done
}

@test "comgr unpacks the launcher's compressed bundles to the code objects of the plain ones" {
  need_comgr
  OFFCUT_COMPRESS=off split -O2 -fPIC --offload-arch=gfx1030 -c plain.hip -o out.o
  code_object_of out.o expected
  local mode
  for mode in fast max max 9; do
    OFFCUT_COMPRESS=$mode split -O2 -fPIC --offload-arch=gfx1030 -c plain.hip -o out.o
    registered_by out.o
    [[ $(head -c 4 out.o.hipfb) == CCOB ]]
    "$BUILD/tools/comgr-oracle" unbundle out.o.hipfb hipv4-amdgcn-amd-amdhsa--gfx90a:sramecc+:xnack- found
    cmp expected found
  done
  [[ $("$BUILD/tools/comgr-oracle" kernels found | sort | xargs) == "measure name scale" ]]
}

@test "ccache in front of the launcher, behind it, or with it as a prefix" {
  need ccache
  unset OFFCUT_PARTS
  export CCACHE_DIR=$PWD/ccache
  stock -O2 -c plain.hip -o stock.o
  set -- "${CC[@]}" --offload-arch=gfx90a -O2 -c plain.hip
  offcut ccache "$@" -o behind.o
  assert_split
  assert_same_code stock.o behind.o
  rm "$OFFCUT_REPORT"
  CCACHE_PREFIX=offcut ccache "$@" -o prefix.o
  assert_split
  assert_same_code stock.o prefix.o
  rm "$OFFCUT_REPORT"
  ccache offcut "$@" -o front.o
  assert_split
  assert_same_code stock.o front.o
}

@test "behind ccache the output follows the command line alone, and no warning is stored" {
  need ccache
  need_llvm 19
  unset OFFCUT_PARTS
  install_rocm sound
  export CCACHE_DIR=$PWD/ccache CCACHE_SLOPPINESS=include_file_mtime,include_file_ctime
  # By name, for `ccache offcut` takes a compiler's path for a second source, and then caches nothing.
  PATH=$LLVM:$PATH:$PWD
  set -- clang++ "${CC[@]:1}" --offload-arch=gfx90a -O2 -c plain.hip
  offcut "$@"
  assert_split '.compression == "fast" and .parts == 1'
  local ignored='is ignored behind ccache, which cannot see it;'
  printf '#!/bin/sh\noffcut "$@"\nexit\n' >via-offcut
  chmod +x via-offcut
  local way
  for way in 'env CCACHE_PREFIX=offcut ccache' 'env CCACHE_PREFIX=via-offcut ccache' 'ccache offcut'; do
    rm -rf ccache
    # shellcheck disable=SC2086  # a command line
    OFFCUT_COMPRESS=max OFFCUT_PARTS=3 run -0 $way "$@"
    [[ ${lines[0]} == *"OFFCUT_COMPRESS $ignored pass --offload-compress --offload-compression-level=19" ]]
    [[ ${lines[1]} == *"OFFCUT_PARTS $ignored"* && ${#lines[@]} == 2 ]]
    assert_split '.compression == "off" and .parts == 1'
    rm "$OFFCUT_REPORT" plain.o
    # shellcheck disable=SC2086
    OFFCUT_COMPRESS=off run -0 $way "$@"
    [[ -z $output && ! -e $OFFCUT_REPORT && $(storage plain.o) == plain ]]
  done

  export CCACHE_PREFIX=offcut CCACHE_RECACHE=1
  OFFCUT_COMPRESS=off run -0 ccache "$@"
  [[ -z $output ]]
  OFFCUT_COMPRESS=off OFFCUT_MIN_ROCM=6.0 run -0 ccache "$@" --offload-compress
  [[ $output == *"$ignored pass --no-offload-compress" && $(storage plain.o) == "v2 true" ]]
  use_comgr sound
  OFFCUT_MIN_ROCM=6.4 run -0 ccache "${@/#$PWD\/rocm\/include/$PWD}" -nostdlibinc
  [[ $output == *"OFFCUT_MIN_ROCM $ignored pass --offload-compress" && $(storage plain.o) == plain ]]
}

@test "behind ccache, nvcc's own options decide on compression" {
  need ccache nvcc
  unset OFFCUT_PARTS
  export CCACHE_DIR=$PWD/ccache CCACHE_PREFIX=offcut
  echo '__global__ void k(int *p) { *p = 1; }' >k.cu
  set -- nvcc -arch=sm_80 -c k.cu -o k.o
  codecs() { offcut-bundle list --json k.o | jq -c '[.files[0].containers[0].entries[].compression | . != null]'; }
  "$@"
  local stock
  stock=$(codecs)
  offcut "$@"
  assert_differ "$(codecs)" "$stock"
  OFFCUT_COMPRESS=max run -0 ccache "$@"
  assert_report '.result == "split" and .compression == "compiler"'
  [[ $output == *"OFFCUT_COMPRESS is ignored behind ccache"*-Xfatbin=-compress-all* && $(codecs) == "$stock" ]]
}

@test "ccache, which takes the launcher for the compiler, misses when the real one changes" {
  need ccache
  unset OFFCUT_PARTS
  export CCACHE_DIR=$PWD/ccache CCACHE_SLOPPINESS=include_file_mtime,include_file_ctime
  echo 'int f(void) { return 1; }' >f.c
  local name
  for name in old newer; do
    mkdir "$name"
    printf '#!/bin/sh\nexec cc "$@" -Wa,--defsym,%s=1\n' "$name" >"$name/compiler"
    chmod +x "$name/compiler"
    PATH=$PWD/$name:$PATH ccache offcut compiler -c f.c
    nm f.o | grep -w "$name"
  done
}

@test "sccache in front of the launcher, or behind it" {
  need sccache
  unset OFFCUT_PARTS
  export SCCACHE_DIR=$PWD/sccache SCCACHE_SERVER_UDS=$PWD/socket SCCACHE_IDLE_TIMEOUT=5
  stock -O2 -c plain.hip -o stock.o
  set -- "${CC[@]}" --offload-arch=gfx90a -O2 -c plain.hip
  offcut sccache "$@" -o behind.o
  assert_split
  assert_same_code stock.o behind.o
  rm "$OFFCUT_REPORT"
  OFFCUT_COMPRESS=fast sccache offcut "$@" -o front.o 2>err 3>&-
  sccache --stop-server
  assert_split '.compression == "off"'
  grep 'OFFCUT_COMPRESS is ignored behind sccache.*--offload-compress$' err
  assert_same_code stock.o front.o
}

@test "the trace of several commands is one JSON array" {
  export OFFCUT_TRACE=$PWD/trace.json
  split -c plain.hip -o a.o
  split -O2 -c plain.hip -o b.o
  jq -e '[.[] | select(.name | startswith("gfx90a part"))] | length == 6 and all(.dur > 0)' trace.json
  echo precious >trace.json
  split -c plain.hip 2>err
  grep -q 'not a trace' err
  [[ $(<trace.json) == precious ]]
}

@test "a wrong setting or call is named" {
  local setting
  for setting in OFFCUT_JOBS=0 OFFCUT_PARTS=many OFFCUT_CACHE=maybe OFFCUT_CACHE_SIZE=5X OFFCUT_COMPRESS=zip \
    OFFCUT_MIN_ROCM=six OFFCUT_JOB_MEMORY=lots OFFCUT_STRICT=2; do
    run -2 env "$setting" offcut "${CC[@]}" -c plain.hip
    [[ $output == "offcut: error: ${setting%=*} is '${setting#*=}'; expected "* ]]
  done
  OFFCUT_CACHE=$' Off\r' OFFCUT_CACHE_SIZE='1.5 GiB' OFFCUT_JOBS=$'2\r' split -c plain.hip
  [[ ! -e cache ]]
  run -2 offcut
  run -2 offcut --stat-s
  run -2 offcut --stats --clear
  run -0 offcut --help
  [[ $(offcut --version) == offcut\ [0-9]* ]]
}

@test "--doctor says what each compiler can do" {
  need hipcc
  run -0 offcut --doctor --json hipcc "$LLVM/clang++" cc
  jq -e '.cache_writable and ([.toolchains[].splits] == [true, true, false]) and .toolchains[0].hip_headers
    and .toolchains[0].hip_release >= 502 and (.toolchains[2].problem | length > 0)' <<<"$output"
  use_comgr sound
  run -1 offcut --doctor --json cc
  jq -e '.runtime_warning == null' <<<"$output"
  use_comgr faulty
  run -0 offcut --doctor cc hipcc
  [[ $output == *"Not split"*"Compression: off"*"Warning: "*"one compressed bundle's code for another"* ]]
  PATH=$BUILD/bin ROCM_PATH=$PWD run -1 offcut --doctor
  [[ $output == *"No GPU compiler was found"* ]]
}
