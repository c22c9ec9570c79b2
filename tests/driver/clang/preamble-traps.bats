#!/usr/bin/env bats
# What a precompiled header loses must not show.
# needs: jq llvm older-llvm hipcc
# shellcheck disable=SC2030,SC2031,SC2034  # each test has its own variables, and the helpers read them

load ../../helpers/common
load ../../helpers/format
load ../../helpers/launcher
load ../../helpers/preambles

setup() {
  launcher_setup
  export OFFCUT_PARTS=1 OFFCUT_PREAMBLES=always
  FLAGS=()
}

# problem TEXT: a condition on the report.
problem() {
  echo "(.preamble_problem // \"\" | contains(\"$1\"))"
}

ordinary_code() {
  header '
template <class T> __global__ void fill(T *p) { *p = __COUNTER__; }
static __global__ void plain(int *p) { *p = sizeof __FILE__; }
inline void start(float *p) { fill<<<1, 1>>>(p); }
static const __device__ int table[] = {4, 5};
struct shape { virtual int sides() { return 3; } };
inline __host__ __device__ int twice(int x) { return 2 * x; }
inline int unused() {}
template <class T> int later() {}'
  mkdir -p sub
  printf '#pragma once\n#define WIDTH 4\n#include "../common.h"\n#include "../common.h"\nint own();\n' >sub/own.h
  cat >k.hip <<'END'
#include "sub/own.h"
__global__ void pick(int *p) { *p = twice(table[*p]) + WIDTH + __COUNTER__; asm volatile("s_nop 0"); }
int main() { start(nullptr); plain<<<1, 1>>>(nullptr); return shape().sides() + twice(1); }
int lacks() {}
#ifdef __AMDGCN_WAVEFRONT_SIZE // which clang 20 and 21 deprecate
#endif
END
  as_without "$USED"
  grep -q 'common.h:.*warning' with.log
}

@test "code, messages and dependencies are as without, on each toolchain" {
  each_toolchain ordinary_code
}

@test "a message about a header names the way to it" {
  header 'inline int early() {} template <class T> int lacks() {}'
  printf '#pragma once\n\n#include "common.h"\n' >own.h
  printf '\n#include "own.h"\nint x = lacks<int>();\n__global__ void k() {}\n' >k.hip
  SOURCE=$PWD/k.hip
  as_without "$USED"
  grep -q 'from .*/own.h:3:' with.log
  SOURCE=k.hip
  as_without true
}

@test "a static device variable that only a header's host code uses stays" {
  local text
  for text in 'static __device__ int counter alignas(8); inline void *where() { return &counter; }' \
    'static __device__ int counter; inline __device__ int get() { return [] { return counter; }(); }' \
    'static __device__ int counter; template <int> void *where() { return &counter; } template void *where<1>();'; do
    header "$text"
    source_file ''
    as_without "$(problem 'other code') or $(problem 'registered otherwise')"
  done
  header 'inline __device__ int counter; inline void *where() { return &counter; }'
  source_file 'void *place() { return where(); }'
  as_without '.preambles_used < 2'
  grep -q __hipRegisterVar with.o
}

@test "lambdas and unnamed types keep their numbers" {
  header 'constexpr auto square = [](auto x) { return x * x; };'
  source_file 'constexpr auto cube = [](auto x) { return x * x * x; }; int both(int x) { return square(x) + cube(x); }'
  as_without "$(problem 'lambda outside')"
  header 'static struct { int a; } first; template <class T> __global__ void take(T) {}'
  source_file 'static struct { int b; } second; void both() { take<<<1, 1>>>(second); take<<<1, 1>>>(first); }'
  as_without "$(problem 'named or registered')"
}

@test "coloured messages are the same" {
  FLAGS=(-fcolor-diagnostics)
  header 'inline int lacks() {}'
  source_file ''
  as_without "$USED"
  source_file 'int too() {}'
  as_without '.preambles_used == 0'
}

@test "a header's calls to the wrong side are errors where they are emitted" {
  header '
int far();
struct list { int size() { return 1; } __device__ int lane() { return 2; } };
template <class T> struct box { T operator*() { return 1; } };
inline __host__ __device__ int calls() { return far(); }
inline __host__ __device__ int member(list l) { return l.size(); }
inline __host__ __device__ int opens(box<int> b) { return *b; }
struct range { int *begin() { return nullptr; } int *end() { return nullptr; } };
inline __host__ __device__ int loops() { for (int x : range()) return x; return 0; }
inline __host__ __device__ int throws() { throw 1; }
inline __host__ __device__ int tries() { try { return 1; } catch (...) { return 2; } }
inline __host__ __device__ int on_device(list l) { return l.lane(); }'
  local call
  for call in 'calls()' 'member({})' 'opens({})' 'loops()' 'throws()' 'tries()'; do
    source_file "__global__ void wrong(int *p) { *p = $call; }"
    as_without "$(problem 'real front end')"
    [ "$(cat with.status)" = 1 ]
  done
  source_file 'int wrong() { return on_device({}); }'
  as_without "$(problem 'real front end')"
  [ "$(cat with.status)" = 1 ]
}

@test "a function that exists on both sides is checked once" {
  header '
struct lanes { int count() { return 1; } __device__ int count() const { return 64; } };
inline __host__ __device__ int count(const lanes l) { return sizeof l.count(); }'
  source_file '__global__ void right(int *p, const lanes l) { *p = l.count(); }'
  as_without ".preambles_used == 1 and $(problem 'real front end')"
  echo 'int more;' >>k.hip
  as_without "$USED"
}

