#!/usr/bin/env bats
# offcut-extract: its command line, its remarks and the files that it writes.
# needs: hipcc jq libclang
# shellcheck disable=SC2154 # bats sets $stderr

load ../helpers/common
load ../helpers/runtime
load ../helpers/extract

setup() {
  extract_setup
  cat >two.c <<'END'
#include <offcut/offload.h>
static int twice(int x) { return 2 * x; }
OFFCUT_OFFLOAD void marked(int n, int *a)
{
    for (int i = 0; i < n; i++)
        a[i] = twice(i);
}
void plain(int n, int *a)
{
    int i;
    for (i = 0; i < n; i++)
        a[i] += 1;
}
int main(void)
{
    int a[9];
    marked(9, a);
    plain(9, a);
    return a[8] != twice(8) + 1;
}
END
}

kernels_in() {
  grep -Eo '(__kernel|__global__) void [a-z_0-9]+' "$1" | cut -d ' ' -f 3 | xargs
}

@test "marked functions are taken, and with --auto the others too" {
  run -0 offcut-extract -o out two.c
  [[ $output == "two.c:5: remark: loop offloaded as offcut_marked_1, in 1 dimension" ]]
  [[ $(echo out/*) == "out/two.cl out/two.cu out/two.hip out/two.host.c" ]]
  grep -q '^extern "C" __global__ void offcut_marked_1(' out/two.cu
  grep -q '^static __device__ int offcut_marked_1_f[0-9]*_twice(' out/two.hip
  run -0 offcut-extract -o out --auto --quiet two.c
  [[ -z $output && $(kernels_in out/two.cl) == "offcut_marked_1 offcut_plain_2" ]]
  extracted_cc out/two.host.c -o two
  OFFCUT_DEVICE=host ./two
  assert_trace 'of("launch") | map([.name, .args.file, .args.line])' \
    '[["offcut_marked_1","two.c",5],["offcut_plain_2","two.c",11]]'
  offcut-extract -o again --auto --quiet two.c
  diff -r out again
}

@test "each loop that is declined gets a remark with its file, line and cause" {
  offcut-extract -o out --auto "$EXTRACT_FIXTURES/declined.c" 2>remarks
  assert_remarks "$EXTRACT_FIXTURES/declined.c"
  [[ -f out/declined.cl && -z $(kernels_in out/declined.cl) ]]
  cc -fsyntax-only -I "$ROOT/lib/include" out/declined.host.c
}

@test "options and flags allow reordering, or forbid everything" {
  cat >sum.c <<'END'
double sqrt(double);
double sum(int n, double *x) { double s = 0; for (int i = 0; i < n; i++) s += sqrt(x[i]); return s; }
END
  run -0 offcut-extract -o out --auto sum.c
  [[ $output == *"would be reordered"* ]]
  run -0 offcut-extract -o out --auto --reorder sum.c
  [[ $output == *"loop offloaded"* ]]
  run -0 offcut-extract -o out --auto sum.c -- -ffast-math
  [[ $output == *"loop offloaded"* ]]
  run -0 offcut-extract -o out --auto sum.c -- -O2 -Ofast
  [[ $output == *"loop offloaded"* ]]
  local flags
  for flags in '-Ofast -O2' '-fno-fast-math -Ofast' '-ffast-math -fno-unsafe-math-optimizations'; do
    run -0 offcut-extract -o out --auto sum.c -- @<(echo "$flags")
    [[ $output == *"would be reordered"* ]]
  done
  run -0 offcut-extract -o out --auto sum.c -- -mfpmath=sse -mno-sse2
  [[ $output == *"no device computes as under -mno-sse2" ]]
  run -0 offcut-extract -o out --auto sum.c -- -ffast-math -fsingle-precision-constant
  [[ $output == "sum.c:2: remark: 'sum' not offloaded: no device computes as under -fsingle-precision-constant" ]]
}

@test "--target and a function's own targets choose the modules" {
  sed -i 's/^void plain/OFFCUT_OFFLOAD_TO("HIP; opencl") &/' two.c
  offcut-extract -q -o out --target 'CUDA, hip' two.c
  [[ $(echo out/*) == "out/two.cu out/two.hip out/two.host.c" ]]
  [[ $(kernels_in out/two.cu) == offcut_marked_1 && $(kernels_in out/two.hip) == "offcut_marked_1 offcut_plain_2" ]]
  offcut-extract -q -o host --target host two.c
  [[ $(echo host/*) == host/two.host.c ]]
  sed -i 's/HIP;/metal/' two.c
  run -2 offcut-extract -o bad two.c
  [[ $output == *"two.c:8: unknown target 'metal'"* && ! -e bad ]]
}

@test "C that does not parse gets clang's diagnostics, and no file is written or changed" {
  offcut-extract -q -o kept two.c
  cp -r kept before
  sed -i 's/twice(i);/twice(j);/' two.c
  run -2 --separate-stderr offcut-extract -o out --depfile two.d two.c
  [[ $stderr == *"two.c:6:22: error: use of undeclared identifier 'j'"* && -z $output && ! -e out && ! -e two.d ]]
  run -2 offcut-extract -o kept two.c
  diff -r before kept
  echo '#include "absent.h"' >two.c
  run -2 offcut-extract -o out two.c
  [[ $output == *"two.c:1:10: fatal error: 'absent.h' file not found"* && ! -e out ]]
}

@test "wrong calls" {
  run -0 offcut-extract --help
  [[ $output == "usage: offcut-extract -o DIR [--target LIST] [--auto] FILE.c [-- CFLAG...]"* ]]
  run -0 offcut-extract --version
  run -2 offcut-extract two.c
  [[ $output == *"name the output folder"* ]]
  run -2 offcut-extract -o out two.c two.c
  [[ $output == *"exactly one C file"* ]]
  run -2 offcut-extract -o out --target gfx90a two.c
  [[ $output == *"unknown target 'gfx90a'"* ]]
  run -2 offcut-extract -o out absent.c
  [[ $output == *"absent.c: cannot "* && ! -e out ]]
  run -1 offcut-extract -o two.c/out two.c
  [[ $output == *"two.c/out"* ]]
  cp two.c two.cu
  run -2 offcut-extract -o . two.cu
  [[ $output == *"would be overwritten"* ]]
  cmp two.c two.cu
}

@test "a source with a BOM, CRLF, an odd path and gcc's flags works, and the depfile lists its headers" {
  need make
  local folder='my "src" é#$'
  mkdir "$folder"
  echo '#define FACTOR 2' >"$folder/the factor.h"
  { printf '\xef\xbb\xbf#include "the factor.h"\n' && sed 's/2 \* x/FACTOR * x/' two.c; } | sed 's/$/\r/' >"$folder/Two.C"
  echo '--auto --depfile two.d -- -MD -MF no.d -c -o no.o -Werror -Wlogical-op -fno-tree-pre -fconserve-stack' >flags
  run -0 offcut-extract -o 'o ut' "$folder/Two.C" @flags
  [[ ${#lines[@]} == 2 && ${lines[0]} == "$folder/Two.C:6: remark: loop offloaded"* && ! -e no.d && ! -e no.o ]]
  extracted_cc -iquote "$folder" 'o ut/Two.host.c' -o two
  OFFCUT_DEVICE=host ./two
  assert_trace 'launches' '["host","host"]'
  printf 'include two.d\no\\ ut/Two.host.c: ; @true\n' >Makefile
  make -q 'o ut/Two.host.c'
  touch -d tomorrow "$folder/the factor.h"
  run -1 make -q 'o ut/Two.host.c'
}

@test "the host file adds no warning, in C89 and C11, with gcc and clang" {
  sed -i 's/for (int i = 0/int i; for (i = 0/; s/^void \(plain\)/static &/' two.c
  cat >>two.c <<'END'
OFFCUT_OFFLOAD long more(unsigned long n, const short *a, float (*b)[4]);
long more(unsigned long n, const short *a, float (*b)[4])
{
    unsigned long i;
    long sum = a[0];
    if (n > 2)
        for (i = 0; i < n; i++) {
            sum += a[i];
            b[i][1] /= 3;
        }
    return sum + a[1];
}
END
  run -0 offcut-extract -o out --auto two.c -- -std=c89
  [[ ${#lines[@]} == 3 && $output != *"not offloaded"* ]]
  local compiler standard
  for compiler in cc $(compgen -c clang | grep -Ex 'clang(-[0-9]+)?' | sort -V | tail -n 1); do
    for standard in c89 c11; do
      "$compiler" -std=$standard -O2 -c -I "$ROOT/lib/include" -Wall -Wextra -Wpedantic -Wconversion -Wshadow \
        -Wcast-qual -Wdeclaration-after-statement -Wswitch-default -Werror out/two.host.c
    done
  done
}

@test "if the host file is compiled with other types than clang saw, the original loop runs" {
  sed -i 's/int \*a/ITEM *a/; s/int a\[9\]/ITEM a[9]/' two.c
  offcut-extract -q -o out two.c -- -DITEM=int
  extracted_cc -DITEM=long out/two.host.c -o two
  OFFCUT_DEVICE=host ./two
  assert_trace '[launches, fallbacks]' '[[],["types"]]'
}

@test "input past the limits is declined" {
  {
    echo 'void deep(int *a) { for (int i = 0; i < 9; i++) a[i] = i'
    printf '+ i%.0s' {1..2000}
    echo '; }'
    echo 'static int f0(int x) { return x / 3; }'
    for i in {1..14}; do
      echo "static int f$i(int x) { return f$((i - 1))(x) ^ f$((i - 1))(x) ^ f$((i - 1))(x) ^ f$((i - 1))(x); }"
    done
    echo 'void wide(int *a) { for (int i = 0; i < 9; i++) a[i] = f14(i); }'
  } >large.c
  run -0 offcut-extract -o out --auto large.c
  [[ ${lines[0]} == "large.c:1: remark: 'deep' not offloaded: it is nested more than 400 deep" ]]
  [[ ${lines[1]} == *"it is too large, with the functions that it calls" ]]
  # Depending on its release, clang overflows its stack on this or reads it.
  { echo 'int f(int i) { return i' && yes '+ i' | head -n 200000 && echo '; }'; } >huge.c
  run offcut-extract -o huge --auto huge.c
  [[ $status == [01] && $output == *"huge.c:"*nested* ]]
}

# all_modules TARGET EXTENSION: the fixtures' kernels in one file, and their sorted names in `kernels`.
all_modules() {
  local name
  for name in programs edges; do
    offcut-extract -o out --target "$1" "$EXTRACT_FIXTURES/$name.c" -- -fno-math-errno -fno-trapping-math 2>>remarks
  done
  cat out/*."$2" >"all.$2"
  sed -n 's/.* offloaded as \([^,]*\),.*/\1/p' remarks | sort >kernels
  [[ -s kernels ]]
}

@test "the CUDA modules of all fixtures compile, with only kernels as entries" {
  need nvcc
  all_modules cuda cu
  nvcc -ptx -fmad=false -Werror all-warnings all.cu
  sed -n 's/.*\.entry \(.*\)(/\1/p' all.ptx | sort | diff kernels -
}

@test "the HIP modules of all fixtures compile, with only kernels as entries" {
  need hipcc
  all_modules hip hip
  hipcc --offload-arch=gfx90a --cuda-device-only -O1 -S all.hip -o all.s
  sed -n 's/.*\.amdhsa_kernel //p' all.s | sort | diff kernels -
}

@test "without libclang, the build has all but this tool" {
  cmake -S "$ROOT" -B none -G Ninja -DOFFCUT_LIBCLANG_INCLUDE= >log
  grep -q 'offcut-extract is left out' log
  cmake --build none --target help >targets
  grep -q offcut-bundle targets
  run -1 grep offcut-extract targets
}
