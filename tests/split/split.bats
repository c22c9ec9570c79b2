#!/usr/bin/env bats
# offcut-split: parts, their explanation, and compiling and joining them by hand.
# needs: hipcc jq llvm python3

load ../helpers/common
load ../helpers/format
load ../helpers/launcher

setup() {
  launcher_setup
}

# module SOURCE OUT [FLAG...]: unoptimised device IR.
module() {
  stock -O3 --cuda-device-only -S -emit-llvm -Xclang -disable-llvm-passes -cuid=fixed "$1" -o "$2" "${@:3}"
}

# generate COUNT STATEMENT: a source with that many kernels, k1 and up, each ending in the statement.
generate() {
  local n
  for ((n = 1; n <= $1; n++)); do
    printf 'extern "C" __global__ void k%d(float *p) {\n#pragma unroll\nfor (int i = 0; i < 256; i++) p[i] = p[i + 1] * %d + p[i + 2]; %s }\n' \
      $n $n "$2"
  done
}

# changed_parts A B: how many parts of folder B are not in folder A.
changed_parts() {
  comm -13 <(md5sum "$1"/* | cut -c1-32 | sort) <(md5sum "$2"/* | cut -c1-32 | sort) | wc -l
}

by_hand() {
  stock -O3 -ffp-contract=fast --cuda-device-only --no-gpu-bundle-output -c "$FIXTURES/$1.hip" -o stock.co
  module "$FIXTURES/$1.hip" module.ll -ffp-contract=fast
  offcut-split -n 3 -o parts module.ll >list
  [[ $(wc -l <list) == 3 ]]
  local part
  while read -r part; do
    offcut-split --compile -o "$part.o" "$part" -- "${CC[@]}" -O3 -ffp-contract=fast --offload-arch=gfx90a
  done <list
  offcut-split --join -o joined.co parts/*.o
  assert_comparison stock.co joined.co '.kernels > 3 and .resources == []'
  offcut-bundle create -o joined.hipfb joined.co
  rm -r parts
}

by_hand_twice() {
  by_hand variables
  by_hand arithmetic
  assert_same_code stock.co joined.co
}

@test "split, compile, join and bundle by hand give the stock code" {
  each_toolchain by_hand_twice
}

@test "parts compiled by the plain compiler join too" {
  module "$FIXTURES/variables.hip" module.ll
  local part
  for part in $(offcut-split -n 9 -o parts module.ll); do
    "$LLVM/clang" --target=amdgcn-amd-amdhsa -mcpu=gfx90a -nogpulib -O3 -mllvm -amdgpu-internalize-symbols -c "$part"
  done
  offcut-split --join --linker "$LLVM/ld.lld" -o joined.co part-*.o
  stock -O3 --cuda-device-only --no-gpu-bundle-output -c "$FIXTURES/variables.hip" -o stock.co
  assert_comparison stock.co joined.co '.kernels == 7'
  run -1 offcut-split --join -o twice.co part-*.o part-*.o
  [[ $output == *"duplicate symbol"* && ! -e twice.co ]]
  run -2 offcut-split --join -o out.co joined.co
  [[ $output == *"joined.co: not a compiled part"* ]]
}

# reasons FIXTURE: prints each tie as "reason kernel kernel...".
reasons() {
  module "$1" module.ll
  offcut-split -n 100 --json -o parts module.ll | jq -r '.parts[].together[] | [.reason] + (.kernels | sort) | join(" ")'
}

@test "--json says why kernels are together" {
  [[ $(reasons "$FIXTURES/pointers.hip") == "function-pointer call_pointer call_virtual make_object store_pointer" ]]
  [[ $(reasons "$FIXTURES/shared_memory.hip") == "shared-memory helped helped_with_own" ]]
  [[ $(reasons "$FIXTURES/variables.hip") == "static-variable _Z6fold_aPf _Z6fold_bPf" ]]
  offcut-split -n 1 --json -o parts module.ll | jq -e '.parts | length == 1 and .[0].cost > 0
    and (.[0].kernels | length == 7) and (.[0].together | map(.reason)) == ["static-variable", "cost"]'
}

@test "module-level assembly appears once, with the kernels that may use it" {
  cat >asm.hip <<'EOF'
#include <hip/hip_runtime.h>
extern "C" __global__ void one() { asm volatile("pause_here"); }
extern "C" __global__ void two() { asm volatile("pause_here"); }
extern "C" __global__ void three(int *p) { *p = 3; }
EOF
  module asm.hip module.ll
  sed -i '/^target triple/a module asm ".macro pause_here"\nmodule asm "s_nop 3"\nmodule asm ".endm"' module.ll
  offcut-split -n 9 --json -o parts module.ll | jq -e '[.parts[].together[].reason] == ["assembly"]'
  [[ $(grep -l 'module asm' parts/* | wc -l) == 1 ]]
  local part
  for part in parts/*.ll; do
    offcut-split --compile -o "$part.o" "$part" -- "${CC[@]}" -O2 --offload-arch=gfx90a
  done
  offcut-split --join -o joined.co parts/*.o
  [[ $("$LLVM/llvm-objdump" -d joined.co | grep -c 's_nop 3') == 2 ]]
}

@test "adding, editing or removing a kernel changes few parts" {
  { echo '#include <hip/hip_runtime.h>' && generate 120 ''; } >many.hip
  module many.hip module.ll
  (($(offcut-split -o before module.ll | wc -l) >= 12))
  local edit
  for edit in 's/\* 77 +/* 7777 + p[9] +/' '/void k50(/,+2d' \
    '1a struct t { int a; }; __global__ void added(t *p, const char **s) { p->a = 1; *s = "new"; }'; do
    sed "$edit" many.hip >edited.hip
    module edited.hip module.ll
    offcut-split -o after module.ll >/dev/null
    (($(changed_parts before after) >= 1 && $(changed_parts before after) <= 2))
  done
}

@test "the order in which a kernel first uses inlined functions changes no other part" {
  module "$FIXTURES/inlining.hip" module.ll
  offcut-split -n 3 -o before module.ll >/dev/null
  sed '/void between/s/put(out, get(in));/pause(); float value = get(in); put(out, value);/' \
    "$FIXTURES/inlining.hip" >edited.hip
  module edited.hip module.ll
  offcut-split -n 3 -o after module.ll >/dev/null
  [[ $(changed_parts before after) == 1 ]]
}

@test "kernels that share a heavy helper are not spread over many parts" {
  local helper='__device__ __attribute__((noinline)) void heavy(float *p) {
#pragma unroll
for (int i = 0; i < 2500; i++) p[i] = p[i + 3] * p[i + 5] + i; }'
  printf '%s\n' '#include <hip/hip_runtime.h>' "$helper" "$(generate 64 '')" >apart.hip
  printf '%s\n' '#include <hip/hip_runtime.h>' "$helper" "$(generate 64 'heavy(p);')" >shared.hip
  module apart.hip apart.ll
  module shared.hip shared.ll
  (($(offcut-split -o parts apart.ll | wc -l) >= 6))
  (($(count_lines . offcut-split -o parts shared.ll) <= 3))
}

@test "a second run keeps unchanged parts' times, and removes only stale parts" {
  module "$FIXTURES/plain.hip" module.ll
  offcut-split -o parts module.ll
  touch -d 2001-01-01 parts/* parts/notes.ll
  sed -i 's/1.001000e+03/2.0/' module.ll
  offcut-split -o parts module.ll
  [[ $(find parts -type f -newermt 2002-01-01 | wc -l) == 1 ]]
  offcut-split -n 1 -o parts module.ll
  [[ $(find parts -type f | wc -l) == 2 && -e parts/notes.ll ]]
  run -2 offcut-split -o parts parts/part-*.ll
}

bitcode() {
  [[ ${CC[0]} != hipcc ]] || return 0
  module "$FIXTURES/plain.hip" module.ll
  "$LLVM/llvm-as" module.ll -o named-as-text.ll
  offcut-split -o text module.ll
  offcut-split -o bitcode named-as-text.ll
  diff -r text bitcode
  offcut-split -o piped <(cat named-as-text.ll)
  diff -r text piped
  head -c 900 named-as-text.ll >cut.bc
  offcut-split -o cut cut.bc 2>err || (($? == 2))
  grep -q 'cut.bc: cannot read the bitcode' err
}

@test "bitcode is told by content, and read by the LLVM that wrote it" {
  each_toolchain bitcode
}

@test "CRLF, a byte order mark and a pipe give parts that compile" {
  module "$FIXTURES/variables.hip" module.ll -g
  offcut-split -o plain module.ll
  { printf '\xef\xbb\xbf' && sed 's/$/\r/' module.ll; } | offcut-split -o 'with spaces' /dev/stdin
  local part
  for part in plain/*; do
    tr -d '\r' <"with spaces/${part#*/}" | cmp - "$part"
    "$LLVM/llvm-as" -disable-output "with spaces/${part#*/}"
  done
}