@test "definitions in a header keep their order" {
  header 'int next(); namespace first { int a = next(); } int b = next();'
  source_file ''
  as_without "$(problem 'other code')"
}

@test "pragmas that are left in force hold" {
  local pragma
  for pragma in 'GCC visibility push(hidden)' 'clang section text="other"' 'redefine_extname named other'; do
    header "#pragma $pragma"
    source_file 'extern "C" int named() { return 1; }'
    [[ $pragma != *visibility* ]] || echo '#pragma GCC visibility pop' >>k.hip
    as_without '.preamble_problem != null'
  done
  header '#pragma pack(1)'
  source_file 'struct packed { char c; int i; }; int size = sizeof(packed);'
  as_without "$(problem 'other warnings')"
  header '#pragma clang fp contract(off)'
  source_file '__global__ void fuse(float *p) { *p = p[1] * p[2] + p[3]; }'
  as_without "$USED"
}

@test "what a header pushes, the source can pop" {
  header $'#define SIZE 1\n#pragma push_macro("SIZE")\n#undef SIZE\n#define SIZE 2'
  source_file $'#pragma pop_macro("SIZE")\nint size = SIZE;'
  FLAGS=(-w)
  as_without '.preambles_used == 0'
  header $'#pragma clang diagnostic push\n#pragma clang diagnostic ignored "-Wreturn-type"'
  source_file $'#pragma clang diagnostic pop\nint lacks() {}'
  FLAGS=()
  as_without '.preambles_used == 0'
}

@test "macros that depend on the source keep their values" {
  header 'inline const char *base() { return __BASE_FILE__; }'
  source_file 'const char *name = base();'
  as_without "$(problem __BASE_FILE__)"
  header 'constexpr int level = __INCLUDE_LEVEL__;'
  source_file 'int depth = level;'
  as_without "$(problem __INCLUDE_LEVEL__)"
}

@test "a relative path stays relative in the name of a lambda and in __builtin_FILE" {
  header '
template <class T> const char *name(T) { return __PRETTY_FUNCTION__; }
inline auto lambda = [] {};
inline __host__ __device__ const char *file(const char *f = __builtin_FILE()) { return f; }
template <class T> __device__ const char *here() { return file(); }'
  source_file 'const char *text = name(lambda); __global__ void get(const char **p) { *p = here<int>(); }'
  as_without ".preambles_used == 0 and $(problem 'spelt otherwise')"
}

@test "a header without a guard is read as often as it is included" {
  header ''
  printf '#ifdef SEEN\nint twice;\n#endif\n#define SEEN\n' >plain.h
  printf '#include "common.h"\n#include "plain.h"\n__global__ void k() {}\n' >k.hip
  as_without "$USED and $(problem 'no include guard')"
  printf '#pragma once\n#undef MODE\n' >plain.h
  printf '#define MODE\n#include "common.h"\n#include "plain.h"\n#ifdef MODE\n#error\n#endif\n__global__ void k() {}\n' >k.hip
  as_without "$USED and $(problem MODE)"
  printf '#define MODE 1\n#undef MODE\n#define MODE 2\n#include "common.h"\n__global__ void k() {}\n' >k.hip
  as_without "$(problem 'other warnings')"
}

@test "a header that tests the guard of the one that includes it sees that defined" {
  header $'#ifdef OWN_H\nconstexpr int inside = 1;\n#else\nconstexpr int inside = 0;\n#endif'
  source_file ''
  compile first offcut
  printf '#ifndef OWN_H\n#define OWN_H\n#include "common.h"\n#endif\nextern int again;\n' >own.h
  printf '#include "own.h"\nint value = inside;\n__global__ void k() {}\n' >k.hip
  as_without "$(problem 'include guard')"
}

@test "an unused private field is reported, whether the header or the source completes its class" {
  FLAGS=(-Wall)
  header 'class whole { int unused; public: void f() {} };'
  source_file ''
  as_without "$(problem 'other warnings')"
  grep -q unused-private-field with.log
  header 'class partial { int unused; public: void f(); };'
  source_file 'void partial::f() {}'
  as_without '.preambles_used == 0'
  grep -q unused-private-field with.log
  local text
  header $'class partial { int unused; public: void f(); };\nusing alias = partial;\n#define OF(c) void c::f() {}\n#define ALL OF(partial)'
  for text in 'void alias::f() {}' 'OF(partial)' ALL 'typedef partial own; void own::f() {}'; do
    source_file "$text"
    as_without '.preambles_used == 0'
    grep -q unused-private-field with.log
  done
  source_file 'void call(partial &p) { p.f(); }'
  as_without "$USED"
}

@test "debug information gets the real front end, and relocatable code its own ID" {
  header 'namespace space { int far(); } using space::far; static __device__ int counter;'
  source_file 'void *where() { return &counter; }'
  FLAGS=(-g)
  as_without ".preambles_used == 0 and $(problem debug-info)"
  FLAGS=(-fgpu-rdc)
  as_without '.preambles_used == 1'
  compile other offcut
  "${CC[@]}" --offload-arch="$ARCH" -O2 -fgpu-rdc -cuid=2 -c k.hip -o stock.o
  offcut "${CC[@]}" --offload-arch="$ARCH" -O2 -fgpu-rdc -cuid=2 -c k.hip -o with.o
  assert_report '.preambles_used == 1 and .preambles_written == 0'
  assert_same_text <(grep -ao 'counter\.static\.[0-9a-f]*' stock.o | sort -u) <(grep -ao 'counter\.static\.[0-9a-f]*' with.o | sort -u)
}
