#!/usr/bin/env bats
# A unit that does not split well says which kernels set the critical path, why, and what would help.
# needs: jq llvm python3

load ../helpers/common
load ../helpers/format
load ../helpers/launcher

setup() {
  launcher_setup
  cat >heavy.h <<'EOF'
#include <hip/hip_runtime.h>
#define WORK(p, trips) _Pragma("unroll") for (int i = 0; i < trips; i++) p[i] = p[i + 1] * p[i + 2] + p[i + 3];
#define MUCH_WORK(p) WORK(p, 2000) WORK(p, 2000) WORK(p, 2000) WORK(p, 2000) WORK(p, 2000)
#define KERNEL(name) extern "C" __global__ void name(float *p, int n)
KERNEL(lone) { *p = n; }
EOF
}

# unit COUNT BODY [DECLARATIONS]: writes k.hip, with kernels k1 to kCOUNT beside `lone`.
unit() {
  local n
  printf '#include "heavy.h"\n%s\n' "${3:-}" >k.hip
  for ((n = 1; n <= $1; n++)); do echo "KERNEL(k$n) { $2 }"; done >>k.hip
}

# bottleneck_is CONDITION [FLAG...]: by offcut-split's estimate, which needs no back end.
bottleneck_is() {
  stock -O2 --cuda-device-only -S -emit-llvm -Xclang -disable-llvm-passes "${@:2}" k.hip -o k.ll
  offcut-split --json -o parts k.ll | jq .bottleneck | tee found.json
  jq -e "(.detail | length > 20) and (.advice | length > 20) and .measured == false and ($1)" found.json
}

TABLE='static __device__ float f(float x) { return x + 1; } static __device__ float g(float x) { return x * 3; }
  __device__ float (*table[])(float) = { f, g };'

@test "kernels that call through a table are named with it, in JSON and in a note" {
  unit 12 '*p = table[n](*p); WORK(p, 1500)' "$TABLE"
  bottleneck_is '.severe and .reason == "function-pointer" and .symbol == "table" and .kernel_count == 12 and
    (.kernels | length == 8 and all(startswith("k"))) and .share > 0.9'
  offcut-split -o parts k.ll >paths 2>note
  assert_same_text <(sort paths) <(ls parts/*)
  grep -q 'k.ll does not split well' note
  grep -q 'and 4 more' note
  grep -q 'through: table' note
  grep -q 'remedy: .*switch' note
}

@test "following the advice ends the note" {
  unit 12 '*p = n ? g(*p) : f(*p); WORK(p, 1500)' "${TABLE%%$'\n'*}"
  bottleneck_is '.severe == false and .share < 0.3'
  offcut-split -o parts k.ll 2>note
  [[ ! -s note ]]
}

@test "buffered printf is the cause, although two of the kernels also share a static variable" {
  need_llvm 19
  unit 10 'printf("%d", n); WORK(p, 1500)' 'extern "C" __device__ int printf(const char *, ...);
    static __device__ int never; KERNEL(a) { printf("%d", never); } KERNEL(b) { *p = never; }'
  bottleneck_is '.severe and .reason == "printf" and .kernel_count == 12' -mprintf-kind=buffered
}

@test "one huge kernel is named alone, even if it is tied to small ones" {
  unit 5 '*p = table[n](*p);' "$TABLE"'
    KERNEL(huge) { *p = table[n](*p); MUCH_WORK(p) }'
  bottleneck_is '.severe and .reason == "large-kernel" and .kernels == ["huge"] and .symbol == "huge"'
}

@test "a large helper that all kernels call is named" {
  unit 6 'helper(p + n);' 'extern "C" __device__ __attribute__((noinline)) void helper(float *p) {
    MUCH_WORK(p) }'
  bottleneck_is '.severe and .reason == "shared-code" and .symbol == "helper" and .kernel_count >= 6'
  offcut-split -n 2 --json -o parts k.ll | jq -e '.bottleneck.reason == "part-count"'
}

@test "in PTX, printf ties kernels" {
  local n
  {
    printf '.version 8.0\n.target sm_80\n.address_size 64\n.extern .func vprintf();\n.entry lone()\n{\nret;\n}\n'
    for n in 1 2 3; do printf '.entry k%d()\n{\n%s\nret;\n}\n' $n "$(yes 'call.uni vprintf, ();' | head -n 20000)"; done
  } >k.ptx
  offcut-split --json -o parts k.ptx | jq -e '.bottleneck |
    .severe and .reason == "printf" and .symbol == "vprintf" and .kernel_count == 3 and (.advice | test("NDEBUG"))'
}

@test "the launcher reports the part that was slowest, and prints nothing" {
  unit 4 '*p = table[n](*p); WORK(p, 150)' "$TABLE"
  split -O2 -c k.hip 2>err
  assert_split '.slowest_job.cpu_seconds > 0 and (.bottleneck | .measured and .architecture == "gfx90a" and
    .reason == "function-pointer" and .symbol == "table" and (.kernels | sort == ["k1", "k2", "k3", "k4"]))'
  [[ ! -s err ]]
  split -O2 -c k.hip
  assert_split '.steps_cached == 2 and .bottleneck == null'
}

@test "--stats counts the commands that split badly" {
  unit 2 '*p = table[n](*p);' "$TABLE"
  # The part is made slow by a wrapper, which takes the same time on any machine.
  mkdir bin
  cat >bin/job <<EOF
#!/bin/sh
case "\$*" in *-mlink-bitcode-file*) python3 -c 'import time
while time.process_time() < 2.1: pass' ;; esac
exec "$LLVM/clang" "\$@"
EOF
  wrap_jobs "$PWD/bin/job"
  OFFCUT_PARTS=1 split -O2 -c k.hip
  assert_split '.bottleneck.severe and .bottleneck.seconds > 2 and (.slowest_job.name | test("part 0"))'
  offcut --stats --json | jq -e '.commands_with_bottleneck == 1'
}

@test "with nvcc, kernels that share a function which is not inlined are named" {
  need nvcc
  cat >k.cu <<'EOF'
__device__ __noinline__ float helper(float x) { return x * x + 1; }
extern "C" __global__ void a(float *p) { *p = helper(*p); }
extern "C" __global__ void b(float *p) { *p = helper(p[1]); }
EOF
  OFFCUT_PARTS=2 offcut nvcc -arch=sm_80 -ptx k.cu
  assert_report '.bottleneck | (.symbol | contains("helper")) and .kernel_count == 2 and .architecture == "compute_80"'
}
