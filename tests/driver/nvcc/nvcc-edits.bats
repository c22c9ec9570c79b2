#!/usr/bin/env bats
# What cicc does after an edit, and on a first build. nvcc's own code is the judge.
# needs: cuobjdump jq python3

load ../../helpers/common
load ../../helpers/cuda
load ../../helpers/workloads

setup() {
  cuda_setup
  export OFFCUT_JOBS=1 OFFCUT_TRACE=$PWD/trace.json
}

offcut() {
  rm -f "$OFFCUT_TRACE"
  command offcut "$@"
}

# Prints the compilers that the latest build ran, each as often as it did.
ran() {
  jq -r '[.[].name | select(test("^(cicc|cudafe|ptxas|host compile$)"))] | sort | join(",")' "$OFFCUT_TRACE"
}

# same_as_cold ARG...: a build of split.out with no cache gives the same bytes.
same_as_cold() {
  mv split.out warm.out
  OFFCUT_CACHE=off offcut nvcc "$@" -o split.out 2>cold.log
  cmp warm.out split.out
}

# slow_tool NAME COMMAND: makes bin/nvcc, whose plan has a tool that runs the command first.
slow_tool() {
  mkdir tools
  printf '#!/bin/bash\n%s\nexec %s "$@"\n' "$2" "$(PATH=$(cuda_bin):$(cuda_bin)/../nvvm/bin:$PATH command -v "$1")" >"tools/$1"
  chmod +x "tools/$1"
  edited_nvcc "s|^#\\\$ PATH=|&$PWD/tools:|; s|\"\\\$CICC_PATH/$1\"|$1|"
}

# Prints a function for which cicc keeps a part of its budget for unswitching loops.
nested_loops() {
  cat <<'END'
__device__ __forceinline__ void nest(float *p, int n, bool a, bool b) {
  float x = 0, y = 0;
  for (int row = 0; row < 1; row++)
    if (threadIdx.x == row)
      for (int i = 0; i < n; i++)
#pragma unroll
        for (int k = 0; k < 4; k++) {
          if (b) {
            y += p[k * 2];
            if (b) x += p[k + 1];
            if (a) {
              switch (n) { case 0: x *= y; break; case 1: x += 3 * y; break; default: y *= x; }
              if (threadIdx.x == row) x += p[k + 4];
            }
          }
          if (a) x += p[k + 2];
        }
  p[0] = x;
  p[1] = y;
}
END
}

@test "random edits give nvcc's machine code, and the bytes of a build without a cache" {
  local seed step reused=0 flags=(-c k.cu -arch=sm_80 --extended-lambda)
  for seed in $(seq "$(by_size 1 6)"); do
    for step in $(seq 0 "$(by_size 11 40)"); do
      "$ROOT/tests/tools/edit-kernels" "$seed" "$step" >k.cu 2>edited
      echo "seed $seed, step $step: $(<edited)"
      nvcc_both "${flags[@]}"
      assert_parts
      assert_same_sass stock.out split.out
      [[ $(<edited) != *host ]] || assert_report '.kernels_compiled == 0'
      reused=$((reused + $(tail -n 1 "$OFFCUT_REPORT" | jq '.kernels_cached')))
      if thorough || ((step % 4 == 2)); then
        same_as_cold "${flags[@]}"
      fi
    done
  done
  ((reused > 150))
}

@test "a number in host code needs no cicc; another instance and a warning do" {
  cat >k.cu <<'END'
template <class T> __global__ void twice(T *p) { *p *= 2; }
__global__ void other(int *p) { *p = 1; }
int run(int n) {
  int *p = nullptr;
  twice<<<1, 1>>>(p);
  return n + 100;
}
END
  set -- -c k.cu -arch=sm_80 -g
  offcut nvcc "$@" -o split.out
  sed -i 's/+ 100/+ 101/; 1i // moves the kernels' k.cu
  offcut nvcc "$@" -o split.out
  [[ $(ran) == 'cudafe++,host compile' ]]
  assert_parts '.kernels_cached == 2 and .kernels_compiled == 0 and .parts_cached == 2'
  same_as_cold "$@"
  sed -i 's/int \*p = nullptr/long *p = nullptr/' k.cu
  nvcc_both "$@"
  [[ $(ran) == 'cicc,cudafe++,host compile,ptxas' ]]
  assert_parts '.kernels_cached == 1 and .kernels_compiled == 1'
  assert_same_sass stock.out split.out
  sed -i 's/return n/int unused; &/' k.cu
  nvcc_both "$@"
  grep -q 'never referenced' split.log
  [[ $(ran) == 'cicc,cudafe++,host compile' ]]
  assert_parts '.kernels_compiled == 0'
}

@test "a number is not taken for the host's in a device function that lacks the usual mark" {
  printf '%s\n' '[[gnu::device]] int value() { return 1; }' '__global__ void k(int *p) { *p = value(); }' >k.cu
  offcut nvcc -c k.cu -arch=sm_80 -o split.out
  sed -i 's/return 1/return 2/' k.cu
  nvcc_both -c k.cu -arch=sm_80
  assert_same_sass stock.out split.out
}

