#!/usr/bin/env bats
# errno, floating-point exception flags and traps: an extracted loop leaves them as the plain build does.
# needs: jq libclang pocl

load ../helpers/common
load ../helpers/runtime
load ../helpers/extract

setup() {
  extract_setup
  need jq
}

build_status() {
  [[ $(uname -m) == x86_64 ]] || skip "the program sets the traps of x86-64"
  local loops=$EXTRACT_FIXTURES/status-loops.c
  offcut-extract -q -o out "$loops" -- -O2
  cc -O1 -c "$EXTRACT_FIXTURES/status.c"
  cc -O2 -I "$ROOT/lib/include" "$loops" status.o -lm -o plain
  cc -O2 -I "$ROOT/lib/include" -c out/status-loops.host.c
  extracted_cc status-loops.host.o status.o -o extracted
}

# on_devices FILE CFLAG...: prints the functions that get a kernel for devices.
on_devices() {
  offcut-extract -q -o out --auto --reorder "$1" -- "${@:2}"
  sed -n 's/.*kernel void offcut_\(.*\)_[0-9]*(.*/\1/p' out/*.cl | xargs
}

@test "errno comes from the last iteration that sets it, and the flags from all, wherever the loop is sent" {
  need_pocl
  build_status
  ./plain random "${OFFCUT_TEST_SEED:-1}" >expected
  grep -q '^nested: errno 33' expected
  grep -q '^nested: errno 34' expected
  grep -q '^reciprocals: errno 2, flags 0,' expected
  local device
  for device in auto serial opencl host; do
    rm -f trace.json
    OFFCUT_DEVICE=$device ./extracted random "${OFFCUT_TEST_SEED:-1}" | diff expected -
  done
  assert_trace '[(launches | unique, length), fallbacks]' '[["host"],490,[]]'
}

@test "a trap stops a loop at the same iteration, in the calling thread" {
  build_status
  ./plain traps >expected
  run -1 grep 'no trap' expected
  OFFCUT_DEVICE=host ./extracted traps | diff expected -
  assert_trace '[launches, fallbacks]' '[["host","host"],["traps","traps"]]'
}

@test "a device gets a loop only if it cannot set errno or a flag, or the user waives them" {
  cat >kinds.c <<'END'
#include <math.h>
#include <offcut/offload.h>
#define HEAD(name) void name(int n, int *k, float *f, double *d)
static double helper(double x) { return x * x; }
HEAD(integers) { for (int i = 0; i < n; i++) k[i] /= 3; }
HEAD(copies) { for (int i = 0; i < n; i++) d[i] = f[i] == 0 ? k[i] : -fabs(d[i]), f[i] = 1; }
HEAD(sums) { for (int i = 0; i < n; i++) f[i] += 1; }
HEAD(calls) { for (int i = 0; i < n; i++) d[i] = helper(d[i]); }
HEAD(orders) { for (int i = 0; i < n; i++) k[i] = f[i] < 0; }
HEAD(narrows) { for (int i = 0; i < n; i++) f[i] = d[i]; }
HEAD(rounds) { for (int i = 0; i < n; i++) f[i] = k[i]; }
HEAD(cuts) { for (int i = 0; i < n; i++) k[i] = f[i]; }
HEAD(reduces) { float s = 0; for (int i = 0; i < n; i++) s += f[i]; *f = s; }
HEAD(roots) { for (int i = 0; i < n; i++) d[i] = sqrt(d[i]); }
OFFCUT_IGNORE_MATH_ERRORS HEAD(marked) { for (int i = 0; i < n; i++) d[i] = log(d[i]); }
END
  local flags raising='sums calls orders narrows rounds cuts reduces'
  for flags in -O2 -fno-math-errno '-ffast-math -ftrapping-math' '-ffast-math -fno-fast-math' '-Ofast -O2' \
    '-fno-trapping-math -ffp-exception-behavior=strict'; do
    read -ra flags <<<"$flags"
    [[ $(on_devices kinds.c "${flags[@]}") == 'integers copies marked' ]]
  done
  for flags in -fno-trapping-math -funsafe-math-optimizations '-ffast-math -fmath-errno'; do
    read -ra flags <<<"$flags"
    [[ $(on_devices kinds.c "${flags[@]}") == "integers copies $raising marked" ]]
  done
  for flags in '-fno-math-errno -fno-trapping-math' -ffast-math -Ofast; do
    read -ra flags <<<"$flags"
    [[ $(on_devices kinds.c "${flags[@]}") == "integers copies $raising roots marked" ]]
  done
  offcut-extract -o out --auto kinds.c 2>remarks
  grep -x 'kinds.c:7: .* to host threads only: it may raise .*OFFCUT_IGNORE_MATH_ERRORS, or -fno-trapping-math' remarks
  grep -x "kinds.c:14: .* only: 'sqrt' may set errno .*, or -fno-math-errno -fno-trapping-math" remarks
  offcut-extract -o out --auto --target host kinds.c 2>remarks
  run -1 grep only remarks
}
