#!/usr/bin/env bats
# Scripts and programs that stand in front of a compiler, or of a tool that its plan names.
# needs: hipcc jq llvm python3
# shellcheck disable=SC2016,SC2030,SC2031  # scripts expand their own variables; each test has its own

load ../helpers/common
load ../helpers/format
load ../helpers/launcher

setup() {
  launcher_setup
  mkdir old new bin
  echo '#define TILE 1111' >old/tile.h
  echo '#define TILE 2222' >new/tile.h
  printf '#include <tile.h>\n__attribute__((global)) void k(int *p) { *p = TILE; }\n' | tee k.hip >k.cu
  HIP=("${CC[@]:1}" --offload-arch=gfx90a -O2 -include hip/hip_runtime.h -isystem old -c k.hip)
  export REAL=${CC[0]}
}

teardown() {
  [[ ! -s left ]] || xargs kill -KILL <left 2>/dev/null || true
}

# script NAME LINE...
script() {
  printf '%s\n' '#!/bin/bash' "${@:2}" >"bin/$1"
  chmod +x "bin/$1"
}

# compiled NAME STATEMENTS PROGRAM: a program that runs the statements, and then another with its arguments.
compiled() {
  printf '#include <stdlib.h>\n#include <unistd.h>\nint main(int n, char **v) { %s; v[0] = "%s"; return execv(v[0], v); }\n' \
    "$2" "$3" | cc -x c - -o "bin/$1"
}

# falls_back TEXT COMMAND...: strict mode refuses it and leaves no k.o. Otherwise it makes one, and is counted.
falls_back() {
  run -1 offcut "${@:2}"
  [[ $output == *"cannot be split (unknown-plan)"*"$1"* && ! -e k.o ]]
  : >runs
  OFFCUT_STRICT=0 offcut "${@:2}"
  assert_report '.fallback == "unknown-plan"'
  [[ -s k.o ]]
  rm k.o
}

@test "nvcc's jobs get the variables that a wrapper sets and unsets, whatever its name and kind" {
  need nvcc
  script mynvcc 'export CPATH=$PWD/new' 'exec nvcc "$@"'
  compiled site-cc 'setenv("CPATH", "new", 1)' "$(command -v nvcc)"
  script nvcc_wrapper 'unset CPATH' 'nvcc "$@"' 'exit $?'
  offcut nvcc -isystem old -ptx k.cu
  grep -qw 1111 k.ptx
  local wrapper
  for wrapper in mynvcc site-cc; do
    offcut "bin/$wrapper" -isystem old -ptx k.cu
    assert_split
    grep -qw 2222 k.ptx
  done
  CPATH=new offcut bin/nvcc_wrapper -isystem old -ptx k.cu
  assert_split '.steps_cached == .steps'
  grep -qw 1111 k.ptx
}

@test "options that a wrapper adds shape nvcc's dependency file, and are refused like the user's" {
  need nvcc
  script nvcc "export NVCC_APPEND_FLAGS='-MT target'" "exec $(command -v nvcc) -MMD -MP -MF k.d \"\$@\""
  bin/nvcc -I old -ptx k.cu
  mv k.d stock.d
  offcut bin/nvcc -I old -ptx k.cu
  assert_split
  cmp stock.d k.d
  script nvcc "exec $(command -v nvcc) --keep \"\$@\""
  run -1 offcut bin/nvcc -I old -ptx k.cu
  [[ $output == *'(intermediate-output)'* ]]
}

@test "clang's jobs load the libraries that a wrapper chooses, and the keys hold them" {
  mkdir lib
  cp -L "$(ldd "$LLVM/clang" | awk '/libz\./ { print $3 }')" lib
  script CC '[[ $* != *" -c "* ]] || export LD_LIBRARY_PATH=$PWD/lib LD_DEBUG=libs LD_DEBUG_OUTPUT=$PWD/loaded' \
    'exec "$REAL" "$@"'
  offcut bin/CC "${HIP[@]}"
  assert_split
  grep -q "calling init: $PWD/lib/libz" "$(grep -l 'transferring control: .*lld' loaded.* | tail -n 1)"
  offcut bin/CC "${HIP[@]}"
  assert_split '.steps_cached == .steps'
  echo >>"$(echo lib/libz.*)"
  offcut bin/CC "${HIP[@]}"
  assert_split '.steps_cached == 0 and .parts_cached == 0'
}

