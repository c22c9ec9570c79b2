#!/usr/bin/env bats
# The launcher as a cross compiler for AArch64 hosts: the host code must be the stock compiler's.
# needs: aarch64 jq llvm python3
# shellcheck disable=SC2030,SC2031  # each test has its own variables
load ../helpers/common
load ../helpers/format
load ../helpers/launcher

setup() {
  launcher_setup
  need aarch64-linux-gnu-g++
  cat >k.cu <<'END'
extern "C" __global__ void one(int *p) { *p = 1; }
extern "C" __global__ void two(int *p) { *p = 2; }
__device__ int variable[2];
double fused(double a, double b, double c, char d) { double e = a * b; return e + c + d + (a * c + b); }
void launch(int *p) { one<<<1, 1>>>(p); }
END
}

# assert_same_host STOCK OTHER
assert_same_host() {
  assert_report '.result == "split"'
  aarch64-linux-gnu-objdump -dr "$1" | tail -n +3 >stock.text
  grep -q fmadd stock.text
  aarch64-linux-gnu-objdump -dr "$2" | tail -n +3 | diff stock.text -
}

@test "clang's host code is the stock one, also when it comes from the cache" {
  local flags
  CC+=(--target=aarch64-linux-gnu -include hip/hip_runtime.h -cuid=fixed -O2)
  for flags in -ffast-math $(! thorough || echo --offload-new-driver) -mbranch-protection=standard; do
    build_both "$flags" k.cu
    assert_same_host stock.o split.o
  done
  sed -i 's/= 2/= 3/' k.cu
  build_both "$flags" k.cu
  assert_report '.host_objects_cached == 1'
  assert_same_host stock.o split.o
}

@test "relocatable HIP code is linked for AArch64 by both drivers" {
  need_llvm 19
  local driver
  CC+=(--target=aarch64-linux-gnu -include hip/hip_runtime.h)
  for driver in --no-offload-new-driver --offload-new-driver; do
    OFFCUT_VERIFY=1 split $driver -O2 -fPIC -fgpu-rdc -no-hip-rt -shared "$FIXTURES"/rdc/{caller,callee}.hip -o lib.so
    assert_split '.verification == "passed"'
    readelf -h lib.so | grep -q AArch64
  done
}

@test "nvcc's host code is the stock one, and is compiled once" {
  need nvcc
  # The toolkit's own headers serve for any host.
  local folder nvcc
  folder=$(nvcc --dryrun -c k.cu 2>&1 | sed -n 's|^#\$ _TARGET_DIR_=targets/||p')
  nvcc=(nvcc -ccbin aarch64-linux-gnu-g++ -target-dir "$folder" -arch=sm_90 -O2 -Xcompiler -fPIC -c k.cu)
  "${nvcc[@]}" -o stock.o
  OFFCUT_TRACE=$PWD/trace.json offcut "${nvcc[@]}" -o split.o
  assert_same_host stock.o split.o
  offcut-check --against stock.o split.o
  [[ $(count_lines '^\{"name":"host compile"' cat trace.json) == 1 ]]
}
