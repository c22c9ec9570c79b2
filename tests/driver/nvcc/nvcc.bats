#!/usr/bin/env bats
# The launcher with nvcc: outputs, messages, dependency files and fallbacks, against nvcc itself.
# needs: cuobjdump jq nvcc12 older-llvm perl python3
# shellcheck disable=SC2030,SC2031  # each test has its own variables

load ../../helpers/common
load ../../helpers/cuda

SM80=(-gencode 'arch=compute_80,code=sm_80')

setup() {
  cuda_setup
  export OFFCUT_PARTS=2
  small_cuda_source >k.cu
}

@test "the object is nvcc's, byte for byte, with either toolkit" {
  nvcc_both -c k.cu "${SM80[@]}" --no-compress -O2 -Xcompiler -fPIC
  assert_parts '.compression == "compiler"'
  cmp stock.out split.out
  need_nvcc12
  nvcc_both -c k.cu "${SM80[@]}" --no-compress
  assert_parts
  cmp stock.out split.out
}

@test "-arch=all-major, and a and f targets" {
  nvcc_both -fatbin k.cu -arch=all-major
  assert_parts '.parts >= 10'
  assert_same_sass stock.out split.out
  nvcc_both -c k.cu -arch=sm_100f -gencode arch=compute_90a,code=sm_90a
  assert_parts
  assert_same_sass stock.out split.out
  assert_same_text <(cuobjdump -lelf -lptx stock.out | sed 's/stock/split/') <(cuobjdump -lelf -lptx split.out)
}

@test "-cubin and -ptx" {
  nvcc_both -cubin k.cu -arch=sm_90
  assert_parts
  cmp stock.out split.out
  offcut nvcc -cubin k.cu -arch=sm_90 --split-compile 2
  assert_parts '.parts_compiled == 0'
  assert_same_sass stock.out k.cubin
  nvcc_both -ptx k.cu -arch=sm_90
  assert_parts
  ptxas -arch=sm_90 stock.out -o stock.cubin
  ptxas -arch=sm_90 split.out -o split.cubin
  cmp stock.cubin split.cubin
  offcut nvcc -ptx k.cu -arch=sm_90
  cmp k.ptx split.out
}

@test "-lineinfo keeps every line and column" {
  sed -i 's/{ /{\n  /' k.cu
  OFFCUT_PARTS=4 nvcc_both -cubin k.cu -arch=sm_80 -lineinfo
  assert_parts '.parts == 4'
  assert_same_sass stock.out split.out
  assert_same_text <(nvdisasm -g -c stock.out | grep -F '//##') <(nvdisasm -g -c split.out | grep -F '//##')
  OFFCUT_PARTS=4 nvcc_both -ptx k.cu -arch=sm_80 -lineinfo
  assert_same_text <(grep -F .loc stock.out) <(grep -F .loc split.out)
}

@test "-G and -dlto are never split, and are cached" {
  nvcc_both -c k.cu "${SM80[@]}" -G -g
  assert_whole -G
  assert_same_sass stock.out split.out
  OFFCUT_CACHE=off offcut nvcc -c k.cu "${SM80[@]}" -G -g -o again.out
  cmp split.out again.out
  offcut nvcc -c k.cu "${SM80[@]}" -G -g -o again.out
  assert_report '.parts_cached == 1'
  nvcc_both -dc -dlto k.cu -arch=sm_80 --no-compress
  assert_whole 'not PTX'
  cmp stock.out split.out
}

@test "floating-point options reach every part" {
  local flag
  nvcc -cubin "$CUDA_FIXTURES/arithmetic.cu" -arch=sm_80 -o plain.cubin
  for flag in --use_fast_math -fmad=false; do
    nvcc_both -cubin "$CUDA_FIXTURES/arithmetic.cu" -arch=sm_80 "$flag"
    assert_parts
    cmp stock.out split.out
    "$ROOT/tests/tools/compare-sass" plain.cubin split.out | jq -e '.instructions != []'
  done
}

@test "-dc objects link with nvlink to the stock code, and a command may compile and link" {
  echo '__device__ int twice(int x) { return 2 * x; } __device__ int total;' >lib.cu
  cat >main.cu <<'END'
extern __device__ int total;
__device__ int twice(int);
__device__ int exported(int x) { return x + 1; }
__global__ void a(int *p) { *p = twice(*p); }
__global__ void b(int *p) { total += exported(*p); }
int plain();
int main() { return plain(); }
END
  echo 'int plain() { return 7; }' >plain.cpp
  nvcc_both -rdc=true main.cu lib.cu plain.cpp "${SM80[@]}"
  assert_report '.result == "split" and .parts == 3 and .source == "main.cu" and .output == "split.out"'
  assert_same_sass stock.out split.out
  run -7 ./split.out
  cp plain.cpp lib.cpp
  run -1 offcut nvcc -rdc=true main.cu lib.cu lib.cpp
  [[ $output == *'shares its output'* ]]
}

