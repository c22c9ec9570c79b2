#!/usr/bin/env bats
# Split CUDA source against nvcc's own code, with every kernel that may stand alone in a run of its own.
# needs: cuobjdump jq nvcc12 python3

load ../helpers/common
load ../helpers/cuda
load ../helpers/workloads

setup() {
  cuda_setup
  export OFFCUT_PARTS=1000
}

# The host code is the same, so it registers the same names; and the device code defines the same ones.
assert_same_object() {
  assert_same_sass stock.out split.out
  assert_same_text <(cuobjdump -symbols stock.out | grep ^STT | sort) <(cuobjdump -symbols split.out | grep ^STT | sort)
  objcopy --update-section .nv_fatbin=/dev/null stock.out stock.host
  objcopy --update-section .nv_fatbin=/dev/null split.out split.host
  cmp stock.host split.host
}

# matches FIXTURE PARTS ARCH...: for each architecture, in that many parts. From sm_100 on, cicc has another optimiser.
matches() {
  local arch targets=()
  ! thorough || set -- "$1" "$2" 80 90 100
  for arch in "${@:3}"; do
    targets+=("--generate-code=arch=compute_$arch,code=sm_$arch")
  done
  nvcc_both -c "$CUDA_FIXTURES/$1.cu" "${targets[@]}"
  assert_parts ".parts == ${#targets[@]} * $2"
  assert_same_object
}

@test "variables of every kind" {
  matches variables 8 80
}

@test "function pointers and virtual calls" {
  matches pointers 5 80 100
}

@test "printf, assert, malloc, strings and library tables" {
  matches printf 9 80 100
}

@test "dynamic, static and file-scope shared memory" {
  matches shared_memory 4 80 100
}

@test "static, anonymous and template kernels, recursion, and a specialised helper" {
  matches linkage 9 100
}

@test "nvcc 12, in C++11" {
  need_nvcc12
  local fixture fixtures=(pointers linkage)
  ! thorough || fixtures+=(printf shared_memory)
  for fixture in "${fixtures[@]}"; do
    nvcc_both -c "$CUDA_FIXTURES/$fixture.cu" -arch=sm_90 -std=c++11
    assert_parts
    assert_same_object
  done
}

@test "a host function above an anonymous kernel, also one that only the host pass sees" {
  echo 'namespace { __global__ void a(int *p) { *p = 1; } __global__ void b(int *p) { *p = 2; } }
void launch(int *p) { a<<<1, 1>>>(p); b<<<1, 1>>>(p); }' >k.cu
  offcut nvcc -c k.cu -arch=sm_80
  sed -i '1i void above() {}' k.cu
  nvcc_both -c k.cu -arch=sm_80
  assert_parts
  assert_same_object
  sed -i '1i #ifndef __CUDA_ARCH__\nvoid higher() {}\n#endif' k.cu
  nvcc_both -c k.cu -arch=sm_80
  assert_parts
  assert_same_object
}

@test "kernels that share a library's helper are compiled together" {
  mkdir library
  echo '__device__ __noinline__ int scaled(int x, int by) { return x * x * by + by; }' >library/scaled.h
  cat >k.cu <<'END'
#include <scaled.h>
__global__ void by_two(int *p) { *p = scaled(*p, 2); }
__global__ void by_any(int *p) { *p = scaled(*p, p[1]); }
END
  echo '__global__ void bystander(int *p) { *p = 1; }' >>k.cu
  nvcc_both -cubin k.cu -arch=sm_80 -isystem library
  assert_parts '.parts == 2 and (.bottleneck | .kernel_count == (if .reason == "static-variable" then 2 else 1 end))'
  assert_same_sass stock.out split.out
}

@test "shared stores that only an indirect callee reads are kept" {
  mkdir library
  echo '__shared__ int hidden[32];' >library/hidden.h
  cat >k.cu <<'END'
#include <hidden.h>
__shared__ float weights[32], biases[32];
__shared__ union { int i[32]; float f[32]; } both;
__device__ int peek(int i) { return hidden[i]; }
__global__ void make(int (**f)(int)) { *f = peek; }
__global__ void call(int (**f)(int), int *p) { hidden[threadIdx.x] = *p; __syncthreads(); *p = (*f)(p[1]); }
__global__ void writes(float *p) { weights[threadIdx.x] = *p; }
__global__ void reads(float *p) { weights[threadIdx.x] = 1; __syncthreads(); *p = weights[(int)*p]; }
__global__ void writes_union(int *p) { both.i[threadIdx.x] = *p; }
__global__ void reads_union(float *p) { both.i[threadIdx.x] = 1; __syncthreads(); *p = both.f[(int)*p]; }
END
  nvcc_both -cubin k.cu -arch=sm_80 -isystem library
  assert_parts '.parts == 3'
  assert_same_sass stock.out split.out
}

