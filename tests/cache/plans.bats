#!/usr/bin/env bats
# A compiler's plan is remembered, and asked for again whenever it could be another.
# needs: gdb hipcc jq llvm python3
# shellcheck disable=SC2016,SC2030,SC2031,SC2103  # scripts expand their own text; each test has its own variables and folder

load ../helpers/common
load ../helpers/format
load ../helpers/launcher

# A library that lists the programs that the launcher starts, and one that denies it seccomp.
setup_file() {
  cd "$BATS_FILE_TMPDIR" || return
  cc -w -shared -fPIC -x c - -o spy.so -ldl <<'END'
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>
int posix_spawnp(void *pid, const char *file, void *actions, void *attributes, char **argv, char **env)
{
    __typeof__(posix_spawnp) *real = dlsym(RTLD_NEXT, "posix_spawnp");
    if (strcmp(program_invocation_short_name, "offcut") == 0) {
        int fd = open("started", O_WRONLY | O_APPEND | O_CLOEXEC);
        dprintf(fd, "%s %s\n", file, argv[1] ? argv[1] : "");
        close(fd);
    }
    return real(pid, file, actions, attributes, argv, env);
}
END
  echo 'int prctl(void) { return -1; }' | cc -w -shared -fPIC -x c - -o old-kernel.so
}

# Copies clang into tools/bin, where tests can change it and what lies beside it.
setup() {
  launcher_setup
  if [[ $(uname -m) != x86_64 ]] || ! grep -qs user_notif /proc/sys/kernel/seccomp/actions_avail; then
    skip "this system cannot observe a program"
  fi
  mkdir -p tools/bin
  cp "$LLVM/clang" tools/bin/clang
  ln -s "$LLVM/../lib" tools/lib
  CC[0]=$PWD/tools/bin/clang
  CC+=(--offload-arch=gfx90a)
  SOURCE=k.hip
  printf '%s\n' '#include <hip/hip_runtime.h>' '#define TEXT(x) #x' '#define MARK(x) "mark-" TEXT(x)' 'const char *mark = MARK(VALUE);' \
    '__attribute__((global)) void k(int *p) { *p = 1; }' >k.hip
}

# build ARG...: the pause lets the clock that stamps files move on.
build() {
  sleep 0.02
  : >started
  rm -f k.o
  ASAN_OPTIONS=${ASAN_OPTIONS:-}:verify_asan_link_order=0 LD_PRELOAD="$BATS_FILE_TMPDIR/spy.so ${PRELOAD:-}" \
    offcut "${CC[@]}" -c "$SOURCE" -o k.o "$@"
}

times_asked() {
  count_lines ' (-###|--dryrun)$' cat started
}

# The command asks for its plan, and when repeated starts no program at all.
asks_once() {
  build "$@"
  assert_split
  [[ $(times_asked) == 1 ]]
  build "$@"
  assert_split '.steps_cached == .steps'
  diff /dev/null started
}

# The command is built, and has to ask every time.
always_asks() {
  build "$@"
  build "$@"
  assert_split
  [[ $(times_asked) == 1 ]]
}

assert_mark() {
  [[ $(grep -ao 'mark-[A-Za-z0-9]*' k.o | sort -u) == "mark-$1" ]]
}

@test "a second command starts no program, and an edit or a new build folder needs no new plan" {
  mkdir out
  cd out
  SOURCE=../k.hip
  asks_once
  cp k.o ../first.o
  cd ..
  mv out old
  mkdir out
  cd out
  MAKEFLAGS=k OFFCUT_JOBS=1 build
  diff /dev/null started
  cmp k.o ../first.o
  sed -i 's/= 1/= 2/' ../k.hip
  build
  assert_split '.steps_cached == 0'
  [[ $(times_asked) == 0 ]]
  "${CC[@]}" -c ../k.hip -o stock.o
  assert_same_code stock.o k.o
}

@test "a variable and a response file are seen to change" {
  asks_once
  CCC_OVERRIDE_OPTIONS='# +-DVALUE=variable' asks_once
  assert_mark variable
  echo @inner.rsp >outer.rsp
  for value in one two; do
    echo "-DVALUE=$value" >inner.rsp
    asks_once @outer.rsp
    assert_mark "$value"
  done
}

@test "a configuration file is seen to appear, change and go" {
  asks_once
  for value in one two; do
    echo "-DVALUE=$value" >tools/bin/clang.cfg
    asks_once
    assert_mark "$value"
  done
  rm tools/bin/clang.cfg
  asks_once
  assert_mark VALUE
}

@test "a newer GCC is seen to appear" {
  local triple release
  triple=$("${CC[0]}" -dumpmachine)
  sed -i '1i #include <value>' k.hip
  for release in 11 12; do
    mkdir -p "gcc/lib/gcc/$triple/$release" "gcc/include/c++/$release"
    echo "#define VALUE gcc$release" >"gcc/include/c++/$release/value"
    touch "gcc/lib/gcc/$triple/$release/crtbegin.o"
    asks_once --gcc-toolchain="$PWD/gcc"
    assert_mark "gcc$release"
  done
}