@test "the dependency file is nvcc's" {
  mkdir "own dir" system out
  echo '#include <deep.h>' >'own dir/a b.h'
  touch system/deep.h device.h host.h
  printf '#include "a b.h"\n#ifdef __CUDA_ARCH__\n#include "device.h"\n#else\n#include "host.h"\n#endif\n' |
    cat - k.cu >'é k.cu'
  printf -- '-I"own dir" -isystem system\r\n-optf inner.txt\r\n' >outer.txt
  echo -MP >inner.txt
  local common=('é k.cu' "${SM80[@]}") flags words
  for flags in '-c -MD -MF x.d -MT target --objdir-as-tempdir' '-c -MMD -MF x.d -odir out' '-MD -MF x.d -fatbin'; do
    read -ra words <<<"$flags"
    nvcc "${common[@]}" --options-file outer.txt "${words[@]}"
    mv x.d stock.d
    for _ in cold cached; do
      offcut nvcc "${common[@]}" --options-file outer.txt "${words[@]}"
      assert_parts
      cmp stock.d x.d
      rm x.d
    done
    assert_report '.steps_cached == .steps'
  done
  grep -q '^device.h:$' stock.d
  [[ -f 'é k.o' && -f 'out/é k.o' ]]
}

@test "warnings are nvcc's, once each, on a cache hit too" {
  cat >>k.cu <<'END'
#warning from the preprocessor
__global__ void one(int *p) { int unused; *p = 1; } __global__ void two(int *p) { *p = 2; int idle; }
static __device__ int helper() { return 3; }
__global__ void three(int *p) { for (int i = 0; i < *p; i++) p[i] = helper(); }
int host(int x) { if (x) return 1; }
END
  for _ in cold cached; do
    nvcc_both -c k.cu "${SM80[@]}" -O1
    assert_parts
  done
  assert_report '.steps_cached == .steps'
  [[ $(grep -c 'variable "idle"' split.log) == 1 ]]
  grep -q 'control reaches end' split.log
}

@test "a guard is no error under -Werror" {
  echo 'static __device__ int helper() { return 3; } __global__ void user(int *p) { while (*p) p[*p] = helper(); }' >>k.cu
  OFFCUT_PARTS=3 nvcc_both -cubin k.cu -arch=sm_80 -Werror all-warnings
  assert_parts
}

@test "a back-end warning is given once, also when its kernel is unchanged" {
  echo '__global__ void odd(int *p) { int local = 0; atomicAdd(&local, *p); *p = local; }' >>k.cu
  nvcc_both -cubin k.cu -arch=sm_80
  grep -q 'atomic on local memory' split.log
  sed -i 's/1001.f/1002.f/' k.cu
  nvcc_both -cubin k.cu -arch=sm_80
  assert_parts
  grep -q 'atomic on local memory' split.log
}

@test "errors of each step are nvcc's, and the old output stays" {
  local line
  for line in '#include "missing.h"' '__global__ void bad() { undeclared; }' \
    '__global__ void big(int *p) { __shared__ int s[99999]; s[*p] = 1; __syncthreads(); *p = s[p[1]]; }'; do
    echo "$line" | cat k.cu - >bad.cu
    echo old >bad.o
    run ! nvcc -c bad.cu "${SM80[@]}"
    local stock_status=$status stock_output=$output
    run "-$stock_status" offcut nvcc -c bad.cu "${SM80[@]}"
    [[ $output == "$stock_output" && $(<bad.o) == old ]]
    assert_report '.fallback == "job-failed"'
  done
}

@test "host options that prevent an early compile, and clang as the host compiler" {
  echo 'int main() {}' >>k.cu
  printf '#!/bin/sh\nexec g++ -flto -ffat-lto-objects "$@"\n' >lto-g++
  chmod +x lto-g++
  offcut nvcc -c k.cu "${SM80[@]}" -ccbin "$PWD/lto-g++" -O2
  assert_parts
  nvcc --no-device-link k.o -Xcompiler -flto "${SM80[@]}" -o program
  nvcc -cubin k.cu -arch=sm_80
  assert_same_text <(cuobjdump -sass k.cubin | grep -F '/* 0x') <(cuobjdump -sass program | grep -F '/* 0x')
  need clang++-19
  nvcc_both -c k.cu "${SM80[@]}" -ccbin clang++-19 --no-compress
  assert_parts
  cmp stock.out split.out
}