@test "one architecture's cicc answers for the others after an edit to host code, where it can" {
  cat >k.cu <<'END'
template <class T> __global__ void set(T *p) { *p = 1; }
template <class T> struct Tensor { T *p; };
template <class V> struct Traits { using Scalar = float; };
template <class V> void operator*=(V &v, typename Traits<V>::Scalar) { set<<<1, 1>>>(v.p); }
#if !defined(__CUDA_ARCH__) || __CUDA_ARCH__ >= 900
int recent();
#endif
void use(void *);
void run(Tensor<float> a, Tensor<double> b) { use(a.p); use(b.p); a *= 2; }
END
  set -- -c k.cu -gencode arch=compute_80,code=sm_80 -gencode arch=compute_90,code=sm_90
  offcut nvcc "$@" -o split.out
  sed -i 's/use(a.p);/& if (b.p) use(\&a);/' k.cu
  offcut nvcc "$@" -o split.out
  [[ $(ran) == 'cicc,cudafe++,host compile' ]]
  assert_report '.kernels_compiled == 0 and .kernels_cached == 2'
  same_as_cold "$@"
  sed -i 's/a \*= 2/b *= 2/' k.cu
  nvcc_both "$@"
  assert_report '.kernels_compiled == 2'
  assert_same_sass stock.out split.out
  sed -i 's/use(a.p);/& recent();/' k.cu
  run -1 offcut nvcc "$@" -o split.out
  [[ $output == *'"recent" is undefined'* ]]
}

@test "a helper's edit compiles the instances that use it, once for each architecture, and no host code" {
  cat >k.cu <<'END'
struct Held { __device__ Held(int v) : v(v) {} __device__ ~Held() {} int v; };
__device__ int small(int x) { return x + 1; }
__device__ int large(int x) { return x * 3; }
template <int N> __global__ void pick(int *p) { if constexpr (N < 3) *p = small(*p); else *p = large(*p) + N; }
__global__ void other(int *p) { *p = 1; }
void run(int *p) { pick<1><<<1, 1>>>(p); pick<2><<<1, 1>>>(p); pick<3><<<1, 1>>>(p); }
END
  set -- -c k.cu -gencode arch=compute_80,code=sm_80
  offcut nvcc "$@" -o split.out
  set -- "$@" -gencode arch=compute_90,code=sm_90
  offcut nvcc "$@" -o split.out
  assert_parts '.kernels_cached == 4 and .kernels_compiled == 4'
  [[ $(ran) == cicc,cudafe++,*ptxas && $(ran) != *ptxas,ptxas ]]
  sed -i 's/return x \* 3;/\nreturn Held(x).v * 5;\n/' k.cu
  nvcc_both "$@"
  [[ $(ran) == 'cicc,cicc,cudafe++,ptxas,ptxas' ]]
  assert_parts '.kernels_compiled == 2 and .kernels_cached == 6'
  assert_same_sass stock.out split.out
}

@test "another checkout with its path in host code compiles the host side, and one with it in a kernel that kernel" {
  mkdir one two
  printf '%s\n' '#include <cstdio>' '__global__ void k(int *p) { *p = 1; }' '__global__ void l(int *p) { *p = 2; }' \
    'void note(const char *);' 'void say() { note(__FILE__); }' | tee one/k.cu >two/k.cu
  offcut nvcc -c "$PWD/one/k.cu" -arch=sm_80
  offcut nvcc -c "$PWD/two/k.cu" -arch=sm_80
  [[ $(ran) == 'cudafe++,host compile' ]]
  # A template could make something of the path.
  sed -i 's/^void note.*/template <class T> void note(T \&) {}/' {one,two}/k.cu
  offcut nvcc -c "$PWD/one/k.cu" -arch=sm_80
  offcut nvcc -c "$PWD/two/k.cu" -arch=sm_80
  [[ $(ran) == cicc,* ]]
  assert_parts '.kernels_compiled == 0'
  sed -i 's/\*p = 2/printf(__FILE__)/' {one,two}/k.cu
  offcut nvcc -c "$PWD/one/k.cu" -arch=sm_80
  set -- -c "$PWD/two/k.cu" -arch=sm_80
  offcut nvcc "$@" -o split.out
  assert_parts '.kernels_compiled == 1'
  same_as_cold "$@"
}

@test "a machine that shares a cache reuses the kernels of another's build" {
  small_cuda_source >k.cu
  export OFFCUT_REMOTE_CACHE=file:$PWD/shared
  offcut nvcc -cubin k.cu -arch=sm_80
  sed -i 's/1001.f/1002.f/' k.cu
  OFFCUT_CACHE_DIR=$PWD/second nvcc_both -cubin k.cu -arch=sm_80
  assert_parts '.kernels_compiled == 1 and .kernels_cached == 3'
  assert_same_sass stock.out split.out
}

