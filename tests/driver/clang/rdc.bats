#!/usr/bin/env bats
# -fgpu-rdc: compiles are cached whole, and links are split.
# needs: hipcc jq llvm older-llvm python3
# shellcheck disable=SC2030,SC2031 # Each test sets its own variables.
load ../../helpers/common
load ../../helpers/format
load ../../helpers/launcher
load ../../helpers/comgr
load ../../helpers/drivers

setup() {
  launcher_setup
  export OFFCUT_PARTS=1000
}

# objects [FLAG...]: copies the two sources, and compiles them with the stock compiler.
objects() {
  cp "$FIXTURES"/rdc/* .
  stock -fgpu-rdc -c caller.hip callee.hip "$@"
}

link_both() {
  "${LINK[@]}" "$@" -o stock.so
  offcut "${LINK[@]}" "$@" -o split.so
  assert_split '.source == null and .output == "split.so"'
}

# Older releases write one list in a random order, so there the text of the bitcode is compared, without that.
assert_same_object() {
  ((MAJOR < 21)) || { cmp "$1" "$2"; return; }
  local side
  for side in 1 2; do
    cp "${!side}" object.o
    offcut-bundle extract --host -o "side$side" object.o >/dev/null
    (cd "side$side" && "$LLVM/llvm-dis" ./*.bc && rm ./*.bc)
  done
  diff -r -I '^@__clang_gpu_used_external' side1 side2
}

compiles() {
  ((MAJOR < 16 || MAJOR >= 21)) || return 0 # Those between have the newest one's plan.
  local flags=(-fgpu-rdc --offload-arch=gfx1030 -cuid=fixed -MMD -MF caller.d -c caller.hip -o caller.o)
  cp "$FIXTURES"/rdc/* .
  printf '#ifdef __gfx1030__\n#include "device.h"\n#endif\n' >>caller.hip
  touch device.h
  stock "${flags[@]}"
  mv caller.o stock.o
  split "${flags[@]}"
  assert_report '.output == "caller.o" and .steps == 3 and (.whole | test("linked"))'
  assert_same_object stock.o caller.o
  grep -q common.h caller.d
  grep -q device.h caller.d
  rm caller.o
  split "${flags[@]}"
  assert_report '.steps_cached == 3'
  assert_same_object stock.o caller.o
  echo '__device__ int added;' >device.h
  split "${flags[@]}"
  assert_report '.parts_compiled == 1'
  run -1 assert_same_object stock.o caller.o
  [[ $output == *added* || $output == *differ* ]]
}

@test "a compile gives the stock object, is cached, and lists the headers of device code" {
  each_driver compiles
}

links() {
  ((MAJOR >= 21)) || local -x OFFCUT_PARTS=4
  objects
  link_both caller.o callee.o
  assert_split '.parts >= 4'
  assert_same_library stock.so split.so
  code_in split.so code
  [[ $(count_symbols code 'next_ticket.*ticket$') == 1 && $(count_symbols code '^only_for_the_host$') == 1 ]]
}

@test "a link has the stock kernels, instructions and registrations" {
  each_driver links
}

rules() {
  local name unsplit=()
  for name in arithmetic linkage pointers shared_memory statics variables; do
    stock -fgpu-rdc -ffp-contract=fast -c "$FIXTURES/$name.hip" "-Dbystander=${name}_bystander"
  done
  ((MAJOR < 21)) || unsplit=(-flto-partitions=1) # The stock linker's own splitter crashes on a computed goto.
  link_both ./*.o "${unsplit[@]}" 2>/dev/null
  assert_split '.parts >= 30'
  assert_comparison stock.so split.so '.kernels == 39 and .resources + .instructions == []'
  code_in split.so code
  (($(kernel_field code call_virtual vgpr_count) >= 200 && $(kernel_field code pointers_bystander vgpr_count) < 10))
  [[ $(grep -ao 'with a NUL' code | wc -l) == 1 ]]
}

@test "what must stay together, or exist once, does so in a link" {
  use_driver old
  rules
}

@test "a device constructor of each file runs once" {
  need_llvm 17
  use_driver old
  sed -E 's/\b(runs|counted|object|first|second|third)\b/other_\1/g' "$FIXTURES/constructor.hip" >other.hip
  stock -fgpu-rdc -fgpu-allow-device-init -c "$FIXTURES/constructor.hip" other.hip
  link_both constructor.o other.o
  code_in split.so code
  [[ $(count_symbols code '^amdgcn.device.init.kd$') == 1 ]]
  [[ $("$LLVM/llvm-size" -A code | awk '/init_array/ { print $2 }') == 16 ]]
}

@test "buffered printf keeps its formats and its buffer, although the compile has inlined its helper" {
  need_llvm 17
  use_driver old
  cat >talks.hip <<'EOF'
#include <hip/hip_runtime.h>
typedef __attribute__((address_space(1))) char *Buffer;
extern "C" __device__ int printf(const char *, ...);
extern "C" __device__ __attribute__((used)) inline Buffer __printf_alloc(unsigned)
{
    return ((Buffer *)__builtin_amdgcn_implicitarg_ptr())[9];
}
extern "C" __global__ void NAME(int *p) { printf(FORMAT, *p); }
EOF
  stock -fgpu-rdc -mprintf-kind=buffered -c talks.hip -DNAME=one '-DFORMAT="first %d"' -o one.o
  stock -fgpu-rdc -mprintf-kind=buffered -c talks.hip -DNAME=two '-DFORMAT="second %d"' -o two.o
  link_both one.o two.o
  assert_split '.parts >= 2'
  assert_same_code stock.so split.so
  code_in split.so code
  "$LLVM/llvm-readelf" --notes code >notes
  [[ $(grep -cE 'first %d|second %d' notes) == 2 && $(grep -c hidden_printf_buffer notes) == 2 ]]
}

relinks() {
  objects "$@"
  offcut "${LINK[@]}" caller.o callee.o -o first.so
  offcut "${LINK[@]}" caller.o callee.o -o again.so
  assert_split '.steps_cached == 1 and .parts_compiled == 0'
  sed -i s/1001/1002/ caller.hip
  stock -fgpu-rdc -c caller.hip callee.hip "$@"
  link_both caller.o callee.o
  assert_split '.steps_cached == 0 and .parts_compiled == 1'
  assert_same_code stock.so split.so
}

@test "a relink compiles only the edited kernel" {
  if ((MAJOR >= 21)); then use_driver new; else use_driver old; fi
  relinks
}

@test "so it does with debug information, which is valid and names the edited file's checksum" {
  use_driver old
  relinks -g
  code_in split.so code
  "$LLVM/llvm-dwarfdump" --verify --quiet code
  "$LLVM/llvm-dwarfdump" --debug-line code | grep -q "$(md5sum <caller.hip | cut -c1-32)"
}

# The linker gives types of one layout the name that it meets first. clang 15 varies that within a file too.
@test "parts do not depend on the order in which the linker meets kernels, or on the number of files" {
  use_driver old
  cat >unit.hip <<'EOF'
#include <hip/hip_runtime.h>
struct NAME { int key; float value; };
static __device__ float pick(int i) { const NAME table[] = { { 1, 2 }, { 3, 5 }, { 8, 13 } }; return table[i].value; }
__global__ void copies(NAME *p) { p[p->key].value = pick(p->key); }
__global__ void scales(NAME *p) { p[p->key].value *= pick(p->key); }
EOF
  local name
  for name in Apple Pear Plum; do
    stock -fgpu-rdc -c unit.hip -DNAME=$name -Dpick=pick_$name -o $name.o
  done
  offcut "${LINK[@]}" Apple.o Pear.o -o first.so
  link_both Pear.o Apple.o
  assert_split '.steps_cached == 0 and .parts == 4 and .parts_compiled == 0'
  assert_same_code stock.so split.so
  # The part with the module's data gets the new file's too.
  offcut "${LINK[@]}" Plum.o Pear.o Apple.o -o more.so
  assert_split '.parts == 6 and .parts_cached >= 3'
}

options() {
  local option=(-Xoffload-linker -plugin-opt=-amdgpu-waitcnt-forcezero)
  OFFCUT_PARTS=2
  objects
  offcut "${LINK[@]}" caller.o callee.o -o default.so
  link_both caller.o callee.o "${option[@]}"
  assert_split '.parts_cached == 0'
  assert_comparison stock.so split.so '.resources + .instructions == []'
  "$ROOT/tests/tools/compare-code" default.so split.so | jq -e '.instructions | length == 9'
}

@test "the linker's options reach every part, and its key" {
  use_driver old
  options
}

@test "another linker is a miss, and the stock linker's partitions are no part of a key" {
  need_llvm 21
  use_driver old
  OFFCUT_PARTS=2
  objects
  mkdir own
  printf '#!/bin/sh\nexec %s "$@"\n' "$LLVM/lld" >own/lld
  chmod +x own/lld
  offcut "${LINK[0]}" -B own "${LINK[@]:1}" caller.o callee.o -o first.so
  offcut "${LINK[0]}" -B own "${LINK[@]:1}" caller.o callee.o -flto-partitions=3 -o first.so
  assert_split '.steps_cached == 1'
  echo '# another release' >>own/lld
  offcut "${LINK[0]}" -B own "${LINK[@]:1}" caller.o callee.o -o first.so
  assert_split '.parts_cached == 0'
}

archives() {
  ((MAJOR < 16 || MAJOR >= 21)) || return 0 # Those between have the newest one's plan.
  OFFCUT_PARTS=2
  objects
  mkdir 'my lib'
  ar rcs 'my lib/libcallee.a' callee.o
  printf 'caller.o\r\n@inner.rsp\r\n' >outer.rsp
  if ((MAJOR < 16)); then # It takes device code only from archives that -l names.
    echo '"-Lmy lib" -lcallee' >inner.rsp
  else
    echo '"my lib/libcallee.a"' >inner.rsp
  fi
  link_both @outer.rsp
  assert_same_library stock.so split.so
  grep -q '^kernel callee_ticket' stock.list

  sed -i s/2001/2002/ callee.hip
  stock -fgpu-rdc -c callee.hip
  ar rcs 'my lib/libcallee.a' callee.o
  offcut "${LINK[@]}" @outer.rsp -o edited.so
  assert_split '.steps_cached == 0'
  code_in edited.so code
  "$LLVM/llvm-objdump" -d code | grep -q 0x44fa4000 # 2002.f
}

@test "the kernels of archives are linked, also from a response file, and a new member is seen" {
  each_driver archives
}

@test "a member of the device linker's own thin archive is an input like any other" {
  use_driver old
  OFFCUT_PARTS=2
  cp "$FIXTURES"/rdc/* .
  stock -fgpu-rdc -c caller.hip
  local value
  mkdir lib
  for value in 2001:0x44fa2000 2002:0x44fa4000; do
    sed "s/2001/${value%:*}/" callee.hip >member.hip
    stock -fgpu-rdc --cuda-device-only --no-gpu-bundle-output -emit-llvm -c member.hip -o lib/member.bc
    [[ -e lib/libthin.a ]] || "$LLVM/llvm-ar" rcT lib/libthin.a lib/member.bc
    offcut "${LINK[@]}" caller.o -Xoffload-linker -lthin -Xoffload-linker -Llib -o split.so
    assert_split '.steps_cached == 0'
    code_in split.so code
    "$LLVM/llvm-objdump" -d code | grep -q "${value#*:}"
  done
}

@test "hipcc links an archive, and the folder that it unpacks it into is removed" {
  use_hipcc
  local tools=/usr/lib/llvm-$MAJOR/bin
  LINK=(hipcc "-B$tools" -fPIC -nogpulib --offload-arch=gfx90a -fgpu-rdc -shared "-Wl,-z,noexecstack")
  CC=("${LINK[@]:0:4}" -nogpuinc -fhip-new-launch-api -I "$FIXTURES/bare")
  OFFCUT_PARTS=2
  cp "$FIXTURES"/rdc/* .
  cp callee.hip "member-$$.hip"
  split -fgpu-rdc -c caller.hip "member-$$.hip"
  ar rcs libcallee.a "member-$$.o"
  link_both caller.o libcallee.a
  assert_same_code stock.so split.so
  assert_comparison stock.so split.so '.kernels == 9'
  run -1 compgen -G "/tmp/hipcc*/member-$$.o"
}

