#!/usr/bin/env bats
# Whole results that hit in another checkout, in another build folder and on another machine.
# needs: jq llvm older-llvm hipcc zstd elfutils
# shellcheck disable=SC2030,SC2031,SC2034  # each test has its own variables, and the helpers read them

load ../helpers/common
load ../helpers/format
load ../helpers/launcher
load ../helpers/checkouts

setup() {
  launcher_setup
  use_clang
}

use_clang() {
  COMPILE=("${CC[@]}" --offload-arch=gfx90a -O2)
  FLAGS=()
}

use_nvcc() {
  need nvcc
  COMPILE=(nvcc -O2)
  FLAGS=()
}

two_checkouts() {
  rm -rf one elsewhere
  make_checkout one <<<"$1"
  make_checkout elsewhere/other <<<"$1"
}

hits_in_another_checkout() {
  two_checkouts '#warning "mind this"'
  launch one '.steps_cached == 0'
  launch elsewhere/other "$HIT"
  grep -q "$PWD/elsewhere/other/src/k.cu.*mind this" elsewhere/other/build/k.log
  grep -q "$PWD/elsewhere/other/include/value.h" elsewhere/other/build/k.d
  ((MAJOR < 19)) || assert_differ "$(nm one/build/k.o | grep cuid)" "$(nm elsewhere/other/build/k.o | grep cuid)"
  assert_as_stock elsewhere/other
  traced launch elsewhere/other:../deep/build "$HIT"
  [ "$(count_jobs "^preprocess|$COMPILER_JOBS")" = 0 ]
}

with_this_clang() {
  use_clang
  hits_in_another_checkout
}

@test "clang: another checkout hits, with its own ID, messages and dependencies" {
  each_toolchain with_this_clang
}

@test "clang's old driver: an object from another checkout has the compiler's very bytes, whatever the ID's length" {
  COMPILE=("${CC[@]}" --offload-arch=gfx90a -O2 --no-offload-new-driver)
  two_checkouts ''
  export OFFCUT_COMPRESS=off
  launch one
  local cuid
  for cuid in 1 114; do # The hash of the second has fourteen digits.
    FLAGS=("-cuid=$cuid")
    launch elsewhere/other "$HIT"
    assert_as_stock elsewhere/other
    for file in k.o k.o.cached; do
      code_object_of "elsewhere/other/build/$file" "$file.co"
      "$LLVM/llvm-objcopy" --update-section=.hip_fatbin=one/src/k.tail "elsewhere/other/build/$file" "$file.host"
      # Only a symbol that both hash tables lead to is listed twice.
      "$LLVM/llvm-readelf" --hash-symbols "$file.co" | awk '/GLOBAL/ { print $NF }' | sort >"$file.found"
    done
    cmp k.o.host k.o.cached.host
    assert_same_text k.o.found k.o.cached.found
    eu-elflint k.o.cached.co >lint || true
    run -1 grep -i hash lint
  done
}

@test "nvcc: another checkout hits, with its own ID, messages and dependencies" {
  use_nvcc
  FLAGS=(-Xptxas -v)
  two_checkouts '#warning "mind this"'
  launch one '.steps_cached == 0'
  traced launch elsewhere/other "$HIT"
  [ "$(count_jobs "^preprocess|$COMPILER_JOBS")" = 0 ]
  sed -i '/Compile time/d' elsewhere/other/build/k.log
  cp elsewhere/other/build/k.log hit.log
  FLAGS=()
  launch one
  launch elsewhere/other "$HIT"
  assert_as_stock elsewhere/other
  FLAGS=(-Xptxas -v)
  compile_in elsewhere/other
  assert_same_text hit.log <(sed '/Compile time/d' elsewhere/other/build/k.log)
}