@test "a kernel that only writes or only reads a header's shared variable has the stock code" {
  mkdir library
  cat >library/state.h <<'END'
__shared__ int plain[32];
static __shared__ int second[32];
__device__ inline int *local() { __shared__ int memory[32]; return memory; }
template <class T> struct Pool { __device__ static T *get() { __shared__ T memory[32]; return memory; } };
__device__ inline int *later();
template <class T> __device__ void put(T value) { later()[threadIdx.x] = value; }
__device__ inline int *later() { return second; }
END
  cat >k.cu <<'END'
#include <state.h>
__global__ void write_plain(int *p) { plain[threadIdx.x] = *p; }
__global__ void read_plain(int *p) { *p = plain[*p]; }
__global__ void write_local(int *p) { local()[threadIdx.x] = *p; }
__global__ void use_local(int *p) { local()[threadIdx.x] = 1; __syncthreads(); *p = local()[*p]; }
__global__ void write_member(int *p) { Pool<int>::get()[threadIdx.x] = *p; }
__global__ void use_member(int *p) { Pool<int>::get()[threadIdx.x] = 1; __syncthreads(); *p = Pool<int>::get()[*p]; }
__global__ void write_later(int *p) { put(*p); }
__global__ void use_later(int *p) { second[threadIdx.x] = 1; __syncthreads(); *p = second[*p]; }
__global__ void bystander(int *p) { *p = 1; }
END
  nvcc_both -cubin k.cu -arch=sm_80 -isystem library
  assert_parts '.parts == 5'
  assert_same_sass stock.out split.out
  cat >k.cu <<'END'
#include <state.h>
struct Sink {};
__device__ void operator<<(Sink, int value) { plain[threadIdx.x] = value; }
__global__ void write_unseen(int *p) { Sink() << *p; }
__global__ void read_plain(int *p) { *p = plain[*p]; }
END
  nvcc_both -cubin k.cu -arch=sm_80 -isystem library
  assert_whole 'belong together'
  cmp stock.out split.out
  echo 'template <class T> __device__ void run(T t, int i) { visit(t, i); }' >library/run.h
  cat >k.cu <<'END'
#include <run.h>
__shared__ int mine[32];
struct Visitor {};
__device__ void visit(Visitor, int i) { mine[i] = i; }
__global__ void write_by_callback(int *p) { run(Visitor(), *p); }
__global__ void read_mine(int *p) { *p = mine[*p]; }
__global__ void bystander(int *p) { *p = 1; }
END
  nvcc_both -cubin k.cu -arch=sm_80 -isystem library
  assert_parts '.parts == 2'
  assert_same_sass stock.out split.out
}

@test "two spellings of an integer type do not stop the split" {
  cat >k.cu <<'END'
#include <cstdint>
template <class T> __device__ T load(const T *p) { return *p; }
__global__ void first(int32_t *p, int64_t *q, uint16_t *r) { *p = load(p + 1) + load(q) + load(r); }
__global__ void second(int *p, long *q, unsigned short *r) { *p = load(p + 2) + load(q) + load(r); }
END
  nvcc_both -cubin k.cu -arch=sm_80
  assert_parts
  assert_same_sass stock.out split.out
}

@test "a friend that another kernel injects counts, also after an edit to that kernel" {
  mkdir library
  cat >library/loophole.h <<'END'
template <int N> struct Key { friend __device__ auto stored(Key); };
template <int N, class T> struct Store { friend __device__ auto stored(Key<N>) { return T(); } };
template <int N, class = decltype(stored(Key<N>()))> __device__ constexpr bool is_stored(int) { return true; }
template <int N> __device__ constexpr bool is_stored(long) { return false; }
END
  cat >k.cu <<'END'
#include <loophole.h>
__global__ void first(int *p) { *p = sizeof(Store<0, long>); }
__global__ void second(int *p) { constexpr bool seen = is_stored<0>(0); *p = 777000 + seen; }
END
  nvcc_both -ptx k.cu -arch=sm_80 -isystem library -w
  assert_parts
  grep -qw 777001 split.out
  sed -i 's/Store<0/Store<1/' k.cu
  nvcc_both -ptx k.cu -arch=sm_80 -isystem library -w
  grep -qw 777000 split.out
}

