#!/usr/bin/env bats
# The estimate follows what the optimiser leaves, and parts are made only where they save time.
# needs: jq llvm python3

load ../helpers/common
load ../helpers/format
load ../helpers/launcher

setup() {
  launcher_setup
  cat >work.h <<'END'
#include <hip/hip_runtime.h>
#define WORK(loop) _Pragma("unroll") for (loop) p[i] = p[i + 1] * p[i + 2] + p[i + 3];
#define KERNEL(name) extern "C" __global__ void name(float *p, int n)
END
}

@test "a kernel is estimated to be slow exactly if the stock compiler makes much code of it" {
  cat >k.hip <<'END'
#include "work.h"
KERNEL(unrolled) { WORK(int i = 0; i < 256; i++) }
KERNEL(downwards) { WORK(int i = 256; i > 0; i--) }
KERNEL(may_run) { if (n) WORK(int i = 0; i < 256; i++) }
KERNEL(set_later) { bool on = false; if (n) on = true; if (on) WORK(int i = 0; i < 256; i++) }
KERNEL(strided) { WORK(int i = 0; i < 512; i += 256) }
KERNEL(doubling) { WORK(int i = 128; i < 512; i *= 2) }
KERNEL(switched_off) { int width = 32; if (width * 2 > 64) WORK(int i = 0; i < 256; i++) }
KERNEL(no_trips) { for (int k = 0; k < 0; k++) WORK(int i = 0; i < 256; i++) }
END
  stock -O2 --cuda-device-only -S -emit-llvm -Xclang -disable-llvm-passes k.hip -o k.ll
  stock -O2 --cuda-device-only -S -emit-llvm k.hip -o optimised.ll
  awk '/^define/ { name = $0; sub(/.*@/, "", name); sub(/\(.*/, "", name); start = NR }
    /^}/ && NR - start > 500 { print name }' optimised.ll | sort >large
  [[ $(wc -l <large) == 4 ]]
  offcut-split -n 8 --json -o parts k.ll | jq -r '.parts[] | select(.cost > 0.1) | .kernels[]' | sort | diff large -
}

@test "cheap kernels share one part, and beside a slow one they are compiled apart from it" {
  printf '%s\n' '#include "work.h"' 'KERNEL(a) { *p = n; }' 'KERNEL(b) { *p += n; }' 'KERNEL(c) { *p *= 1001; }' >k.hip
  split -O2 -c k.hip
  assert_split '.parts == 1'
  echo 'KERNEL(slow) { WORK(int i = 0; i < 256; i++) }' >>k.hip
  split -O2 -c k.hip
  assert_split '.parts == 2'
  sed -i s/1001/1002/ k.hip
  split -O2 -c k.hip
  assert_split '.parts_compiled == 1 and .parts_cached == 1'
}
