#!/usr/bin/env bats
# Extracted loops, run on host threads and on PoCL, give the results of the plain build.
# needs: jq libclang pocl python3

load ../helpers/common
load ../helpers/runtime
load ../helpers/extract

setup() {
  extract_setup
  need jq
}

# Goes to the folder where the fixture was built, once for the suite.
enter() {
  mkdir -p "$BATS_FILE_TMPDIR/$1"
  cd "$BATS_FILE_TMPDIR/$1" || return
  [[ -x extracted ]] || build_pair "$EXTRACT_FIXTURES/$1.c" -Wall -Wextra -Werror -Wno-int-in-bool-context -Wno-type-limits
}

build_backwards() {
  extracted_cc extracted.o harness.o "$EXTRACT_FIXTURES/backwards.c" -o backwards
}

assert_usual_programs() {
  assert_every_kernel_ran
  assert_trace '[(of("launch") | map(.name) | unique | length), fallbacks]' '[24,[]]'
}

assert_edge_cases() {
  assert_every_kernel_ran
  assert_trace 'of("fallback") | map((.name | sub("offcut_(sometimes_)?"; "") | sub("_[0-9]+$"; "")) + " " + .args.reason)' \
    "$(jq -nc '$ARGS.positional' --args 'overlap overlap' 'shift dependence' 'pitch dependence' 'bound overlap' \
      'total overlap' 'field overlap' {narrow,unsigned,counter,signs}' wrap-around' 'nan nan' \
      {unvisited,unvisited,placed}' empty')"
}