# means_other_alone FIRST SECOND: the second kernel's value is settled by the first one's body.
means_other_alone() {
  cat >k.cu <<END
#include <state.h>
__global__ void first(int *p) { *p = $1; }
struct Late { int value; };
__device__ int describe(Early);
__global__ void second(int *p) { static const int values[] = { 777000 + $2, 1 }; *p = values[*p]; }
END
  nvcc_both -cubin k.cu -arch=sm_80 -isystem library -w
  assert_parts
  assert_same_sass stock.out split.out
}

@test "a trait that an earlier kernel's body settles counts, also when the later kernel is cached" {
  mkdir library
  cat >library/state.h <<'END'
struct Early {};
struct Late;
template <class T, class = void> struct is_complete { static const int value = 0; };
template <class T> struct is_complete<T, decltype(void(sizeof(T)))> { static const int value = 1; };
template <class T, class = void> struct is_described { static const int value = 0; };
template <class T> struct is_described<T, decltype(void(describe(T())))> { static const int value = 1; };
template <class T> __device__ int completeness() { return is_complete<T>::value; }
END
  means_other_alone 'is_complete<Late>::value' 'is_complete<Late>::value'
  means_other_alone 'is_described<Early>::value' 'is_described<Early>::value'
  cat >k.cu <<'END'
#include <state.h>
__global__ void first(int *p) { *p = 0; }
struct Late {};
__global__ void second(int *p) { *p = 777000 + completeness<Late>(); }
END
  nvcc_both -c k.cu -arch=sm_80 -isystem library
  assert_parts
  sed -i 's/= 0;/= is_complete<Late>::value;/' k.cu
  nvcc_both -c k.cu -arch=sm_80 -isystem library
  assert_parts '.kernels_compiled == 2'
  assert_same_sass stock.out split.out
}

@test "nameless objects keep their identity, and nameless types their names" {
  cat >k.cu <<'END'
struct four { int a[4]; };
__global__ void first(int *p) { static four &&r = four{ { 1, 2, 3, 4 } }; *p = r.a[*p]++; }
__global__ void second(int *p) { static four &&r = four{ { 1, 2, 3, 4 } }; *p = r.a[*p]++; }
template <class T> __device__ const char *tag() { return __func__; }
__global__ void put(const char **p) { p[0] = tag<int>(); p[1] = tag<float>(); }
__global__ void is_float(const char **p, int *same) { *same = p[1] == tag<float>(); }
END
  nvcc_both -ptx k.cu -arch=sm_80
  assert_parts '.parts == 3'
  [[ $(grep -c '^.global.*__unnamed_[0-9]*\[' split.out) == 4 ]]
  [[ $(grep -A 30 'entry _Z8is_float' split.out | grep -om 1 '__unnamed_[0-9]*') == \
    "$(sed -n '/entry _Z3put/,/^}/p' split.out | grep -o '__unnamed_[0-9]*' | tail -n 1)" ]]
  cat >k.cu <<'END'
template <class T> __device__ const char *tag() { return __func__; }
__global__ void put(const char **p) { *p = tag<int>(); }
__global__ void is_float(const char **p, int *same) { *same = *p == tag<float>(); }
__global__ void bystander(int *p) { *p = 1; }
END
  nvcc_both -ptx k.cu -arch=sm_80
  assert_parts '.parts == 3'
  [[ $(grep -c '^.global.*__unnamed_' stock.out) == 2 && $(grep -c '^.global.*__unnamed_' split.out) == 2 ]]
  cat >k.cu <<'END'
template <class T> __device__ T per_type[4];
template <int N, bool = N <= 1 << 4> __global__ void k(int *p) { struct { int v; } u; *p = per_type<decltype(u)>[*p].v++; }
void *used[] = { (void *)k<1>, (void *)k<2> };
END
  nvcc_both -c k.cu -arch=sm_80
  assert_parts
  assert_same_object
}