@test "nvcc: relocatable code and a unit with a random ID hit elsewhere, and two checkouts link into one program" {
  use_nvcc
  FLAGS=(-dc)
  two_checkouts ''
  sed -i 's/^__global__ void store/static &/; s/^void launch/__attribute__((used)) static &/' {one,elsewhere/other}/src/k.cu
  launch one
  launch one:second "$HIT"
  launch elsewhere/other "$HIT"
  assert_as_if_uncached elsewhere/other
  echo 'int main() {}' >main.cpp
  nvcc main.cpp one/{build,second}/k.o elsewhere/other/build/k.o -o program
  [ "$(count_lines ' T __cudaRegisterLinkedBinary_.*_k_cu_' nm program)" = 3 ]
}

@test "clang: only the steps that __FILE__ reaches run again" {
  local host
  for host in 'const char *where() { return __FILE__; }' \
    'void fail(const char *, int); void check(int bad) { if (bad) fail(__FILE__, __LINE__); }'; do
    two_checkouts "$host"
    launch one
    launch elsewhere/other '.steps_cached == 1 and .parts_compiled == 0 and (.miss | contains("elsewhere/other/src"))'
    grep -q "$PWD/elsewhere/other/src/k.cu" elsewhere/other/build/k.o
    assert_as_stock elsewhere/other
  done
}

@test "clang: a path that a constant expression has used up is no hit" {
  local code
  for code in '*p = sizeof __FILE__;' '*p = __builtin_strlen(__BASE_FILE__);' 'constexpr int n = length(__FILE__); *p = n;' \
    'constexpr int n = length(name()); *p = n;' 'constexpr int n = length(__builtin_FILE()); *p = n;' \
    'auto f = [] {}; constexpr int n = name_length<decltype(f)>(); *p = n;' '*p = measured();'; do
    two_checkouts "constexpr int length(const char *s) { return *s ? 1 + length(s + 1) : 0; }
$(case $code in
      *'name()'*) echo 'constexpr const char *name() { return __FILE__; }' ;;
      *name_length*) echo 'template <class T> constexpr int name_length() { return length(__PRETTY_FUNCTION__); }' ;;
      *measured*) echo 'constexpr void measure(const char *s, int *n) { *n = length(s); }
constexpr int run() { int n = 0; measure(__FILE__, &n); return n; }
__device__ int measured() { constexpr int n = run(); return n; }' ;;
    esac)
__global__ void size(int *p) { $code }"
    launch one
    launch elsewhere/other '.steps_cached == 0'
    assert_as_if_uncached elsewhere/other
  done
}

# differs_elsewhere CODE: the second checkout's object is not the first one's with another ID.
differs_elsewhere() {
  two_checkouts "$1"
  launch one
  launch elsewhere/other '.steps_cached < .steps'
  assert_as_if_uncached elsewhere/other
}

