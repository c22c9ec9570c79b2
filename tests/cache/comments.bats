#!/usr/bin/env bats
# An edit to comments or spacing costs at most the preprocessor, unless it changes what the compiler gives.
# needs: jq llvm older-llvm hipcc
# shellcheck disable=SC2030,SC2031,SC2034  # each test has its own variables, and the helpers read them

load ../helpers/common
load ../helpers/format
load ../helpers/launcher
load ../helpers/checkouts

setup() {
  launcher_setup
  COMPILE=("${CC[@]}" --offload-arch=gfx90a -O2)
  FLAGS=()
}

# after SED-SCRIPT [FILE]: edits the checkout, and launches with a trace.
after() {
  local file=one/${2:-src/k.cu} before
  before=$(cksum <"$file")
  sed -i "$1" "$file"
  assert_differ "$before" "$(cksum <"$file")"
  traced launch one
}

costs_nothing() {
  assert_report "$HIT"
  [ "$(count_jobs "^preprocess|$COMPILER_JOBS")" = 0 ]
}

costs_the_preprocessor() {
  assert_report "$HIT"
  [ "$(count_jobs '^preprocess')" -gt 0 ]
  [ "$(count_jobs "$COMPILER_JOBS")" = 0 ]
}

harmless_edits() {
  make_checkout one </dev/null
  launch one
  after "\$a // the end"
  costs_nothing
  after 's|$| /* why */|' include/value.h
  costs_nothing
  after '1i /* a\n   licence */\n'
  costs_the_preprocessor
  traced launch one
  costs_nothing
  after 's/{ \*p = VALUE; }/\n{\n\t*p=VALUE;\n}/; s/$/\r/'
  costs_the_preprocessor
  assert_as_if_uncached one
}

with_this_clang() {
  COMPILE=("${CC[@]}" --offload-arch=gfx90a -O2)
  harmless_edits
}

@test "clang: comments cost nothing, and code that moves costs the preprocessor once" {
  each_toolchain with_this_clang
}

@test "nvcc: comments cost nothing, and code that moves costs the preprocessor once" {
  need nvcc
  COMPILE=(nvcc -O2)
  harmless_edits
  echo '__global__ void line(int *p) { *p = __LINE__; }' >>one/src/k.cu
  launch one
  after '1i // more'
  assert_report '.parts_compiled > 0'
  assert_as_if_uncached one
}

# changes_output CODE SED-SCRIPT: the edit changes the compiler's object or its messages, and so ours.
changes_output() {
  rm -rf one
  make_checkout one <<<"$1"
  launch one
  cat one/build/k.{o,log} >before
  after "$2"
  run -1 cmp -s before <(cat one/build/k.{o,log})
  assert_as_if_uncached one
}

@test "spacing that reaches the code is a miss" {
  changes_output 'int line = __LINE__;' '1i // more'
  changes_output $'#define PASTE(a, b) a##b\n#define CALL(a) PASTE(a, LINE)\n#define HERE_LINE __LINE__\nint line = CALL(HERE_);' '1i // more'
  changes_output $'#if __LINE__ > 8\nint late;\n#endif' '1i // more'
  changes_output 'int at(int n = __builtin_COLUMN()) { return n; } int column = at();' 's/= at/=  at/'
  changes_output $'#define TEXT(x) #x\nconst char *text = TEXT(a+b);' 's/a+b/a + b/'
  changes_output $'int x(int), y(int);\n#define F(x)\nauto f = (F(2) + 1);' 's/define F(/define F (/'
  changes_output 'int sum(int a, int b) { return a + ++b; }' 's/+ ++b/++ + b/'
  changes_output $'const char *text = R"(a // b\n)";' 's|// b|// c|'
  changes_output $'// one\nint hidden;' 's|// one|// one \\|'
  changes_output 'void say(const char *); template <class T> void name(T) { say(__PRETTY_FUNCTION__); } void f() { name([] {}); }' \
    's/name(\[/\n&/'
  changes_output 'void say(int); void f() { say(__builtin_LINE()); }' '1i // more'
  FLAGS=(-fopenmp -fopenmp-version=51)
  changes_output $'void f() {\n#pragma omp error at(execution) message("no")\n}' '1i // more'
}

@test "spacing and comments that reach the messages are a miss" {
  changes_output 'int none() {} // old' 's/old/new/'
  changes_output $'void f(int a) { if (a)\n; }' '/if (a)$/ { N; s/\n// }'
  changes_output 'void f(int &x) { x = -1; }' 's/= -1/=- 1/'
  changes_output $'void f() { if constexpr (true)\n; }' '/(true)$/ { N; s/\n// }'
  changes_output $'#pragma GCC diagnostic warning "-Wmisleading-indentation"\nvoid f(int *a) {\n  if (*a)\n    a[1] = 1;\n  a[2] = 2;\n}' \
    's/^  a\[2/    a[2/'
  changes_output '/* plain */' 's|plain|a /* b|'
  FLAGS=(-Wall)
  changes_output $'void f(int *a) {\n  if (*a)\n    a[1] = 1;\n  a[2] = 2;\n}' 's/^  a\[2/    a[2/'
  changes_output $'void f(int *a) {\n  if (*a)     a[1] = 1;\n          a[2] = 2;\n}' 's/a)     a/a) a/'
  FLAGS=(-Wdocumentation)
  changes_output $'/// \\param a it\nvoid f(int a);' 's/param a/param b/'
}

@test "a comment is in clang's debug information, by the file's checksum" {
  FLAGS=(-g)
  changes_output '// old' 's/old/new/'
}

@test "-march=native, a library's assertions and -isystem leave comments free" {
  make_checkout one <<<'#include <library.h>'
  mkdir one/library
  echo 'void fail(const char *, int); inline void check() { fail(__builtin_FILE(), __builtin_LINE()); }' >one/library/library.h
  FLAGS=(-march=native -Wall -isystem ROOT/library)
  launch one
  after 's|$| // größer|' library/library.h
  costs_nothing
  after '1i // more'
  costs_the_preprocessor
}

@test "a file that a warning lists as an includer may get comments, but its lines may not move" {
  make_checkout one </dev/null
  echo 'int none() {}' >>one/include/value.h
  launch one
  after "\$a // the end"
  costs_nothing
  after '1i // more'
  assert_report '.steps_cached == 0'
}

@test "relocatable bitcode has the offset of inline assembly, which a comment moves" {
  FLAGS=(-fgpu-rdc)
  changes_output $'// old\n__global__ void pause() { asm volatile("s_nop 0"); }' 's/old/longer/'
}

@test "a line number in another file leaves this one free to move" {
  make_checkout one <<<'int line = __LINE__;'
  launch one
  after '1i // more' include/value.h
  costs_the_preprocessor
  assert_as_if_uncached one
}

# mentions_the_date: in a macro that nothing uses, and then in one that something does.
mentions_the_date() {
  rm -rf one
  make_checkout one <<<'#define BUILT __DATE__ " " __TIME__'
  launch one
  launch one "$HIT"
  echo 'const char *built = BUILT;' >>one/src/k.cu
  compile_in one offcut
  assert_report '.uncacheable | contains("__DATE__")'
}

@test "__DATE__ keeps a unit out of the cache only if it is used" {
  mentions_the_date
  make_checkout one <<<'#pragma comment(lib, __TIME__)'
  compile_in one offcut
  assert_report '.uncacheable | contains("__TIME__")'
  need nvcc
  COMPILE=(nvcc)
  mentions_the_date
}
