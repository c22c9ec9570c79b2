#!/usr/bin/env bats
# What offcut-check --against and OFFCUT_VERIFY compare besides kernels: variables, registrations and units' IDs.
# needs: jq llvm mold python3
# shellcheck disable=SC2016,SC2030,SC2031  # PTX has dollar signs; each test has its own variables
load ../helpers/common
load ../helpers/format
load ../helpers/launcher
load ../helpers/cuda
load ../helpers/check
load registrations

setup() {
  check_setup
}

@test "AMD variables compare by size, space, contents and what they point to, wherever they lie" {
  find_compilers
  cat >base.hip <<'END'
// first
__device__ int values[40] = { 1, 2, 3 };
// second
__device__ int other[4] = { 9 };
__device__ int zeroed[6];
__constant__ float factor = 2;
__device__ int unused = 8;
__device__ int *inner = &values[1], *end = values + 40;
__device__ const char *word = "some text";
__device__ int up(int x) { return x + 1; }
__device__ int down(int x) { return x - 1; }
__device__ int (*step)(int) = up;
static __device__ int calls = 5;
extern "C" __global__ void k(int *p) { *p = step(calls++); }
END
  variant() {
    sed "$1" base.hip >edited.hip
    bare_code gfx90a edited.hip edited
  }
  differs() {
    variant "$1"
    assert_differs variable-differs "$2" base edited
  }
  bare_code gfx90a base.hip base
  variant 's|// first|__device__ const char *more = "more";|; s|// second|__device__ int between[9] = { 4 };|'
  assert_clean --against base edited
  differs 's/2, 3 }/2, 4 }/' "values: contents 01000000 02000000 03 -> 01000000 02000000 04"
  differs 's/2, 3 }/2, 3, 0, 0, 0, 0, 0, 7 }/' "values: contents"
  differs 's/zeroed\[6/zeroed[7/' "zeroed: size 24 -> 28"
  differs 's/__constant__/__device__/' "factor: constant -> global"
  differs '/unused/d' "unused: it is in this reference, and not in the new build"
  differs 's/&values\[1/\&values[2/' "inner: pointer to values+4 at byte 0 -> to values+8"
  differs 's/&values\[1/\&other[1/' "-> to other+4"
  differs 's/some text/same text/' 'word: pointer to "some text" at byte 0 -> to "same text"'
  differs 's/= up/= down/' "step: pointer to _Z2upi at byte 0 -> to _Z4downi"
  differs 's/calls = 5/calls = 6/' "calls: contents 05 -> 06"
}

@test "a writable variable may not have more copies than in the reference" {
  find_compilers
  for name in one two; do
    echo "__attribute__((device)) static int calls; extern \"C\" __attribute__((global)) void $name(int *p) { *p = calls++; }" |
      tee $name.part | cat <(kernels) - >$name.hip
    device_object $name.hip gfx90a $name.o -cuid=$name
  done
  cat one.hip <(sed 's/^[^;]*;//' two.part) >whole.hip
  device_object whole.hip gfx90a whole.o
  "$LLVM/ld.lld" -shared whole.o -o whole
  "$LLVM/ld.lld" -shared --allow-multiple-definition one.o two.o -o parts
  assert_differs variable-differs "calls: the code has more copies of it" whole parts
}