@test "auto compresses cubins, in the form that the toolkit's oldest driver reads" {
  nvcc_both -c k.cu -arch=sm_80
  assert_parts '.compression == "fast"'
  assert_same_sass stock.out split.out
  (($(stat -c %s split.out) < $(stat -c %s stock.out)))
  [[ $(cuobjdump -elf -ptx split.out | grep -c '^compressed') == 2 ]]
  offcut-bundle list --json split.out | jq -e '[.. | .compression? | strings] | unique == ["zstd"]'
  OFFCUT_COMPRESS=off offcut nvcc -c k.cu -arch=sm_80
  assert_parts '.compression == "off" and .parts_compiled == 0'
  [[ $(count_lines '^compressed' cuobjdump -elf -ptx k.o) == 0 ]]
  need_nvcc12
  OFFCUT_COMPRESS=max nvcc_both -c k.cu -arch=sm_80
  assert_parts '.compression == "max"'
  assert_same_sass stock.out split.out
  offcut-bundle list --json split.out | jq -e '[.. | .compression? | strings] | unique == ["lz4"]'
}

@test "ptxas has a thread per token, and the cubin does not show how many" {
  cat >wide.cu <<'END'
#include <cstdio>
template <int N> __global__ void wide(int *p)
{
#pragma unroll
    for (int i = 0; i < 200; i++) p[i * N] += p[p[i]];
    printf("%d", N);
}
void *used[] = { (void *)wide<1>, (void *)wide<2>, (void *)wide<3>, (void *)wide<4>, (void *)wide<5>, (void *)wide<6> };
END
  edited_nvcc "s|^#\\\$ ptxas |#\$ $PWD/bin/ptxas |"
  # shellcheck disable=SC2016  # for the script to expand
  printf '#!/bin/bash\necho "${*: -1}" "$(nproc)" >>"%s/ptxas.log"\nexec %s "$@"\n' "$PWD" "$(command -v ptxas)" >bin/ptxas
  chmod +x bin/ptxas
  nvcc -cubin wide.cu -arch=sm_80 -Xptxas --split-compile=2 -o stock.cubin
  local jobs
  for jobs in 1 5; do
    OFFCUT_JOBS=$jobs OFFCUT_PARTS=1 OFFCUT_CACHE=off offcut bin/nvcc -cubin wide.cu -arch=sm_80
    assert_report ".result == \"split\" and .most_jobs <= $jobs"
    cmp stock.cubin wide.cubin
  done
  # Another task may still hold one token.
  diff <(sed 's/=4/=5/' ptxas.log) <(printf '%s\n' '--split-compile=2 1' "--split-compile=5 $(nproc)")
}

# falls_back REASON COMPILER ARG...: strict mode refuses it, and otherwise it builds k.o and is counted.
falls_back() {
  run -1 offcut "${@:2}"
  [[ $output == *"cannot be split ($1)"* ]]
  rm -f k.o
  OFFCUT_STRICT=0 offcut "${@:2}"
  [[ -s k.o ]]
  offcut --stats --json | jq -e ".fallbacks[\"$1\"] >= 2"
}

@test "an unknown toolkit, step or option falls back with a counted reason" {
  edited_nvcc 's/VER_MAJOR__=[0-9]*/VER_MAJOR__=14/'
  falls_back unknown-toolkit bin/nvcc -c k.cu
  edited_nvcc '/^#\$ fatbinary/i #$ polish --everything'
  falls_back unknown-plan bin/nvcc -c k.cu
  falls_back unsupported-option nvcc -c k.cu -Xcompiler -P
  falls_back intermediate-output nvcc -c k.cu --keep
  [[ -s k.ptx ]]
  edited_nvcc '/cicc" /s|\(.*\) -o "\(.*\)"|& --new-input "\2.more"|'
  run -1 offcut bin/nvcc -c k.cu
  [[ $output == *'names a file whose role is not known'* ]]
  # nvcc has the shell expand this.
  # shellcheck disable=SC2016
  run -1 offcut nvcc -c k.cu -Xcompiler '-DNOW=$(date)'
  [[ $output == *'needs a shell'* ]]
}

@test "pipes are left for nvcc" {
  OFFCUT_STRICT=0 offcut nvcc -x cu -ptx - -o piped.ptx < <(cat k.cu)
  assert_report '.fallback == "unsupported-option"'
  grep -q 'entry _Z5countPi' piped.ptx
  OFFCUT_STRICT=0 offcut nvcc -ptx k.cu -o - >printed.ptx
  grep -q 'entry _Z5countPi' printed.ptx
}

@test "commands without a device compile pass through" {
  echo 'int main() {}' >plain.cpp
  local words command
  for command in '--version' '-E k.cu' '-M k.cu' '-c plain.cpp' 'plain.o' '--no-such-option k.cu'; do
    read -ra words <<<"$command"
    run nvcc "${words[@]}"
    local stock_status=$status stock_output=$output
    run "-$stock_status" offcut nvcc "${words[@]}"
    [[ $output == "$stock_output" ]]
    assert_report '.result == "passed-through"'
  done
}

@test "--doctor tries nvcc" {
  offcut --doctor --json nvcc | jq -e '.toolchains[0] | .splits and .language == "cuda" and .compression == "fast"'
  offcut --doctor nvcc | grep -q 'Splits and caches CUDA compiles'
}