@test "braces in literals, lambdas as arguments, and kernels that launch kernels" {
  cat >k.cu <<'END'
const char *text = R"x(__attribute__((global)) void fake() { "
# 1 "no marker"

)x";
__global__ void brace(char *p) { *p = R"(}

)"[*p] + '}' + "\"}"[1] + 1'0; }
template <class F> __global__ void apply(F f, int *p) { *p = f(*p); }
template <class T> __global__ auto trailing(T *p) -> decltype(void(T{})) { *p = 1; }
__global__ void child(int *p) { *p = 5; }
__global__ void parent(int *p) { child<<<1, 1>>>(p); }
void launch(int *p)
{
    apply<<<1, 1>>>([] __device__(int x) { return x + 1; }, p);
    apply<<<1, 1>>>([] __device__(int x) { return x * 7; }, p);
    trailing<<<1, 1>>>(p);
}
END
  nvcc_both -dc k.cu -arch=sm_80 --extended-lambda
  assert_parts '.parts >= 5'
  assert_same_sass stock.out split.out
}

@test "braces in a kernel's signature, and a kernel that the index does not find" {
  cat >k.cu <<'END'
#include <type_traits>
template <class T> __global__ auto k(T *p) -> std::enable_if_t<bool{true}> { *p += 1; }
template <class T> __global__ void l(T *p) requires requires(T t) { t + 1; } { *p += 2; }
template <int N> __global__ auto unclear(int *p) -> std::enable_if_t<N < 3> { *p = 3; }
void *used[] = { (void *)k<int>, (void *)k<float>, (void *)l<int>, (void *)unclear<1> };
END
  nvcc_both -cubin k.cu -arch=sm_80 -std=c++20 -w
  assert_parts '.parts == 4'
  sed -i 's/= 3/= 4/' k.cu
  nvcc_both -cubin k.cu -arch=sm_80 -std=c++20 -w
  assert_parts '.kernels_compiled == 1'
  assert_same_sass stock.out split.out
}

@test "line information, and relocatable code" {
  local build
  OFFCUT_PARTS=3 nvcc_both -cubin "$ROOT/tests/fixtures/ptx/features.cu" -arch=sm_90 -lineinfo
  assert_parts
  assert_same_sass stock.out split.out
  for build in stock split; do
    nvdisasm -c -gi $build.out | grep '//## File' >$build.lines
  done
  grep -q 'inlined at' stock.lines
  diff stock.lines split.lines
  OFFCUT_PARTS=3 nvcc_both -cubin "$ROOT/tests/fixtures/ptx/features.cu" -arch=sm_90 -rdc=true
  assert_parts
  assert_same_sass stock.out split.out
}

@test "no device code, one kernel and cheap kernels cost one run of cicc" {
  unset OFFCUT_PARTS
  echo 'int host() { return 1; }' >none.cu
  echo '__global__ void k(int *p) { *p = 1; }' >one.cu
  small_cuda_source >cheap.cu
  OFFCUT_JOBS=1 OFFCUT_TRACE=trace.json offcut nvcc -c none.cu one.cu cheap.cu -arch=sm_80
  assert_report '.result == "split" and .parts == 6 and .kernels_compiled == 5'
  jq -e '[.[].name | select(startswith("cicc"))] == ["cicc", "cicc", "cicc"]' trace.json
  [[ -s none.o && -s one.o && -s cheap.o ]]
}

# tests/bench compares all of it, on three architectures.
@test "tiles.cu without its largest kernels, in as many runs as the machine invites" {
  unset OFFCUT_PARTS
  copy_workload tiles.cu
  sed -i 's/AT([a-z_]*, 64)//g' tiles.cu
  nvcc_both -O3 -c tiles.cu -arch=sm_80
  assert_parts ".parts == $(by_size 8 33)"
  assert_same_object
  jq -e ".kernels == $(by_size 8 33)" comparison.json
}

@test "cub.cu, in two runs" {
  copy_workload cub.cu
  OFFCUT_PARTS=2 nvcc_both -O3 -cubin cub.cu -arch=sm_90
  assert_parts
  assert_same_sass stock.out split.out
  jq -e ".kernels >= $(by_size 8 30)" comparison.json
}