@test "NVIDIA variables compare in PTX and in cubins, however they are spelt" {
  need nvcc
  { ptx_of sm_80 && cat; } >base.ptx <<'END'
// first
.func (.param .b32 r) up() { st.param.b32 [r], 1; ret; }
.func (.param .b32 r) down() { st.param.b32 [r], 2; ret; }
.global .align 4 .b8 values[12] = {1, 0, 0, 0, 255, 255, 255, 255};
.global .align 4 .u32 zeroed[6];
.const .align 4 .f32 factor = 0f40000000;
.global .attribute(.managed) .align 4 .u32 shared = 5;
.global .align 4 .u32 unused = 8;
.global .align 1 .b8 $str[6] = {104, 101, 108, 108, 111};
.global .align 8 .u64 word = generic($str);
.global .align 8 .u64 inner = generic(values)+4;
.global .align 8 .u64 step = up;
END
  build() {
    sed "$2" base.ptx >"$1.new"
    mv "$1.new" "$1.ptx"
    "$bin/ptxas" -arch=sm_80 "$1.ptx" -o "$1.whole"
    "$bin/ptxas" -arch=sm_80 -c "$1.ptx" -o "$1.separable"
  }
  differs() {
    build edited "$1"
    for form in ${3:-ptx whole separable}; do
      assert_differs variable-differs "$2" "base.$form" "edited.$form"
    done
  }
  bin=$(cuda_bin)
  build base ''
  build edited 's|// first|.global .align 8 .u64 more[3] = {1};|; s/$str/$str$7/
    s/b8 values.*/s32 values[3] = {0x1, -1, 0};/; s/zeroed\[6\]/zeroed[2][3]/; s/^.const .align/.const.align/'
  for form in ptx whole separable; do
    assert_clean --against base.$form edited.$form
  done
  differs 's/{1, 0/{2, 0/' "values: contents 01000000 ffffffff -> 02000000 ffffffff"
  differs 's/0f4000/0f4040/' "factor: contents 00000040 -> 00004040"
  differs 's/zeroed\[6/zeroed[7/' "zeroed: size 24 -> 28"
  differs 's/^.const/.global/' "factor: constant -> global"
  differs 's/.attribute(.managed)//' "shared: managed -> global"
  differs '/unused/d' "unused: it is in this reference"
  differs 's/(values)+4/(values)+8/' "inner: pointer"
  differs 's/104/106/' '"jello"'
  differs 's/= up/= down/' "step: pointer to up at byte 0 -> to down" "ptx separable"
}

@test "registrations are read from objects, archives, libraries and programs, however they were built" {
  launcher_setup
  need mold
  registering_source >k.hip
  CC+=(-include hip/hip_runtime.h)
  stock -O2 -fPIC -c k.hip -o base.o
  stock -O2 -fPIC -c k.hip -o fewer.o -DFEWER
  assert_differs registration-differs "kernel kernel3: it is in this reference" base.o fewer.o
  stock -O2 -fPIC -c k.hip -o larger.o -DLARGER
  assert_differs registration-differs "managed variable managed: size 12 -> 16" base.o larger.o
  swap_names base.o swapped.o variable
  assert_differs registration-differs "variable variable1: host symbol variable1 -> variable2" base.o swapped.o

  for flags in "-O2 -fPIC" "-O0 -fPIC" "-Os -fPIC -mavx512f" "-O2 -fno-pic"; do
    read -ra words <<<"$flags"
    stock "${words[@]}" -c k.hip -o good.o
    swap_names good.o bad.o kernel
    link=(-shared)
    [[ $flags != *no-pic ]] || link=(-no-pie -L. -lruntime)
    sed 's/.*/void &(void) {}/' <(nm -uj good.o | grep hip) | cc -shared -fPIC -x c - -o libruntime.so
    for name in good bad; do
      ar rc $name.a $name.o
      for linker in bfd lld mold; do
        "$LLVM/clang++" -B "$LLVM" -fuse-ld=$linker $name.o "${link[@]}" -o $name.$linker
      done
    done
    for form in o a bfd lld mold; do
      assert_clean --against base.o good.$form --ignore resources-worse
      assert_differs registration-differs "kernel kernel1: host symbol kernel1 -> kernel2" good.o bad.$form
    done
  done
  strip good.bfd
  assert_clean --against good.o good.bfd
  assert_differs registration-differs "managed: size 16 -> 12" larger.o good.bfd --ignore resources-worse
}

@test "registrations are read where they are called through the global offset table" {
  find_compilers
  cat >stubs.c <<'END'
void __cudaRegisterFunction(void *, void (*)(void), const char *, const char *, int, long, long, long, long, long);
void kernel1(void) {}
void kernel2(void) {}
void kernel3(void) {}
#define ADD(name) __cudaRegisterFunction(handle, name, #name, #name, -1, 0, 0, 0, 0, 0)
void start(void *handle) { ADD(kernel1); ADD(kernel2); ADD(kernel3); }
END
  kernels one >k.hip
  hip --offload-arch=gfx90a -fPIC -c k.hip
  for compiler in cc "$LLVM/clang"; do
    "$compiler" -O2 -fPIC -fno-plt -c stubs.c -o good.o
    swap_names good.o bad.o kernel
    for name in good bad; do
      ld -r $name.o k.o -o $name.joined
      cc -shared $name.o k.o -o $name.so
    done
    for form in joined so; do
      assert_differs registration-differs "kernel kernel2: host symbol kernel2 -> kernel1" good.$form bad.$form
    done
  done
}