@test "a kernel that spends the optimiser's budget changes the code of the next, as it does under nvcc" {
  nested_loops >k.cu
  cat >>k.cu <<'END'
extern "C" __global__ void first(float *p, int n, bool a, bool b) { p[9] = 1; }
extern "C" __global__ void second(volatile float *p, int n, bool a) {
#define STEPS p[0] *= n; p[1] *= n; p[2] *= n; p[3] *= n; p[4] *= n; p[5] *= n; p[6] *= n; p[7] *= n;
  for (int i = 0; i < n; i++) { STEPS STEPS STEPS STEPS if (a) p[9] = 2; }
}
extern "C" __global__ void third(float *p) { p[9] = 3; }
END
  size_of_second() { cuobjdump -sass -fun second stock.out | wc -l; }
  set -- -cubin k.cu -arch=sm_80
  nvcc_both "$@"
  assert_parts '.parts == 3'
  local alone
  alone=$(size_of_second)
  sed -i 's/p\[9\] = 1;/nest(p, n, a, b);/' k.cu
  nvcc_both "$@"
  (($(size_of_second) < alone))
  assert_whole 'depends on the kernels before it'
  assert_report '.bottleneck.reason == "loop-budget"'
  assert_same_sass stock.out split.out
  sed -i 's/p\[9\] = 2/p[9] = 4/' k.cu
  nvcc_both "$@"
  [[ $(ran) == cicc,ptxas ]]
  assert_same_sass stock.out split.out
  OFFCUT_PARTS=3 same_as_cold "$@"
  echo 'int more() { return 1; }' >>k.cu
  offcut nvcc "$@" -o split.out
  assert_report '.kernels_cached == 3'
  same_as_cold "$@"
}

@test "so it does for a device function that comes after the kernels" {
  cat >k.cu <<END
$(nested_loops)
__global__ void first(float *p) { nest(p, gridDim.x, blockIdx.x == 1, blockIdx.y == 1); }
namespace later {
__device__ void second(volatile unsigned *p, int n) {
  unsigned x = n;
#pragma unroll 1
  for (int i = 0; i < n; i++) { p[0] = x; $(printf 'x = (x >> 3 ^ x) * 77; %.0s' {1..40}) if (blockIdx.x == 3) p[1] = x; }
}
}
END
  set -- -cubin k.cu -arch=sm_80 -rdc=true
  offcut nvcc "$@" -o split.out
  echo 'int more() { return 1; }' >>k.cu
  nvcc_both "$@"
  assert_same_sass stock.out split.out
}

@test "the kernel that Offcut adds causes no message, and hides none" {
  small_cuda_source >k.cu
  nvcc_both -cubin k.cu -arch=sm_80 -Wmissing-launch-bounds
  assert_parts
  echo '#pragma nv_exec_check_disable' >>k.cu
  run -1 nvcc -cubin k.cu -arch=sm_80
  run -1 offcut nvcc -cubin k.cu -arch=sm_80
}

@test "cicc runs once where it would make another module ID than cudafe++" {
  cat >k.cu <<'END'
template <class T> __host__ __device__ int size() { return sizeof(T); }
static int remember() { struct Item { int v; }; return size<Item>(); }
namespace { __global__ void twice(float *p) { *p *= 2; } }
void run(float *p) { twice<<<remember(), 32>>>(p); }
END
  slow_tool cudafe++ 'sleep 1'
  NVCC=bin/nvcc OFFCUT_JOBS=3 nvcc_both -c k.cu -arch=sm_80
  jq -e 'map({(.name): .}) | add | .cicc.ts < .["cudafe++"].ts + .["cudafe++"].dur' "$OFFCUT_TRACE"
  [[ $(ran) == cicc,* && $(ran) != *cicc,cicc,* ]]
  assert_same_sass stock.out split.out
}

@test "idle tokens take over a first run that lasts, and the bytes are the same" {
  small_cuda_source >k.cu
  offcut nvcc -fatbin k.cu -arch=sm_80 -o alone.fatbin
  [[ $(ran) == cicc,ptxas ]]
  # shellcheck disable=SC2016  # for the script
  slow_tool cicc '[[ $* != */cicc-0/* ]] || exec sleep 1000'
  OFFCUT_CACHE=off OFFCUT_JOBS=5 offcut bin/nvcc -fatbin k.cu -arch=sm_80
  [[ $(ran) == 'cicc,cicc part,cicc part,cicc part,cicc part,cicc survey,ptxas' ]]
  assert_parts '.kernels_compiled == 4'
  cmp alone.fatbin k.fatbin
}

@test "the host compile does not wait for a first run that lasts" {
  echo '__global__ void k(int *p) { *p = 1; }' >k.cu
  offcut nvcc -c k.cu -arch=sm_80
  mv k.o alone.o
  # shellcheck disable=SC2016  # for the script
  slow_tool cicc 'until [[ $* != */cicc-0/* || -e compiled ]]; do sleep 0.1; done'
  printf '#!/bin/bash\n[[ " $* " != *" -c "* ]] || touch compiled\nexec %s "$@"\n' "$(command -v gcc)" >tools/gcc
  chmod +x tools/gcc
  OFFCUT_CACHE=off OFFCUT_JOBS=3 offcut bin/nvcc -c k.cu -arch=sm_80
  [[ $(ran) == 'cicc,cicc survey,cudafe++,host compile,ptxas' ]]
  cmp alone.o k.o
}