in_one_command() {
  OFFCUT_PARTS=2
  cp "$FIXTURES"/rdc/* .
  local inputs=(-nogpuinc -fhip-new-launch-api -I "$FIXTURES/bare" caller.hip callee.hip host.cpp)
  echo 'int on_the_host() { return 1; }' >host.cpp
  "${LINK[@]}" "${inputs[@]}" -o stock.so
  offcut "${LINK[@]}" "${inputs[@]}" -o split.so
  assert_split '.source == "caller.hip" and .output == "split.so"'
  assert_same_library stock.so split.so
}

@test "one command compiles and links" {
  both_drivers in_one_command
}

@test "--emit-static-lib makes an archive that needs no device link" {
  use_driver old
  OFFCUT_PARTS=2
  objects
  offcut "${LINK[@]/-shared/--emit-static-lib}" caller.o callee.o -o libboth.a
  assert_split
  "$LLVM/clang++" -shared -Wl,--whole-archive libboth.a -Wl,--no-whole-archive -o both.so
  registrations both.so | grep -c '^kernel ' | grep -x 9
}

reproducible() {
  OFFCUT_PARTS=2
  objects --offload-arch=gfx1030
  LINK+=(--offload-arch=gfx1030)
  OFFCUT_JOBS=1 offcut "${LINK[@]}" caller.o callee.o -o split.so
  assert_split '.parts == 4 and .compression == "off"'
  mv split.so first.so
  mkdir "o'dd tmp"
  OFFCUT_JOBS=4 OFFCUT_CACHE=off TMPDIR="$PWD/o'dd tmp" offcut "${LINK[@]}" caller.o callee.o -o split.so
  cmp first.so split.so

  # The runtime that is linked decides.
  echo 'void stub(void) {}' | "$LLVM/clang" -shared -x c - -o libamdhip64.so.6.2.1
  ln -s libamdhip64.so.6.2.1 libamdhip64.so
  make_comgr . sound
  OFFCUT_TRACE=trace.json offcut "${LINK[@]}" caller.o callee.o -L. -lamdhip64 -o small.so
  [[ $(compression_of small.so) == zstd ]]
  jq -e 'any(.args.name == "small.so") and any(.name == "gfx90a resolve symbols")' trace.json
  assert_same_code first.so small.so
  make_comgr . faulty
  offcut "${LINK[@]}" caller.o callee.o -L. -lamdhip64 -o safe.so
  [[ $(compression_of safe.so) == plain ]]
  make_comgr . sound
  [[ ${LINK[*]} == *--no-offload-new-driver* ]] || return 0
  OFFCUT_MIN_ROCM=6.1 offcut "${LINK[@]}" caller.o callee.o "$PWD/libamdhip64.so" -o old.so
  [[ $(compression_of old.so) == plain ]]
}

@test "the result does not depend on jobs, cache or temporary folder, and is compressed for a runtime that reads it" {
  both_drivers reproducible
}

messages() {
  printf '%s\n' '#include <hip/hip_runtime.h>' '__global__ void k(int *p) { int unused; *p = VALUE; }' >k.hip
  local compile=("${CC[@]}" --offload-arch=gfx90a -fgpu-rdc -Wall)
  same_outcome "${compile[@]}" -DVALUE=1 -c k.hip
  same_outcome "${compile[@]}" -DVALUE=1 -c k.hip
  grep -q unused found
  assert_split '.steps_cached == 2'
  same_outcome "${compile[@]}" -DVALUE=1 --hip-link -shared k.hip -Wl,-z,noexecstack
  same_outcome "${compile[@]}" -c k.hip
  assert_report '.result == "errors"'
}

@test "warnings and errors of a compile are the stock ones" {
  both_drivers messages
}

@test "the device linker warns once about an option" {
  use_driver old
  OFFCUT_PARTS=2
  objects
  same_outcome "${LINK[@]}" caller.o callee.o -Xoffload-linker -z -Xoffload-linker unheard-of -o split.so
  assert_split
  grep -q 'warning: .*unheard-of' found
}

link_errors() {
  OFFCUT_PARTS=1
  objects
  run -1 offcut "${LINK[@]}" caller.o -o split.so
  [[ $output == *"error: undefined"*"symbol: scale(float)"* && $output != *OFFCUT_STRICT* && ! -e split.so ]]
  run -1 offcut "${LINK[@]}" caller.o callee.o callee.o -o split.so
  [[ $output == *"error: duplicate symbol"* && ! -e split.so ]]
  # Only the host names this kernel.
  printf '%s\n' '#include <hip/hip_runtime.h>' '__global__ void absent();' 'void f() { absent<<<1, 1>>>(); }' >k.hip
  stock -fgpu-rdc -c k.hip
  run -1 offcut "${LINK[@]}" k.o -o split.so
  [[ $output == *"error: undefined"*"symbol: absent()"* ]]
}

@test "an undefined or doubly defined symbol gets the linker's own error" {
  use_driver old
  link_errors
}

# assert_fallback REASON ARG...
assert_fallback() {
  run -1 offcut "${LINK[@]}" "${@:2}" -o out.so
  [[ $output == *"OFFCUT_STRICT is set"*"($1)"* && ! -e out.so ]]
}

fallbacks() {
  objects
  assert_fallback intermediate-output caller.o callee.o -Xoffload-linker --save-temps
  assert_fallback extra-output caller.o callee.o -Xoffload-linker -plugin-opt=-pass-remarks=inline
  assert_fallback unsupported-option caller.o callee.o -Xoffload-linker --defsym=a=1
  kernels finished >finished.hip
  device_object finished.hip gfx90a finished.device
  assert_fallback unknown-plan caller.o callee.o -Xoffload-linker finished.device
  OFFCUT_STRICT=0 offcut "${LINK[@]}" caller.o callee.o -Xoffload-linker finished.device -o out.so
  code_in out.so code
  [[ $(count_symbols code '^finished.kd$') == 1 ]]
  rm out.so
  stock -fgpu-rdc -foffload-lto=thin -c callee.hip
  assert_fallback unsupported-option caller.o callee.o
}

@test "a link that is not understood falls back with its reason" {
  use_driver old
  fallbacks
  ((MAJOR >= 21)) || return 0
  use_driver new
  stock -fgpu-rdc -c callee.hip
  assert_fallback intermediate-output callee.o -Wl,--save-temps
  assert_fallback unsupported-option callee.o -Xoffload-linker --defsym=a=1
}

without_device_code() {
  echo 'int on_the_host() { return 1; }' | "$LLVM/clang++" -fPIC -c -x c++ - -o host.o
  offcut "${LINK[@]}" host.o -o host.so
  assert_report '.fallback == null and .parts == 0'
  "$LLVM/llvm-nm" -D host.so | grep -q ' T '
  offcut "${LINK[@]}" -v host.o -o verbose.so 2>log
  assert_report '.result == "passed-through"'
}

@test "a link with no device code works, and one with -v runs as it is" {
  need_llvm 19
  both_drivers without_device_code
}

@test "the clang beside a script for lld is not taken for the linker's own" {
  use_driver old
  mkdir bin
  printf '#!/bin/sh\nexec "%s" "$@"\n' "$LLVM/lld" >bin/lld
  printf '#!/bin/sh\nexit 1\n' >bin/clang
  chmod +x bin/*
  stock -fgpu-rdc -c "$FIXTURES/plain.hip"
  OFFCUT_PARTS=1 offcut "${LINK[0]}" -B bin "${LINK[@]:1}" plain.o -o split.so
  assert_split '.uncacheable == null'
}