@test "registrations are read from the new driver's tables" {
  launcher_setup
  need_llvm 19
  registering_source >k.hip
  for variant in "" FEWER; do
    stock -include hip/hip_runtime.h -O2 -fPIC -fgpu-rdc --offload-new-driver -no-hip-rt -shared k.hip \
      ${variant:+-D$variant} -o "lib$variant.so"
  done
  assert_differs registration-differs "kernel kernel3: it is in this reference" lib.so libFEWER.so
}

@test "nvcc's registrations are read, and must have the device code's ID" {
  need nvcc
  { registering_source && echo 'namespace { __global__ void hidden() {} } void *use() { return (void *)hidden; }'; } >k.cu
  nvcc -arch=sm_80 -c k.cu -o base.o
  nvcc -arch=sm_80 -O3 -Xcompiler -fPIC -c k.cu -o fast.o
  assert_clean --against base.o fast.o
  for name in base fast; do
    swap_names $name.o swapped.o kernel "$([[ $name == fast ]] || echo .rodata)"
    assert_differs registration-differs "kernel kernel2: host symbol kernel2 -> kernel1" $name.o swapped.o
  done
  nvcc -arch=sm_80 swapped.o -o program
  assert_differs registration-differs "kernel kernel2: host symbol kernel2 -> kernel1" base.o program
  plant base.o foreign.o 'replace(b"_4_k_cu_", b"_4_j_cu_", contents(".rodata"))'
  assert_differs registration-differs "the device code has it under another unit's ID" base.o foreign.o
}

# Prints a unit with no external name, whose anonymous namespace has a class, and a kernel unless -DHOST_ONLY.
nameless_source() {
  cat <<'END'
struct Op { virtual void *kernel() = 0; };
#ifdef HOST_ONLY
template <int N> __global__ void fill(int *p) { *p = N; }
#endif
namespace {
#ifndef HOST_ONLY
template <int N> __global__ void fill(int *p) { *p = N; }
#endif
struct Tiled : Op { void *kernel() override { return (void *)fill<SIZE>; } };
}
template <int N> Op *make() { return new Tiled; }
template Op *make<SIZE>();
END
}