@test "a wrapper that drops the question compiles once, as a counted fallback" {
  script clang-bazel 'echo >>runs' 'for a; do [[ $a == "-###" ]] || kept+=("$a"); done' 'exec "$REAL" "${kept[@]}"'
  falls_back 'prints no plan' bin/clang-bazel "${HIP[@]}"
  [[ $(wc -l <runs) == 1 ]]
  echo old >k.o
  OFFCUT_STRICT=0 offcut bin/clang-bazel "${HIP[@]}"
  [[ $(wc -l <runs) == 2 && $(head -c 4 k.o) == $'\x7fELF' ]]
  rm -r k.o cache
  printf '#warning once\nint x;\n' >plain.cpp
  run -0 offcut bin/clang-bazel -c plain.cpp -o plain.o
  assert_report '.result == "passed-through"'
  [[ $(wc -l <runs) == 3 && $output == *'1 warning generated.' && -s plain.o ]]
  echo 'int piped;' | offcut bin/clang-bazel -x c -c - -o plain.o
  nm plain.o | grep -q piped
  need nvcc
  script cuda 'echo >>runs' 'for a; do [[ $a == --dryrun ]] || kept+=("$a"); done' 'exec nvcc "${kept[@]}"'
  falls_back 'prints no plan' bin/cuda -I old -c k.cu
  [[ $(wc -l <runs) == 1 ]]
}

@test "a wrapper that moves or hides the plan, changes folder or edits the output falls back" {
  script CC 'exec "$REAL" "$@" 2>&1'
  falls_back 'prints no plan' bin/CC "${HIP[@]}"
  script CC 'exec "$REAL" "$@" 2>>log'
  falls_back 'prints no plan' bin/CC "${HIP[@]}"
  cp -r old k.hip bin
  script CC 'cd bin && exec "$REAL" "$@"'
  falls_back 'another folder' bin/CC "${HIP[@]}" -o "$PWD/k.o"
  script CC '"$REAL" "$@" && strip -g k.o'
  falls_back 'does more than' bin/CC "${HIP[@]}"
  "$REAL" "${HIP[@]}"
  OFFCUT_STRICT=0 offcut bin/CC "${HIP[@]}" -g
  assert_report '.fallback == "unknown-plan"'
  readelf -SW k.o >sections
  run -1 grep -F .debug_info sections
  need nvcc
  rm k.o
  script nvcc_wrapper 'exec nvcc "$@" 2>&1'
  falls_back 'prints no plan' bin/nvcc_wrapper -I old -c k.cu
}

@test "what a wrapper does to an old output, or with it, is never taken for the build" {
  export OFFCUT_STRICT=0 OFFCUT_CACHE=off
  local after
  for after in '2>>log && touch k.o' '&& cp "${@: -1}" copy.o' '&& echo "# checked" >>k.d'; do
    script CC "\"\$REAL\" \"\$@\" $after"
    echo old | tee k.o >k.d
    offcut bin/CC "${HIP[@]}" -MD -o k.o
    assert_report '.fallback == "unknown-plan"'
    [[ $(head -c 4 k.o) == $'\x7fELF' ]]
  done
  [[ $(head -c 4 copy.o) == $'\x7fELF' && $(tail -n 1 k.d) == '# checked' ]]
  script CC 'umask 077' 'exec "$REAL" "$@"'
  rm k.o
  offcut bin/CC "${HIP[@]}"
  [[ $(stat -c %a k.o) == 600 ]]
}