@test "device libraries are seen to go" {
  local name
  mapfile -t CC < <(printf '%s\n' "${CC[@]}" | grep -vx -- -nogpulib)
  CC+=(--rocm-device-lib-path="$PWD/bitcode")
  mkdir bitcode
  "$LLVM/clang" --target=amdgcn-amd-amdhsa -nogpulib -emit-llvm -c -x c /dev/null -o empty.bc
  for name in ocml ockl opencl hip asanrtl oclc_isa_version_90a oclc_abi_version_{5,6}00 \
    oclc_{daz_opt,unsafe_math,finite_only,correctly_rounded_sqrt,wavefrontsize64}_{on,off}; do
    cp empty.bc "bitcode/$name.bc"
  done
  asks_once
  mv bitcode/ocml.bc .
  run -1 "${CC[@]}" -c k.hip -o stock.o
  local expected=$output
  run -1 build
  [[ $output == "$expected" && $output == *'device library'* ]]
}

@test "a compiler is seen to be replaced, to be shadowed on PATH, or to be another behind a link" {
  mkdir -p early other/bin
  ln -s "$LLVM/../lib" other/lib
  ln tools/bin/clang other/bin/clang # so that even the stamps are equal
  echo -DVALUE=other >other/bin/clang.cfg
  ln -s tools current
  PATH=$PWD/early:$PWD/current/bin:$PATH
  CC[0]=clang
  asks_once
  ln -sfn other current
  asks_once
  assert_mark other
  ln -s ../tools/bin/clang early/clang
  asks_once
  assert_mark VALUE
  echo >>tools/bin/clang
  build
  assert_split '.steps_cached == 0'
  [[ $(times_asked) == 1 ]]
}

@test "a library of the compiler is seen to be shadowed" {
  local library
  library=$(ldd "${CC[0]}" | awk '$1 ~ /^libz\.so/ { print $3 }')
  mkdir libraries
  export LD_LIBRARY_PATH=$PWD/libraries
  asks_once
  cat "$library" - <<<'' >"libraries/${library##*/}"
  build
  assert_split '.steps_cached == 0'
}

@test "a source that is gone gets the compiler's own error" {
  asks_once
  rm k.hip
  run -1 "${CC[@]}" -c k.hip -o k.o
  local expected=$output
  run -1 build
  [[ $output == "$expected" ]]
}

@test "a wrapper is asked every time, and what it does is done once" {
  mkdir wrappers
  printf '#!/bin/sh\nexec %s -DVALUE="$(cat value)" "$@"\n' "${CC[0]}" >wrappers/clang++
  chmod +x wrappers/clang++
  cc -w -x c - -o wrappers/clang <<END
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>
int main(int argc, char **argv)
{
    FILE *log = argv[1][1] == '#' && !getenv("CCC_OVERRIDE_OPTIONS") ? fopen("asked", "a") : NULL;
    if (log)
        fputs("asked\n", log), fclose(log);
    argv[0] = "${CC[0]}";
    return execv(argv[0], argv);
}
END
  echo one >value
  for wrapper in wrappers/clang++ wrappers/clang; do
    CC[0]=$wrapper
    build
    build
    assert_split
    (($(times_asked) > 0))
  done
  [[ $(wc -l <asked) == 2 ]]
}

@test "a random unit ID is new each time, also when a file asks for it" {
  local first
  always_asks -fuse-cuid=random
  echo -fuse-cuid=random >tools/bin/clang.cfg
  build
  first=$("$LLVM/llvm-nm" -j k.o | grep __hip_cuid_)
  build
  assert_differ "$first" "$("$LLVM/llvm-nm" -j k.o | grep __hip_cuid_)"
}

@test "where the system cannot observe, or the cache is off, the compiler is asked every time" {
  PRELOAD=$BATS_FILE_TMPDIR/old-kernel.so always_asks
  OFFCUT_CACHE=off always_asks
}

@test "with a shared cache, a plan is remembered from the second time, and only here" {
  mkdir shared
  export OFFCUT_REMOTE_CACHE=$PWD/shared
  build
  asks_once
  rm -r cache
  build
  [[ $(times_asked) == 1 ]]
}

@test "hipcc's plan is remembered, unless its shell could expand something" {
  need hipcc
  CC=(hipcc --offload-arch=gfx90a -nogpuinc -nogpulib -I "$FIXTURES/bare")
  asks_once
  sed -i 's/= 1/= 2/' k.hip
  build
  assert_split '.steps_cached == 0'
  [[ $(times_asked) == 0 ]]
  HIPCC_COMPILE_FLAGS_APPEND=-DVALUE=appended asks_once
  assert_mark appended
  export HIPCC_COMPILE_FLAGS_APPEND='-DVALUE=$OFFCUT_JOBS'
  for jobs in 1 2; do
    OFFCUT_JOBS=$jobs build
    assert_mark "$jobs"
  done
}

@test "nvcc's plan is remembered until its host compiler is another" {
  need nvcc
  mkdir early
  PATH=$PWD/early:$(cuda_bin):$PATH
  CC=(nvcc)
  SOURCE=k.cu
  echo '__global__ void k(int *p) { *p = 1; }' >k.cu
  build
  cp k.o first.o
  build
  assert_split '.steps_cached == .steps'
  [[ $(times_asked) == 0 ]]
  assert_lacks cicc cat started # for its libraries
  cmp k.o first.o
  printf '#!/bin/sh\necho no compiler >&2\nexit 1\n' >early/gcc
  chmod +x early/gcc
  OFFCUT_STRICT=0 run ! build
  [[ $output == *'no compiler'* ]]
}

@test "under a debugger, the compiler is asked without being observed" {
  need gdb
  echo 'int host;' >debugged.hip
  ASAN_OPTIONS=detect_leaks=0 timeout -s KILL 60 gdb -batch -ex run --args offcut "${CC[@]}" --offload-arch=gfx90a \
    -c debugged.hip </dev/null
  assert_report '.result == "split"'
}