# two_units FOLDER COMMAND...: compiles k.cu with two sizes, and makes an archive and a library of the objects.
two_units() {
  mkdir "$1"
  "${@:2}" -DSIZE=64 -c k.cu -o "$1/64.o"
  "${@:2}" -DSIZE=128 -c k.cu -o "$1/128.o"
  ar rc "$1.a" "$1"/*.o
  c++ -shared -Wl,--allow-multiple-definition "$1"/*.o -o "$1.so"
}

assert_sharing_is_found() {
  for form in "" .a .so; do
    assert_clean --against "stock$form" "again$form"
    assert_check 1 shared-unit-name --against "stock$form" "shared$form"
    assert_clean --against "shared$form" "shared$form"
  done
  assert_clean --against stock again again.a again.so
}

@test "units that share nvcc's module ID are found in objects, archives and libraries" {
  need nvcc
  nameless_source >k.cu
  compile=(nvcc -gencode 'arch=compute_80,code=sm_80' -Xcompiler -fPIC)
  two_units stock "${compile[@]}"
  two_units again "${compile[@]}"
  two_units shared "${compile[@]}" --frandom-seed=1
  assert_sharing_is_found
  rm -r stock* shared*
  two_units stock "${compile[@]}" -DHOST_ONLY
  two_units shared "${compile[@]}" -DHOST_ONLY --frandom-seed=1
  assert_check 1 shared-unit-name --against stock shared
  assert_differs shared-unit-name "were merged" stock.so shared.so
}

@test "units that share clang's CUID are found too" {
  launcher_setup
  need_llvm 19
  nameless_source >k.cu
  compile=(stock -include hip/hip_runtime.h -O2 -fPIC)
  two_units stock "${compile[@]}"
  two_units again "${compile[@]}" -DOTHER
  two_units shared "${compile[@]}" -cuid=one
  assert_sharing_is_found
}

# assert_refused ID TEXT COMMAND...: OFFCUT_VERIFY fails the command, which writes k.o.
assert_refused() {
  OFFCUT_VERIFY=1 run -1 offcut "${@:3}" -o k.o
  [[ $output == *"[$1]"*"$2"* && ! -e k.o ]]
  assert_report '.verification == "failed" and .parts > 0'
}

@test "OFFCUT_VERIFY passes the variables and registrations of split HIP code" {
  launcher_setup
  for fixture in variables statics pointers; do
    OFFCUT_VERIFY=1 OFFCUT_PARTS=3 split -O2 -fPIC -c "$FIXTURES/$fixture.hip" 2>log
    assert_split '.parts > 1 and .verification == "passed"'
    count=$(registered_by $fixture.o | grep -vc ^fatbin)
    grep -E "; [1-9][0-9]* variables and $count registrations are the same" log
  done
}

@test "OFFCUT_VERIFY passes a relocatable link, which leaves out clang's list of used names" {
  launcher_setup
  OFFCUT_VERIFY=1 split -O2 -fPIC -fgpu-rdc -no-hip-rt -shared "$FIXTURES"/rdc/{caller,callee}.hip -o lib.so
  assert_split '.verification == "passed"'
}

@test "OFFCUT_VERIFY passes split CUDA code whose ID is random, and whose text holds the ID and the time" {
  need nvcc
  cat >k.cu <<'END'
#include <assert.h>
#include <stdio.h>
namespace {
struct Hidden {};
__device__ char built[] = __TIME__;
__device__ int values[2] = { 1, 2 }, *second = &values[1];
template <class T> __global__ void check(T *p) { assert(p); printf("%s %s", built, __PRETTY_FUNCTION__); }
__global__ void count() { printf("now %d", ++*second); }
}
template <int N> void launch() { check<Hidden><<<1, 1>>>(0); count<<<1, 1>>>(); }
template void launch<1>();
END
  OFFCUT_VERIFY=1 offcut nvcc -arch=sm_80 -c k.cu 2>log
  assert_split '.verification == "passed"'
  grep "6 variables and 5 registrations are the same" log
}

@test "OFFCUT_VERIFY fails a build whose variables or strings differ" {
  need nvcc
  cat >k.cu <<'END'
#include <stdio.h>
#if FAULT == 1
__device__ int value = 2;
#else
__device__ int value = 1;
#endif
#if FAULT == 2
__device__ int extra;
#endif
__global__ void k() { printf(FAULT == 3 ? "wrong %d" : "right %d", value); }
END
  texts=("" "value: contents 01 -> 02" "extra: it is not in the reference" 'a string: contents "right %d" -> "wrong %d"')
  for fault in 1 2 3; do
    edited_nvcc "s/FAULT=0/FAULT=$fault/"
    OFFCUT_CACHE=0 assert_refused variable-differs "${texts[fault]}" bin/nvcc -arch=sm_80 -cubin -DFAULT=0 k.cu
  done
}

@test "OFFCUT_VERIFY fails a unit whose module ID would be another unit's too, unless nvcc's would" {
  need nvcc
  nameless_source >k.cu
  # The launcher takes this seed from the plan, and nvcc itself never sees it.
  printf '#!/bin/bash\n[[ $1 != --dryrun ]] || set -- "$@" --frandom-seed=1\nexec "%s" "$@"\n' "$(command -v nvcc)" >nvcc
  chmod +x nvcc
  assert_refused shared-unit-name "a unit with other macros gets the same ID" ./nvcc -arch=sm_80 -DSIZE=64 -c k.cu
  OFFCUT_VERIFY=1 offcut nvcc -arch=sm_80 -DSIZE=64 -c k.cu --frandom-seed=1
  assert_split '.verification == "passed"'
}

@test "OFFCUT_VERIFY fails a unit whose CUID would be another unit's too, unless clang's would" {
  launcher_setup
  need_llvm 19
  kernels one >k.hip
  OFFCUT_VERIFY=1 split -O2 -c k.hip -cuid=one
  assert_split '.verification == "passed"'
  printf '#!/bin/bash\n[[ " $* " != *" -### "* ]] || set -- "$@" -cuid=one\nexec "%s" "$@"\n' "${CC[0]}" >clang++
  chmod +x clang++
  assert_refused shared-unit-name "gets the same ID" ./clang++ "${CC[@]:1}" --offload-arch=gfx90a -O2 -c k.hip
}