# assert_variety LAUNCHES FALLBACKS: at least so many launches, and fallbacks for each reason.
assert_variety() {
  grep -q 'carried dependence' remarks
  grep -q 'in 2 dimensions' remarks
  assert_trace "(launches | length >= $1), (fallbacks | map(select(. == \"overlap\")) | length >= $2),
    (fallbacks | map(select(. == \"dependence\")) | length >= $2)" $'true\ntrue\ntrue'
}

@test "the usual programs: remarks, and results on host threads and backwards" {
  enter programs
  assert_remarks "$EXTRACT_FIXTURES/programs.c"
  matches_on host
  assert_usual_programs
  build_backwards
  matches_on host ./backwards
}

@test "the usual programs on OpenCL" {
  enter programs
  matches_on opencl
  assert_usual_programs
}

@test "aliasing, wrap-around, types, macros and registered buffers: remarks, and results on host threads" {
  enter edges
  assert_remarks "$EXTRACT_FIXTURES/edges.c"
  matches_on host
  assert_edge_cases
}

@test "aliasing, wrap-around, types, macros and registered buffers on OpenCL" {
  enter edges
  matches_on opencl
  assert_edge_cases
}

@test "random affine loops on host threads and backwards" {
  need python3
  "$ROOT/tests/tools/generate-loops" "${OFFCUT_TEST_SEED:-1}" 150 >loops.c
  build_pair loops.c -O0
  matches_on host
  assert_variety 400 30
  build_backwards
  matches_on host ./backwards
  assert_variety 400 30
}

@test "random affine loops on OpenCL" {
  need python3
  need_pocl
  "$ROOT/tests/tools/generate-loops" "$((${OFFCUT_TEST_SEED:-1} + 1000))" 30 >loops.c
  build_pair loops.c -O0
  matches_on opencl
  assert_variety 60 4
}

@test "the compiler's flags keep their meaning: wrapping ints, unsigned chars, short enums" {
  cat >flags.c <<'END'
#include "harness.h"
#include <offcut/offload.h>
enum size { SMALL, LARGE };
OFFCUT_OFFLOAD static void loop(int n, int big, const char *text, enum size *sizes, long *out)
{
    for (int i = 0; i < n; i++) {
        sizes[i] = big + i > big;
        out[big + i + big + 2] = text[i] + (long)(big * 4) / 2;
    }
}
void cases(void)
{
    static enum size sizes[50];
    static long out[50];
    loop(50, 2147483647, (char *)bytes(50), sizes, out);
    SAME(out, 50);
    loop(50, -1, (char *)bytes(50), sizes, out);
    SAME(out, 50);
    SAME(sizes, 50);
}
END
  build_pair flags.c -fwrapv -funsigned-char -fshort-enums
  matches_on opencl
  assert_trace '[launches, fallbacks]' '[["opencl"],["wrap-around"]]'
}

@test "only what is read goes in, only what is written comes back, and a registered chain copies once" {
  need_pocl
  cat >copies.c <<'END'
#include <offcut/offload.h>
#include <stdlib.h>
static int a[4000], b[4000];
static struct { int x, y; } pairs[1000];

OFFCUT_OFFLOAD static void smooth(int from, int to, const int *in, int *out)
{
    for (int i = from; i < to; i++)
        out[i] = in[i - 1] + in[i + 2] + 1;
}

OFFCUT_OFFLOAD static int fill(void)
{
    int sum = 0;
    for (int i = 0; i < 1000; i++) {
        pairs[i].x = i;
        pairs[i].y = -i;
        sum += i;
    }
    return sum;
}

OFFCUT_OFFLOAD static void chain(int steps)
{
    while (steps--) {
        smooth(1, 3998, a, b);
        smooth(1, 3998, b, a);
    }
}

int main(int argc, char **argv)
{
    int steps = argc > 1 ? atoi(argv[1]) : 0;
    if (steps == 0)
        return smooth(1000, 2000, a, b), !(b[999] == 0 && b[1000] == 1 && b[1999] == 1 && b[2000] == 0);
    if (steps < 0)
        return fill() != 499500 || pairs[999].x != 999;
    offcut_register(a, sizeof a);
    offcut_register(b, sizeof b);
    chain(steps);
    offcut_acquire(a, OFFCUT_READ);
    return a[2000] != (1 << 2 * steps) - 1;
}
END
  offcut-extract -q -o out copies.c
  extracted_cc out/copies.host.c -o copies
  export OFFCUT_DEVICE=opencl
  ./copies
  assert_trace '[launches, bytes("in"), bytes("out")]' '[["opencl"],4012,4000]'
  rm trace.json
  ./copies -1
  assert_trace '[launches, bytes("in"), bytes("out")]' '[["opencl"],0,8000]'
  rm trace.json
  ./copies 10
  assert_trace '[(launches | length), bytes("in") <= 32000, bytes("out") <= 32000]' '[20,true,true]'
}

# The real library is loaded as the mock's dependency, by its path, and serves all other calls.
build_inexact_opencl() {
  local real
  real=$(cc -print-file-name=libOpenCL.so.1)
  mkdir lesser
  cc -shared -x c /dev/null "-Wl,-soname,$real" -o real.so
  cc -shared -fPIC "-DREAL=\"$real\"" "$RUNTIME_FIXTURES/inexact-opencl.c" -Wl,--no-as-needed real.so -ldl \
    -o lesser/libOpenCL.so.1
}

on_lesser() {
  env OFFCUT_DEVICE=opencl LD_LIBRARY_PATH=lesser "$1"
}

@test "a device with inexact floating point gets only the loops that cannot tell, or that allow it" {
  need_pocl
  build_inexact_opencl
  cat >kinds.c <<'END'
#include <offcut/offload.h>
#include <stdio.h>
float sqrtf(float);
#define ARRAY(type) type a[64] = { 1 }; int i
static float root(float x) { return sqrtf(x); }
void integers(void) { ARRAY(int); for (i = 0; i < 64; i++) a[i] /= 3; }
void products(void) { ARRAY(float); for (i = 0; i < 64; i++) a[i] *= 3; }
void quotients(void) { ARRAY(float); for (i = 0; i < 64; i++) a[i] /= 3; }
void roots(void) { ARRAY(int); for (i = 0; i < 64; i++) a[i] = root(a[i]); }
void doubles(void) { ARRAY(double); for (i = 0; i < 64; i++) a[i] /= 3; }
OFFCUT_INEXACT void allowed(void) { ARRAY(float); for (i = 0; i < 64; i++) a[i] /= 3; }
int main(void)
{
    integers(), products(), quotients(), roots(), doubles(), allowed();
    return puts(offcut_last_error() ? offcut_last_error() : "") < 0;
}
END
  offcut-extract -q -o out --auto kinds.c -- -fno-math-errno -fno-trapping-math
  extracted_cc -c out/kinds.host.c
  extracted_cc kinds.host.o -o kinds
  extracted_cc kinds.host.o -ffast-math -o flushing
  local left='of("fallback") | map(.name | split("_")[1]) | join(" ")'

  MOCK_FLOAT_LACKS=0x1 run -0 on_lesser ./kinds
  [[ $output == "kinds.c:9: opencl: the device flushes subnormal floats to zero"*"OFFCUT_INEXACT allows that" ]]
  assert_trace "[($left), launches]" '["products quotients roots",["opencl","host","host","host","opencl","opencl"]]'
  rm trace.json
  MOCK_FLOAT_LACKS=0x80 MOCK_DOUBLE_LACKS=0x1 on_lesser ./kinds
  assert_trace "$left" '"quotients roots doubles"'
  rm trace.json
  on_lesser ./flushing
  assert_trace "[($left), (fallbacks | unique)]" '["products quotients roots doubles",["subnormals"]]'
  rm trace.json

  offcut-extract -q -o option --auto --inexact kinds.c -- -fno-math-errno -fno-trapping-math
  offcut-extract -q -o flag --auto kinds.c -- -ffast-math
  diff -r option flag
  extracted_cc option/kinds.host.c -ffast-math -o kinds
  MOCK_FLOAT_LACKS=0x1 MOCK_DOUBLE_LACKS=0x1 on_lesser ./kinds
  assert_trace '[(launches | unique), fallbacks]' '[["opencl"],[]]'
}
