#!/usr/bin/env bats
# What makes a rebuild quick beyond the parts: the host's cached back end.
# needs: hipcc jq llvm older-llvm python3

load ../helpers/common
load ../helpers/format
load ../helpers/launcher

setup() {
  launcher_setup
  cp "$FIXTURES/host.hip" .
  export OFFCUT_PARTS=1
}

# The unit's ID is fixed, for it would differ from the stock one.
build() {
  split -O2 -cuid=fixed -c host.hip "$@"
}

edit_kernel() {
  sed -i -E "s/\*= [0-9]+/*= $((1002 + edits++))/" host.hip
}

# Prints all of a host object but its device code, and where its sections lie in the file.
describe_host() {
  "$NEWEST/llvm-objdump" --full-contents --reloc --syms - <"$1" |
    awk '/^Contents of section/ { skip = /\.(hip_fatbin|strtab|symtab)/ } /^(SYMBOL|RELOC)/ { skip = 0 }
      !skip && !/ \.hip_fatbin\t/'
}

# assert_stock_host CACHED ARG...: builds with that many hits. Host code and messages are the stock compiler's.
assert_stock_host() {
  build "${@:2}" 2>ours.log
  assert_split ".host_objects_cached == $1"
  stock -O2 -cuid=fixed -c host.hip "${@:2}" -o stock.o 2>stock.log
  describe_host stock.o >stock.txt
  grep -q fusable stock.txt
  describe_host host.o | diff stock.txt -
  diff stock.log ours.log
}

# The next edit of a kernel hits, so that a following miss is due to what the test changes.
warm() {
  build "$@"
  edit_kernel
  build "$@"
  assert_split '.host_objects_cached == 1'
}

edits_of_both_sides() {
  cp "$FIXTURES/host.hip" .
  set -- -nogpuinc -I "$FIXTURES/bare" # for hipcc
  build "$@"
  assert_split '.host_objects_cached == 0'
  edit_kernel
  assert_stock_host 1 "$@"
  assert_split '.steps_cached == 0 and .parts_compiled == 1'
  OFFCUT_CACHE=off build "$@" -o uncached.o
  cmp host.o uncached.o
  sed -i s/2002/2003/ host.hip
  assert_stock_host 0 "$@"
}

@test "a kernel's edit reuses the host's object, a host edit does not, and both give the stock host code" {
  each_toolchain edits_of_both_sides
}

@test "a kernel's new signature, and a new kernel, reach the host" {
  warm
  sed -i 's/fill(int \*p)/fill(int *p, int = 5)/' host.hip
  assert_stock_host 0
  echo '__global__ void added() {}' >>host.hip
  assert_stock_host 0
}

@test "options that only the back end sees are keyed" {
  warm
  assert_stock_host 0 -ffunction-sections
  assert_stock_host 0 -Xarch_host -mllvm=-align-all-functions=7
}

@test "options that bitcode does not carry give the stock host code" {
  [[ $(uname -m) != x86_64 ]] || set -- -Xarch_host -mfma
  local options
  for options in -ffp-contract=fast -ffast-math '-Xarch_host -fsanitize=undefined'; do
    # shellcheck disable=SC2086  # a list
    OFFCUT_TRACE=trace.json assert_stock_host 0 "$@" $options
  done
  jq -e '[.[].name] | index("host") and (index("host back end") | not)' trace.json
  for options in '-ffp-contract=fast-honor-pragmas -fno-builtin' '-Os -fPIC -ffp-contract=off -fstack-protector-strong'; do
    # shellcheck disable=SC2086
    build "$@" $options
    edit_kernel
    # shellcheck disable=SC2086
    assert_stock_host 1 "$@" $options
  done
}

debug_info_fast_math_and_openmp() {
  sed 's|^    for (int i = 0; i < n; i++)|#pragma omp parallel for\n&|' "$FIXTURES/host.hip" >host.hip
  set -- -nogpuinc -I "$FIXTURES/bare" -g -Xarch_host -fopenmp
  [[ $(uname -m) != x86_64 ]] || set -- "$@" -ffast-math
  build "$@"
  edit_kernel
  assert_stock_host 1 "$@"
  grep -q __kmpc_fork_call stock.txt
  sed -i 's|\*= 1|\n&|' host.hip
  assert_stock_host 0 "$@"
}

@test "with -g, fast math and OpenMP, a kernel's edit reuses the host's object unless it moves host code" {
  each_toolchain debug_info_fast_math_and_openmp
}

@test "fast math in a function for a processor with FMA gives the stock host code" {
  [[ $(uname -m) == x86_64 ]] || skip "this is not x86-64"
  sed -i -e 's/^float fusable/__attribute__((target("arch=haswell"))) &/' \
    -e 's/^    float product/#pragma clang fp contract(off)\n&/' host.hip
  build -ffp-contract=fast
  edit_kernel
  assert_stock_host 0 -ffp-contract=fast
}