@test "clang: nor is a path that a conversion or the optimiser has used up, or that a map only respells" {
  differs_elsewhere 'template <class T> const char *name() { return __PRETTY_FUNCTION__; }
unsigned long length() { auto f = [] {}; return __builtin_strlen(name<decltype(f)>()); }'
  FLAGS=(-std=c++20)
  differs_elsewhere 'struct length { int n; consteval length(const char *s) : n(__builtin_strlen(s)) {} };
__device__ void put(int *p, length l) { *p = l.n; } __global__ void size(int *p) { put(p, __FILE__); }'
  FLAGS=(-IROOT/.//include -fmacro-prefix-map=/nowhere=.)
  two_checkouts ''
  echo 'int length = sizeof __FILE__;' | tee -a one/include/value.h >>elsewhere/other/include/value.h
  launch one
  launch elsewhere/other '.steps_cached < .steps'
  assert_as_if_uncached elsewhere/other
}

@test "clang: nor is a path whose length a template has deduced" {
  local call differs='template <int N> __global__ void each(int *p) { *p = N; }'
  for call in 'template <class... A> void run(int *p, const A &...a) { each<(sizeof(A) + ...)><<<1, 1>>>(p); }' \
    'void run(long *, const char *, const char *);
template <int N> int run(int *p, const char *, const char (&)[N]) { each<N><<<1, 1>>>(p); return 0; }'; do
    two_checkouts "$differs
$call
void use(int *p) { run(p, \"label\", __FILE__); }"
    launch one
    launch elsewhere/other '.steps_cached == 0'
  done
}

@test "clang 15 leaves the path in a lambda's name, whatever the map" {
  need clang++-15
  use_compiler /usr/lib/llvm-15/bin
  use_bare
  use_clang
  FLAGS=(-ffile-prefix-map=ROOT=.)
  differs_elsewhere 'template <class T> constexpr int length() { return sizeof __PRETTY_FUNCTION__; }
auto f = [] {}; int n = length<decltype(f)>();'
}

@test "nvcc: a system folder with dots hits elsewhere, and host code that looks at a type's name does not" {
  use_nvcc
  two_checkouts '#include <library.h>'
  mkdir {one,elsewhere/other}/library
  touch {one,elsewhere/other}/library/library.h
  FLAGS=(-isystem ROOT/src/../library)
  launch one
  launch elsewhere/other "$HIT"
  assert_as_if_uncached elsewhere/other
  two_checkouts $'#include <typeinfo>\nnamespace { struct A {}; } char letter() { return typeid(A).name()[16]; }'
  FLAGS=()
  launch one
  launch elsewhere/other '.steps_cached < .steps'
}

@test "nvcc: a path that a constant expression has used up is no hit" {
  use_nvcc
  two_checkouts '__global__ void size(int *p) { *p = sizeof __FILE__; }'
  launch one
  launch elsewhere/other '.parts_compiled > 0 and (.miss | contains("elsewhere/other/src"))'
  assert_as_if_uncached elsewhere/other
}

@test "nvcc: __FILE__ in host code leaves cicc and ptxas out" {
  use_nvcc
  local parts
  for parts in 1 4; do
    export OFFCUT_PARTS=$parts
    two_checkouts 'void fail(const char *); void check(int bad) { if (bad) fail(__FILE__); }
void warn() { int unused; }'
    launch one
    traced launch elsewhere/other '.parts_compiled == 0 and .miss != null'
    [ "$(count_jobs 'cicc|ptxas')" = 0 ]
    assert_as_stock elsewhere/other
  done
  # The optimiser leaves one letter of this path, and no string.
  two_checkouts "__device__ void copy(const char *s, char *p) { *p = s[${#PWD} + 1]; }
__global__ void name(char *p) { copy(__FILE__, p); }"
  # cicc escapes this name, and cuts it in two.
  local long
  long=josé$(printf 'long%.0s' {1..32})
  mv one "$long"
  export OFFCUT_PARTS=1
  launch "$long"
  launch elsewhere/other '.parts_compiled == 1'
}

# GCC orders the strings of debug information by their hashes, and some have the module ID.
contents_of() {
  readelf --debug-dump=info,decodedline "$1" | sed -E 's/offset: \w+//'
  objcopy --strip-debug "$1" "$1.stripped"
  cksum <"$1.stripped"
}

# maps_hide_paths OPTION...: those that go before each prefix map.
maps_hide_paths() {
  two_checkouts 'const char *where() { return __FILE__; }'
  FLAGS=(-g "$@" -ffile-prefix-map=ROOT=/project)
  launch one
  traced launch elsewhere/other "$HIT"
  [ "$(count_jobs "^preprocess|$COMPILER_JOBS")" = 0 ]
  grep -q /project/src/k.cu elsewhere/other/build/k.o
  cp elsewhere/other/build/k.o hit.o
  compile_in elsewhere/other env OFFCUT_CACHE=off offcut
  assert_same_text <(contents_of hit.o) <(contents_of elsewhere/other/build/k.o)
  launch one:second '.steps_cached < .steps and (.miss | contains("one/second"))'
  grep -q /project/second one/second/k.o
}

@test "clang: a prefix map hides the checkout, but not where a folder lies in it" {
  maps_hide_paths
  mv elsewhere/other/include elsewhere/other/headers
  ln -s headers elsewhere/other/include
  FLAGS=(-g -fmacro-prefix-map=ROOT=/project)
  launch one
  launch elsewhere/other '.steps_cached == 0'
  assert_as_if_uncached elsewhere/other
}

@test "clang: split DWARF comes back in another checkout, and stack usage in another build folder" {
  two_checkouts ''
  FLAGS=(-g -Xarch_host -gsplit-dwarf -ffile-prefix-map=ROOT=/project)
  launch one
  launch elsewhere/other "$HIT"
  mv elsewhere/other/build/k.dwo hit.dwo
  assert_as_stock elsewhere/other
  cmp hit.dwo elsewhere/other/build/k.dwo
  FLAGS=(-fstack-usage)
  launch one
  launch one:second "$HIT"
  cmp one/{build,second}/k.su
  launch elsewhere/other '.steps_cached < .steps'
  grep -q "^$PWD/elsewhere/other/src/k.cu" elsewhere/other/build/k.su
}

@test "nvcc: a prefix map hides the checkout, but not from line information in kernels" {
  use_nvcc
  maps_hide_paths -Xcompiler
  FLAGS=(-lineinfo -Xcompiler -ffile-prefix-map=ROOT=/project)
  rm -r cache
  launch one
  launch elsewhere/other '.miss | endswith("-lineinfo")'
}

@test "nvcc: line information gets the times of a new checkout at the same path" {
  use_nvcc
  make_checkout one <<<'#include "more.h"'
  echo '__global__ void more(int *p) { *p = 2; }' >one/include/more.h
  local option
  for option in -lineinfo -G; do
    COMPILE=(nvcc "$option" -gencode 'arch=compute_80,code=sm_80' -gencode 'arch=compute_100,code=sm_100')
    touch -d '2020-01-01' one/src/k.cu one/include/more.h
    launch one
    mv one/build/k.o before.o
    touch one/src/k.cu
    touch -d '2021-01-01' one/include/more.h
    launch one "$HIT"
    run -1 cmp -s before.o one/build/k.o
    assert_as_if_uncached one
  done
}

@test "a path in a source line that a message quotes stays as it is written" {
  two_checkouts "int none() {} // $PWD/one/src/notes"
  launch one
  launch elsewhere/other
  grep -q "// $PWD/one/src/notes" elsewhere/other/build/k.log
}

@test "a header that is reached by an absolute name, or from another folder, is the one that is checked" {
  local include
  for include in "\"$PWD/one/include/value.h\"" NAME; do
    two_checkouts "#undef VALUE
#define NAME \"$PWD/one/include/value.h\"
#include $include
__global__ void again(int *p) { *p = VALUE; }"
    launch one
    sed -i s/1001/2002/ one/include/value.h
    launch elsewhere/other '.steps_cached == 0'
    assert_as_if_uncached elsewhere/other
  done

  # In the first checkout the folder of the second -I lies in that of the source, and in the other it does not.
  two_checkouts $'#include "inner/more.h"\n__global__ void more(int *p) { *p = MORE; }'
  mkdir {one,elsewhere/other}/src/inner elsewhere/other/apart
  echo '#define MORE 1' | tee one/src/inner/more.h >elsewhere/other/apart/more.h
  echo '#define MORE 2' >elsewhere/other/src/inner/more.h
  FLAGS=(-IROOT/src/inner)
  launch one
  FLAGS=(-IROOT/apart)
  launch elsewhere/other '.steps_cached == 0'
  assert_as_if_uncached elsewhere/other
}

fresh_runners() {
  export OFFCUT_REMOTE_CACHE=$PWD/server
  mkdir server
  two_checkouts ''
  launch one
  local checkout
  for checkout in one elsewhere/other; do
    OFFCUT_CACHE_DIR=$PWD/runner-${checkout##*/} traced launch $checkout "$HIT and .remote_hits > 0"
    [ "$(count_jobs "^preprocess|$COMPILER_JOBS")" = 0 ]
  done
  OFFCUT_REMOTE_CACHE='' OFFCUT_CACHE_DIR=$PWD/runner-other launch elsewhere/other "$HIT"
  assert_as_if_uncached elsewhere/other

  # This machine has a header that the first one lacked.
  echo '#define VALUE 2002' >elsewhere/other/src/value.h
  OFFCUT_CACHE_DIR=$PWD/runner-3 launch elsewhere/other '.parts_compiled > 0 and (.miss | endswith("other/src/value.h is new"))'
}

@test "clang: a fresh runner starts no preprocessor or front end, in any folder" {
  fresh_runners
}

@test "nvcc: a fresh runner starts no preprocessor or front end, in any folder" {
  use_nvcc
  fresh_runners
}

@test "a damaged or foreign list or manifest on the server is a miss" {
  export OFFCUT_REMOTE_CACHE=$PWD/server
  mkdir server
  two_checkouts ''
  launch one
  cp one/build/k.o good.o
  mv server good
  local entries entry number=0
  mapfile -t entries < <(cd good && find . -type f)
  for entry in "${entries[@]}"; do
    rm -rf server && cp -r good server
    number=$((number + 1))
    if ((number % 2)); then
      truncate -s -9 "server/$entry"
    else
      cp "good/${entries[0]}" "server/$entry"
    fi
    OFFCUT_CACHE_DIR=$PWD/runner-$number launch one
    cmp good.o one/build/k.o
  done
  jq -se 'any(.remote_damaged > 0 and .steps_cached < .steps)' report.jsonl
}

versions_of_a_header() {
  make_checkout one </dev/null
  local value
  for value in "$@"; do
    echo "#define VALUE $value" >one/include/value.h
    launch one '.steps_cached < .steps'
    cp one/build/k.o "$value.o"
  done
  for value in "$@"; do
    echo "#define VALUE $value" >one/include/value.h
    launch one "$HIT"
    cmp one/build/k.o "$value.o"
  done
}

@test "clang: going back to an earlier branch is a hit, here and on another machine" {
  export OFFCUT_REMOTE_CACHE=$PWD/server
  mkdir server
  versions_of_a_header 1 2 3 4 5
  echo '#define VALUE 2' >one/include/value.h
  OFFCUT_CACHE_DIR=$PWD/runner launch one "$HIT"
  cmp one/build/k.o 2.o
}

@test "nvcc: going back to an earlier branch is a hit" {
  use_nvcc
  versions_of_a_header 1 2
}

explains_misses() {
  make_checkout one </dev/null
  FLAGS=(-DTOKEN=secret-one)
  launch one '.miss | contains("k.cu has not been compiled")'
  echo 'int more;' >>one/src/k.cu
  launch one '.miss | endswith("/one/src/k.cu has changed")'
  echo 'extern int more;' >>one/include/value.h
  launch one '.miss | endswith("/one/include/value.h has changed")'
  FLAGS=(-DTOKEN=secret-two)
  launch one '.miss == "the option -DTOKEN=secret-two has changed"'
}

@test "clang: a miss names the file, the option, the setting or the program" {
  explains_misses
  FLAGS=()
  launch one '.miss == "the option -DTOKEN is gone"'
  FLAGS=(-fno-rtti)
  launch one '.miss == "the option -fno-rtti is new"'
  OFFCUT_PARTS=2 launch one '.miss == "the setting of parts has changed"'
  launch one "$HIT"
  mkdir bin
  cp "$BUILD/bin/offcut" bin/
  echo >>bin/offcut
  PATH=$PWD/bin:$PATH launch one '.miss == "the program offcut has changed"'
  OFFCUT_CACHE=off launch one '.miss == "the cache is off"'
}

@test "nvcc: a miss names the file or the option" {
  use_nvcc
  explains_misses
}

@test "a fresh runner learns from the server why it misses, and the server is told no option's value" {
  export OFFCUT_REMOTE_CACHE=$PWD/server
  need zstd
  mkdir server
  make_checkout one </dev/null
  FLAGS=(-DTOKEN=secret-one)
  launch one
  local entry
  for entry in server/*/*; do
    tail -c +49 "$entry" | head -c -8 | zstd -d
  done >contents
  grep -qe -DTOKEN contents
  run -1 grep -q secret-one contents
  FLAGS=(-DTOKEN=secret-two)
  OFFCUT_CACHE_DIR=$PWD/runner launch one '.miss | startswith("the option -DTOKEN=secret-two has changed")'
}