@test "parts define all that llc makes of the module, and have its liberties with attributes and names" {
  cat >module.ll <<'END'
target triple = "amdgcn-amd-amdhsa"
$grouped = comdat any
@unused = linkonce_odr addrspace(1) global i32 1
@grouped = linkonce_odr addrspace(4) constant i32 2, comdat
@chained = linkonce_odr addrspace(1) global i32 3
@local = internal addrspace(1) global ptr addrspace(1) @chained
@"quoted" = protected addrspace(1) global i32 4 #9
%"pair" = type { i32, i32 }
define linkonce_odr void @idle() #7 {
  ret void
}
define amdgpu_kernel void @one() #7 {
  store %pair zeroinitializer, ptr addrspace(1) @quoted
  ret void
}
define amdgpu_kernel void @two() #8 #0 {
  call void @llvm.amdgcn.s.barrier()
  ret void
}
attributes #0 = { "amdgpu-flat-work-group-size"="1,128" }
attributes #0 = { "amdgpu-flat-work-group-size"="1,256" }
!list = !{!0}
!list = !{!1}
!0 = !{i32 0}
!1 = !{i32 1}
END
  "$LLVM/llc" -mcpu=gfx90a -filetype=obj module.ll -o whole.o
  "$LLVM/ld.lld" -shared whole.o -o whole.co
  offcut-split -n 2 -o parts module.ll >list
  [[ $(wc -l <list) == 2 ]]
  local part
  while read -r part; do
    "$LLVM/llc" -mcpu=gfx90a -filetype=obj "$part" -o "$part.o"
    "$LLVM/llvm-as" "$part" -o - | "$LLVM/llvm-dis" | grep -qx '!list = !{![0-9], ![0-9]}'
  done <list
  offcut-split --join --linker "$LLVM/ld.lld" -o joined.co parts/*.o
  assert_same_code whole.co joined.co
  [[ $(count_symbols joined.co '^(unused|grouped|chained|local|quoted|idle)$') == 6 ]]
  [[ $(kernel_field joined.co two max_flat_workgroup_size) == $(kernel_field whole.co two max_flat_workgroup_size) ]]
}

@test "malformed IR is refused with its file, line and cause" {
  local case
  for case in '1|the file defines nothing|' '1|unexpected word int|int main() {}' \
    '2|there is no definition of @g|define void @f() {\n call void @g()\n}' \
    '1|the file ends inside function @f|define void @f() {\n ret void' \
    '2|there is a second definition of @v|@v = global i8 0\n@v = global i8 1' \
    '1|a string is not closed|@s = constant [1 x i8] c"a' '1|a bracket is not closed|!0 = !{!"a"' \
    '1|there is no definition of !4000000000|!a = !{!4000000000}' '1|unexpected character|\x7fELF\0'; do
    IFS='|' read -r line cause text <<<"$case"
    printf '%b' "$text" >bad.ll
    run -2 offcut-split -o parts bad.ll
    [[ $output == "offcut-split: error: bad.ll:$line: malformed LLVM IR: $cause" && ! -e parts ]]
  done
  truncate -s 5G huge.ll
  run -2 offcut-split -o parts huge.ll
  [[ $output == *"limit of 4 GiB"* ]]
}

@test "wrong calls" {
  module "$FIXTURES/plain.hip" module.ll
  run -2 offcut-split module.ll
  run -2 offcut-split -o parts
  run -2 offcut-split -o parts missing.ll
  run -2 offcut-split -n 0 -o parts module.ll
  run -2 offcut-split --join -o out
  run -2 offcut-split --compile -o out module.ll -- "${CC[@]}" --offload-arch=gfx90a --offload-arch=gfx1030
  [[ $output == *"one architecture"* ]]
  run -1 offcut-split -o module.ll/parts module.ll
  echo '-n 2 -o "my parts" module.ll' >arguments
  [[ $(offcut-split @arguments | wc -l) == 2 ]]
  offcut-split --help | grep -q -e --join
  offcut-split --version
}