@test "each edited file gets its new checksum, and a name that looks like one is not taken for it" {
  echo 'int a(int x) { return x * x; } // one' >a.h
  printf '%s\n' '#include <hip/hip_runtime.h>' '#include "a.h"' '__global__ void k() {} // one' \
    'int fusable(int abcdef00000000000000000000000001) { return 0; }' >host.hip
  build -g
  sed -i s/one/two/ a.h host.hip
  assert_stock_host 1 -g
  "$NEWEST/llvm-dwarfdump" --debug-line host.o >lines
  grep "$(md5sum <a.h | cut -c-32)" lines
  grep "$(md5sum <host.hip | cut -c-32)" lines
  sed -i s/0001/0002/ host.hip
  assert_stock_host 0 -g
}

@test "headers, macros and the compiler still count" {
  mkdir early late
  echo '#define VALUE 1' >late/v.h
  printf '%s\n' '#include <v.h>' '#if __has_include(<opt.h>)' 'int optional = 1;' '#endif' \
    'int value = VALUE + EXTRA;' 'int line = __LINE__;' >>host.hip
  set -- -Iearly -Ilate -DEXTRA=0
  warm "$@"
  echo '#define VALUE 2' >early/v.h
  assert_stock_host 0 "$@"
  touch late/opt.h
  assert_stock_host 0 "$@"
  sed -i '2a // a comment' host.hip
  assert_stock_host 0 "$@"
  assert_stock_host 0 "$@" -UEXTRA -DEXTRA=1
  cp -L "$(ldd "$LLVM/clang" | awk '/libz\./ { print $3 }')" early/
  echo >>"$(echo early/libz.*)"
  LD_LIBRARY_PATH=$PWD/early${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH} assert_stock_host 0 "$@"
}

@test "assembly that includes a file is assembled each time" {
  mkdir include
  echo 'asm(".pushsection .rodata; .incbin \"blob\"; .popsection");' >>host.hip
  echo first >include/blob
  assert_stock_host 0 -Iinclude
  echo second >blob
  assert_stock_host 0 -Iinclude
  echo third >blob
  assert_stock_host 0 -Iinclude
  grep -q third host.o
}

@test "a hit has the new front-end messages and dependencies" {
  warm -Wall -MD
  touch new.h
  sed -i -e '1c #include "new.h"' -e 's/p\[threadIdx.x\] = N;/int unused; &/' host.hip
  build -Wall -MD
  mv host.d ours.d
  edit_kernel
  assert_stock_host 1 -Wall -MD
  grep -q "unused variable 'unused'" ours.log
  grep -q new.h ours.d
  sed -i 's/int unused;/missing();/' host.hip
  run -1 offcut "${CC[@]}" --offload-arch=gfx90a -O2 -cuid=fixed -c host.hip -Wall -MD
}

back_end_messages() {
  local code
  for code in '__attribute__((warning("avoid it"))) void old(); void user() { old(); }' \
    'void user() { asm(".warning \"avoid it\""); }' \
    'asm(".warning \"avoid it\"");' \
    'void take(char *); void user() { char avoid[9999]; take(avoid); }'; do
    { cat "$FIXTURES/host.hip" && echo "$code"; } >host.hip
    assert_stock_host 0 -Wframe-larger-than=5000
    grep -q 'warning: ' ours.log
  done
  edit_kernel
  assert_stock_host 0 -Wframe-larger-than=5000
  set -- "${CC[@]}" --offload-arch=gfx90a -O2 -c host.hip -Wframe-larger-than=5000 -Werror
  diff <("$@" 2>&1 || echo "status $?") <(offcut "$@" 2>&1 || echo "status $?")
  assert_report '.result == "errors"'
}

@test "the host's back-end warnings and errors are the stock ones, with their locations" {
  local dir
  for dir in "${COMPILERS[0]}" "${COMPILERS[-1]}"; do
    rm -rf cache
    use_compiler "$dir"
    use_bare
    back_end_messages
  done
}

@test "compilers are asked for huge pages, unless the user has settings for the C library" {
  mkdir bin
  # shellcheck disable=SC2016  # for the wrapper
  printf '#!/bin/sh\necho "$GLIBC_TUNABLES" >>"%s/seen"\nexec "%s" "$@"\n' "$PWD" "$LLVM/clang" >bin/job
  wrap_jobs "$PWD/bin/job"
  set -- offcut "${CC[@]}" --offload-arch=gfx90a -O2 -c host.hip
  unset GLIBC_TUNABLES
  OFFCUT_CACHE=off "$@"
  assert_split
  [[ $(sort -u seen) == glibc.malloc.hugetlb=1* ]]
  rm seen
  GLIBC_TUNABLES=glibc.malloc.arena_max=2 OFFCUT_CACHE=off "$@"
  [[ $(sort -u seen) == glibc.malloc.arena_max=2 ]]
}

@test "a host option that is not known to be safe keeps the host compile in one piece" {
  local option
  for option in -fsplit-machine-functions -femulated-tls -fstrict-enums; do
    build -Xarch_host "$option"
    edit_kernel
    OFFCUT_TRACE=trace.json assert_stock_host 0 -Xarch_host "$option"
  done
  jq -e '[.[].name] | index("host") and (index("host back end") | not)' trace.json
}