@test "a plan that comes through a slow filter is read to its end" {
  script CC 'exec 2> >(while IFS= read -r line; do sleep 0.1; printf "%s\n" "$line"; done >&2)' 'exec "$REAL" "$@"'
  offcut bin/CC "${HIP[@]}"
  assert_split '.output == "k.o"'
}

@test "wrappers of clang, hipcc and nvcc that add options of their own are split" {
  script CC 'flags=(-Werror -Xarch_device -O2)' 'exec "$REAL" "${flags[@]}" "$@"'
  offcut bin/CC "${HIP[@]}"
  assert_split
  script CC "exec $REAL --cuda-device-only \"\$@\""
  offcut bin/CC "${HIP[@]}"
  assert_split
  need hipcc
  mkdir 'a b'
  script CC 'true' 'exec hipcc "$@"'
  TMPDIR="$PWD/a b" offcut bin/CC --offload-arch=gfx90a -I old -include hip/hip_runtime.h -c k.hip
  assert_split
  need nvcc
  script site 'exec nvcc "$@" -ccbin g++'
  offcut bin/site -I old -ptx k.cu
  assert_split
}

@test "a launcher that can start no thread falls back" {
  echo 'int pthread_create(void) { return 11; }' | cc -w -shared -fPIC -x c - -o nothreads.so
  ASAN_OPTIONS=${ASAN_OPTIONS:-}:verify_asan_link_order=0 LD_PRELOAD=$PWD/nothreads.so run -1 offcut "$REAL" "${HIP[@]}"
  [[ $output == *'(system-error): no thread'* ]]
}

@test "a compiled wrapper in the plan is not cached, even with the tool's version in its path" {
  local version
  version=$("$LLVM/ld.lld" --version | grep -oE '[0-9]+(\.[0-9]+)+')
  mkdir "llvm-$version"
  ln -s "$LLVM/lld" "llvm-$version/lld"
  compiled lld '' "$PWD/llvm-$version/lld"
  for _ in 1 2; do
    offcut "$REAL" -B bin "${HIP[@]}"
    assert_split '.parts_cached == 0 and (.uncacheable | contains("lld does not hold the version"))'
  done
  need nvcc
  compiled cicc '' "$(cuda_bin)/../nvvm/bin/cicc"
  script nvcc "\"$(command -v nvcc)\" \"\$@\" 2>&1 | sed 's|CICC_PATH=.*|CICC_PATH=$PWD/bin|' >&2"
  offcut bin/nvcc -I old -ptx k.cu
  assert_split '.uncacheable | contains("cicc does not hold the version")'
}

@test "nothing is stored under a tool's key if it is replaced during the compile" {
  script lld "exec $LLVM/lld \"\$@\""
  mkfifo gate.h
  echo '#include "gate.h"' >>k.hip
  { exec 4>gate.h && echo '# another' >>bin/lld && rm gate.h && touch gate.h; } 3>&- &
  offcut "$REAL" -B bin "${HIP[@]}" --cuda-device-only
  wait $!
  sed -i '$d' bin/lld
  offcut "$REAL" -B bin "${HIP[@]}" --cuda-device-only
  assert_split '.parts_cached == 0'
}

@test "a job is over when its program is, whatever that leaves running" {
  script CC 'sleep 600 & echo $! >>left' 'exec "$REAL" "$@"'
  timeout 120 offcut bin/CC "${HIP[@]}" 3>&-
  assert_split
  xargs kill -0 <left
}

has_ended() {
  [[ ! -e /proc/$1 || $(cut -d ' ' -f 3 "/proc/$1/stat") == Z ]]
}

@test "a signal ends all that the jobs have started, also what ignores it" {
  script job "bash -c 'trap \"\" TERM; echo \$\$ >>left; exec sleep 600'" 'exit 1'
  wrap_jobs "$PWD/bin/job"
  OFFCUT_CACHE=off OFFCUT_JOBS=1 offcut "${CC[0]}" "${HIP[@]}" 3>&- &
  wait_until test -s left
  kill -TERM $!
  wait_until has_ended $!
  wait_until has_ended "$(<left)"
  assert_report '.result == "interrupted"'
}
