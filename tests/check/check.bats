#!/usr/bin/env bats
# offcut-check: budgets, comparison and the forms of output; and the checks inside the launcher.
# needs: chromium jq llvm older-llvm python3
# shellcheck disable=SC2154  # bats sets stderr
load ../helpers/common
load ../helpers/format
load ../helpers/launcher
load ../helpers/check
load ../helpers/browser

setup() {
  check_setup
}

# Makes lib.o: ns::scale<float> with 4 KiB of LDS, ns::scale<int> with 8, and plain.
budget_setup() {
  find_compilers
  cat >k.hip <<'END'
#ifndef MORE
#define MORE 0
#endif
namespace ns {
template <class T, int N> __global__ void scale(T *p, int i) { __shared__ volatile T all[N + MORE]; *p = all[i] = 1; }
template __global__ void scale<float, 1024>(float *, int);
template __global__ void scale<int, 2048>(int *, int);
}
extern "C" __global__ void plain() {}
END
  bare_hip --offload-arch=gfx90a:xnack- --offload-arch=gfx1030 -c k.hip -o lib.o
}

# assert_over LINES KERNELS: with that budget, these are over it on gfx90a and gfx1030, as counts.
assert_over() {
  printf '%b' "$1" >budget
  offcut-check --json --budget budget lib.o >result.json || (($? == 1))
  assert_result "[(\"gfx90a:xnack-\", \"gfx1030\") as \$a | [.findings[] | select(.architecture == \$a)] | length] == [$2]"
}

@test "a budget limits kernels by architecture and by any form of their name; the last line counts" {
  budget_setup
  assert_over '* * shared<=8K' 0,0
  assert_over '* * shared<=4096' 1,1
  assert_result '.findings[0] | .id == "over-budget" and .kernel == "void ns::scale<int, 2048>(int*, int)"
    and .message == "shared is 8192; budget:1 allows at most 4096"'
  assert_over 'gfx90a ns::scale lds<=0' 2,0
  assert_over 'gfx10* "ns::scale<float, 1024>" shared<=0' 0,1
  assert_over 'sm_90,gfx1030 _ZN2ns5scaleIi* shared<=0' 0,1
  assert_over '* "void ns::scale<int, 2048>(int*, int)" shared<=0' 1,1
  assert_over 'gfx90a:xnack+ * shared<=0' 0,0
  assert_over '* * shared<=0\ngfx1030 *scale* shared<=8K\n* ns::scale<f* shared<=4K' 1,0
  assert_over '* plain occupancy>=16' 1,0
  printf '* plain registers<=256\n* plane registers<=1\n' >budget
  assert_check 0 unused-budget --budget budget lib.o
  assert_result '.findings[0].message | startswith("line 2")'
}

@test "budgets as people save them" {
  budget_setup
  assert_over '\xef\xbb\xbf# limits\r\n\r\n  GFX90A-xnack- ,  gfx1030\t*  Shared <= 4k, SGPR-spills=0 # why\r\n' 1,1
  assert_over "# limits\r* 'ns::scale<int, *>' shared<=1\r" 1,1
  assert_check 0 unused-budget --budget /dev/null lib.o
}

@test "an error in a budget names its line" {
  ptx_of sm_80 >k.ptx
  while IFS='|' read -r line message; do
    printf '# a comment\r\n\r\n%b\r\n' "$line" >"my budget"
    run -2 --separate-stderr offcut-check --budget "my budget" k.ptx
    [[ $stderr == *"my budget:3: "*"$message"* && -z $output ]] || { echo "$line: $stderr" && false; }
  done <<'END'
gfx90a k regs<=1|'regs' is not one of registers
gemm registers<=1|'gemm' is not a GPU architecture
gfx90a registers<=1|a line has architectures, a kernel and limits
* k registers<128|registers<=N
* k occupancy<=4|occupancy>=N
* k shared<=many|not 'many'
* k shared<=|not ''
* k shared<=-1|not '-1'
* k shared<=8G|not '8G'
* k shared<=1 lds<=2|two limits
* "k shared<=1|not closed
*\0 \0k\0|UTF-8
END
  run -2 offcut-check --budget absent k.ptx
  echo '* k registers<=1' >sound
  assert_check 1 not-examined --budget sound k.ptx
}

@test "among many wildcards, the last line that matches counts, as the shell matches them" {
  need nvcc
  local names=() patterns=() name i at expected
  RANDOM=12
  word() { # LENGTH LETTERS
    for ((WORD_AT = 0; WORD_AT < $1; WORD_AT++)); do WORD+=${2:RANDOM % ${#2}:1}; done
  }
  for ((i = 0; i < 40; i++)); do WORD=k && word $((1 + RANDOM % 7)) ab && names+=("$WORD"); done
  mapfile -t names < <(printf '%s\n' "${names[@]}" | sort -u)
  for ((i = 0; i < 60; i++)); do WORD= && word 1 'k*?' && word $((3 + RANDOM % 4)) 'aaabbb*?' && patterns+=("$WORD"); done
  { ptx_of sm_80 | head -n 3 && printf '.visible .entry %s() { ret; }\n' "${names[@]}"; } >k.ptx
  nvcc -cubin -arch=sm_80 k.ptx
  {
    printf 'sm_80 %s code_size<=0\n' "${patterns[@]}"
    printf 'sm_90 %s code_size<=0\n' "${patterns[@]}"
    seq -f '* *k%g?* code_size<=0' 20000
  } >budget
  for name in "${names[@]}"; do
    at=
    for i in "${!patterns[@]}"; do
      # shellcheck disable=SC2053  # a pattern
      [[ $name != ${patterns[i]} ]] || at=$((i + 1))
    done
    [[ -z $at ]] || expected+="$name $at"$'\n'
  done
  (($(cut -d ' ' -f 2 <<<"$expected" | sort -u | wc -l) > 5))
  assert_check 1 over-budget --ignore unused-budget --budget budget k.cubin
  diff <(printf %s "$expected") \
    <(jq -r '.findings[] | "\(.symbol) \(.message | capture("budget:(?<n>[0-9]+)").n)"' result.json | sort)
}

@test "a written budget passes today's build, and fails a worse one" {
  budget_setup
  bare_hip --offload-arch=gfx90a:xnack- --offload-arch=gfx1030 -c k.hip -DMORE=1 -o worse.o
  offcut-check --write-budget budget lib.o
  grep -qx '# void ns::scale<int, 2048>(int\*, int)' budget
  assert_clean --budget budget lib.o
  assert_check 1 over-budget --budget budget worse.o
  offcut-check --write-budget both worse.o lib.o
  assert_clean --budget both lib.o worse.o
  cp budget before
  run -2 offcut-check --write-budget budget absent.o
  cmp budget before
  cp lib.o copy.o
  run -2 offcut-check --write-budget lib.o worse.o
  cmp lib.o copy.o
}

@test "a limit on the stack fails one with no bound, and a figure that is not known is a gap" {
  find_compilers
  echo '__device__ __attribute__((noinline)) int f(int x) { return x < 2 ? x : f(x - 1) * f(x - 2); }
    __global__ void k(int *p) { *p = f(*p); }' >k.hip
  bare_code gfx90a k.hip code
  echo '* * scratch<=32K' >budget
  assert_check 1 over-budget --budget budget code
  offcut-check --write-budget budget code
  assert_clean --budget budget code
  plant code future 'put(48, 1, 0xfe); replace(b"--gfx90a", b"--gfx99f")'
  echo '* * occupancy>=1' >budget
  assert_check 1 "not-examined unknown-architecture" --budget budget future
}

@test "comparison: kernels lost and added, arguments, resources" {
  find_compilers
  cat >k.hip <<'END'
struct pair { int a; WIDTH b; };
extern "C" __global__ void arguments(pair) {}
extern "C" __global__ void resources(int i) { __shared__ volatile int all[SHARED]; all[i] = 1; }
extern "C" __global__ void NAME() {}
END
  variant() {
    bare_code gfx90a k.hip "$1" -DWIDTH=int -DSHARED=8 -DNAME=old -Wno-macro-redefined "${@:2}"
  }
  variant base
  variant renamed -DNAME=other
  variant wider -DWIDTH=long
  variant worse -DSHARED=9
  variant better -DSHARED=7
  assert_clean --against base base
  assert_result '.comparison == {compared: 3, same_resources: 3, same_instructions: 3, lost: 0, added: 0}'
  assert_check 1 kernel-lost --against base renamed
  assert_result '[.findings[] | [.id, .kernel, .file]] == [["kernel-lost", "old", "base"], ["kernel-added", "other", "renamed"]]'
  assert_check 1 arguments-changed --against base wider
  assert_check 1 resources-worse --against base worse
  assert_result '[.findings[].message] == ["shared 32 -> 36"]'
  assert_clean --against base better
  assert_result '[.findings[].id] == ["resources-changed"]'
  assert_clean --against base --against worse worse base
  bare_code gfx1030 k.hip second -DWIDTH=int -DSHARED=8 -DNAME=old
  offcut-bundle create -o two base second
  assert_check 1 kernel-lost --against two base
  assert_clean --against two --arch gfx90a base
  assert_check 2 unreadable --against absent base
}

@test "instructions are the same apart from addresses, callees included" {
  find_compilers
  cat >k.hip <<'END'
#ifdef MOVED
__device__ int padding[1000] = { 1 };
__device__ __attribute__((noinline)) int unrelated(int x) { return x * x + padding[x]; }
extern "C" __global__ void first(int *p) { *p = unrelated(*p); }
#endif
__device__ int counter = 1;
__device__ __attribute__((noinline)) int inner(int x) { return x < 0 ? inner(x + counter) * 3 : x + STEP; }
__device__ __attribute__((noinline)) int outer(int x) { return inner(x) ^ 5; }
extern "C" __global__ void caller(int *p) { *p = outer(*p); }
extern "C" __global__ void reader(int *p) { *p = counter + "text"[*p]; }
END
  for dir in "${COMPILERS[0]}" "${COMPILERS[-1]}"; do
    use_compiler "$dir"
    targets=(gfx90a gfx1030)
    ((MAJOR < 21)) || targets=(gfx700 gfx942 gfx1100 gfx1201)
    ((MAJOR < 22)) || targets+=(gfx1250)
    for target in "${targets[@]}"; do
      bare_code "$target" k.hip base -DSTEP=1
      bare_code "$target" k.hip moved -DSTEP=1 -DMOVED
      bare_code "$target" k.hip edited -DSTEP=2
      assert_clean --against base moved
      assert_result '.comparison.same_instructions == 2'
      assert_clean --against base edited
      assert_result '[.findings[] | select(.id == "instructions-differ").kernel] == ["caller"]'
    done
  done
  assert_check 1 instructions-differ --against base --fail-on instructions-differ edited
}

size_of_loop() {
  "$LLVM/llvm-nm" -S "$1" | awk '$3 ~ /[tT]/ && /loop/ { print $2 }'
}

@test "the padding that aligns a loop is no difference, wherever its function starts" {
  find_compilers
  use_compiler "${COMPILERS[-1]}"
  cat >k.hip <<'END'
extern "C" __global__ void first() { asm volatile(WORDS); }
__device__ __attribute__((noinline)) void loop(int count) {
#pragma nounroll
  for (int i = 0; i < count; i++) {
#pragma unroll
    for (int j = 0; j < 20; j++) __builtin_amdgcn_s_sleep(STEP);
  }
}
extern "C" __global__ void caller(int count) { loop(count); }
END
  for target in gfx1030 gfx1100; do
    bare_code "$target" k.hip base -DWORDS='""' -DSTEP=1
    bare_code "$target" k.hip moved -DWORDS='"s_sleep 1"' -DSTEP=1
    bare_code "$target" k.hip edited -DWORDS='""' -DSTEP=2
    [[ $(size_of_loop base) != "$(size_of_loop moved)" ]]
    assert_clean --against base moved
    assert_result '[.findings[] | select(.id == "instructions-differ").kernel] == ["first"]'
    assert_clean --against base edited
    assert_result '[.findings[] | select(.id == "instructions-differ").kernel] == ["caller"]'
  done
}

@test "CUDA builds compare by their kernels, whatever the folder puts in their names" {
  need nvcc
  mkdir a b
  cat >a/k.cu <<'END'
__device__ __noinline__ int callee(int x) { return x * STEP; }
namespace { __global__ void hidden(int *p) { *p = callee(*p); } }
static __global__ void local(int *p) { *p = 3; }
void launch() { hidden<<<1, 1>>>(0); local<<<1, 1>>>(0); }
END
  cp a/k.cu b
  (cd a && nvcc -fatbin -rdc=true -arch=sm_80 -DSTEP=77 k.cu)
  (cd b && nvcc -fatbin -rdc=true -arch=sm_80 -DSTEP=79 k.cu)
  assert_clean --against a b
  assert_result '.comparison == {compared: 4, same_resources: 4, same_instructions: 2, lost: 0, added: 0}
    and ([.findings[].kernel] | unique == ["(anonymous namespace)::hidden(int*)"])'
  offcut-check --write-budget budget a
  assert_clean --budget budget b
}

@test "CUDA functions that are called through a table count, and a cubin whose variables moved says so" {
  need nvcc
  { ptx_of sm_80 && cat; } >base.ptx <<'END'
.func (.param .b32 r) _one() { st.param.b32 [r], 77; ret; }
.global .align 8 .u64 table[1] = { _one };
// more
.const .u32 factor;
.visible .entry caller(.param .u64 p) { .reg .b64 %rd<3>; .reg .b32 %r<2>; .param .b32 result;
  ld.param.u64 %rd1, [p]; ld.global.u64 %rd2, [table];
  prototype_0: .callprototype (.param .b32 _) _ ();
  call (result), %rd2, (), prototype_0;
  ld.param.b32 %r1, [result]; st.global.u32 [%rd1], %r1; ret; }
.visible .entry reader(.param .u64 p) { .reg .b64 %rd<2>; .reg .b32 %r<2>;
  ld.param.u64 %rd1, [p]; ld.const.u32 %r1, [factor]; st.global.u32 [%rd1], %r1; ret; }
END
  sed s/77/79/ base.ptx >edited.ptx
  sed 's|// more|.const .u32 padding[4];|' base.ptx >moved.ptx
  for name in base edited moved; do
    nvcc -cubin -arch=sm_80 $name.ptx -o $name.whole
    nvcc -cubin -rdc=true -arch=sm_80 $name.ptx -o $name.separable
  done
  for form in ptx whole separable; do
    assert_clean --against base.$form edited.$form
    assert_result '[.findings[] | .kernel, (.message | contains("addresses"))] == ["caller", false]'
  done
  assert_clean --against base.whole moved.whole
  assert_result '[.findings[] | .kernel, (.message | contains("only in addresses"))] == ["reader", true]'
  for name in _f _g; do
    { ptx_of sm_80 && echo ".extern .func $name(); .entry e() { call $name, (); ret; }"; } >$name.ptx
  done
  assert_check 1 instructions-differ --fail-on instructions-differ --against _f.ptx _g.ptx
}

# Makes the code object odd, of 9 kernels that lack gfx1030. One has markup for a name.
odd_setup() {
  find_compilers
  kernels k{1..8} >k.hip
  NAME="</script><img src=x onerror=document.title='run'>&amp;\"{0}[a](b)"
  printf '__attribute__((global)) void odd() asm("%s");\n__attribute__((global)) void odd() { asm volatile("" ::: "v99"); }\n' \
    "${NAME//\"/\\\"}" >>k.hip
  hip -O2 --cuda-device-only --no-gpu-bundle-output --offload-arch=gfx90a -c k.hip -o "odd #1"
  echo '* * registers<=0' >budget
}

@test "text: many alike are summarised, and colour is for terminals" {
  need script
  odd_setup
  run -1 offcut-check --budget budget "odd #1"
  [[ $output == *"[over-budget]"*"and 4 more"*"failed: 9 errors"* && $output != *$'\e'* ]]
  run -1 offcut-check --all --resources --budget budget "odd #1"
  (($(grep -c 'allows at most' <<<"$output") == 9))
  grep -Eq '^  gfx90a +100 .* 4 +1024 +64 +[0-9]+  </script>' <<<"$output"
  TERM=xterm NO_COLOR='' script -qec "offcut-check 'odd #1'" /dev/null | grep -q $'\e\\[1;32mpassed'
  TERM=xterm NO_COLOR=1 run -0 script -qec "offcut-check 'odd #1'" /dev/null
  [[ $output == *passed* && $output != *$'\e'* ]]
  plant "odd #1" escapes 'replace(b"\xa2k1", b"\xa2\x1b\xff")'
  run -0 offcut-check --resources escapes
  [[ $output != *$'\e'* ]]
  assert_clean escapes
}

@test "SARIF has every finding, its rule and its place" {
  odd_setup
  run -1 offcut-check --budget budget --arch gfx1030 --sarif out.sarif "odd #1"
  [[ $output == *failed* ]]
  # shellcheck disable=SC2016  # jq's
  jq -e --arg name "$NAME" '.version == "2.1.0" and (.runs[0] | .tool.driver.rules as $rules | .results |
    length == 10 and all(.level == "error" and $rules[.ruleIndex].id == .ruleId and $rules[.ruleIndex].help.text != ""
      and .locations[0].physicalLocation.artifactLocation.uri == "odd%20%231")
    and any(.locations[0].logicalLocations[0].fullyQualifiedName == $name and (.message.text | contains("{{0}}\\[a\\]"))))' out.sarif
  run -1 offcut-check --budget budget --arch gfx1030 --sarif - "odd #1"
  [[ $output == "$(cat out.sarif)" ]]
}

@test "in a browser, the page has the map and a table that sorts, and names stay text" {
  odd_setup
  run -1 offcut-check --budget budget --html page.html "odd #1"
  look_at page.html <<'END'
others.click();
const first = () => { // The full name, which a click shows.
  const name = document.querySelector("tbody td span");
  return name.click(), name.textContent;
};
const button = [...document.querySelectorAll("th button")].find(button => button.textContent === "registers");
const area = [...document.querySelectorAll("#map div")].map(tile => tile.getBoundingClientRect())
  .reduce((sum, box) => sum + box.width * box.height, 0) / (map.clientWidth * map.clientHeight);
const seen = { title: document.title, images: document.images.length, rows: document.querySelector("tbody").rows.length, area,
  tiles: [...map.children].map(tile => tile.title), findings: findings.textContent };
button.click(), seen.most = first(), button.click(), seen.least = first();
END
  # shellcheck disable=SC2016  # jq's
  jq -e --arg name "$NAME" '.title == "offcut-check" and .images == 0 and .rows == 9 and .most == $name and .least != $name
    and (.area > 0.97 and .area < 1.03) and (.tiles | length == 11 and any(startswith($name)))
    and (.findings | contains("over-budget"))' seen
}

@test "wrong calls end with status 2, and the manual lists every finding" {
  echo text >text
  for call in "" --frob "--arch gfx text" "--ignore nothing text" "--json --sarif - text" text absent; do
    # shellcheck disable=SC2086  # several words
    run -2 --separate-stderr offcut-check $call
    [[ $stderr == "offcut-check: error: "* ]]
  done
  offcut-check --list-checks | awk '{ print $1, $2 }' >listed
  # shellcheck disable=SC2016  # Markdown
  sed -nE 's/^\| `([a-z-]+)` \| (error|warning|note) \|.*/\1 \2/p' "$ROOT/share/doc/check.md" | diff - listed
  while read -r id _; do
    grep -qw -- "$id" "$ROOT"/tests/check/*.bats || { echo "no test has $id" && false; }
  done <listed
}

# use_faulty_linker STATEMENTS: the launcher's links get a fault; the compiler's own do not.
use_faulty_linker() {
  mkdir linker
  cat >linker/lld <<END
#!/bin/bash
"$LLVM/lld" "\$@" || exit
while [[ \$1 != -o ]]; do shift; done
[[ \$2 != *.hsaco ]] || exec "$ROOT/tests/tools/plant" "\$2" "\$2" '$1'
END
  chmod +x linker/lld
  CC=("${CC[0]}" -B "$PWD/linker" "${CC[@]:1}")
}

@test "the launcher does not hand out inconsistent code" {
  launcher_setup
  kernels one two >k.hip
  use_faulty_linker 'put(bytes_of("two.kd"), 4, 256)'
  run -1 offcut "${CC[@]}" --offload-arch=gfx90a -O2 -c k.hip
  assert_report '.fallback == "check-failed" and (.fallback_detail | contains("two: ") and contains("[descriptor-mismatch]"))'
  OFFCUT_STRICT=0 offcut "${CC[@]}" --offload-arch=gfx90a -O2 -c k.hip
  assert_report '.fallback == "check-failed"'
  assert_clean k.o
}

@test "OFFCUT_VERIFY compares with the stock build, and leaves the launcher's files" {
  launcher_setup
  export OFFCUT_PARTS=4
  cp "$FIXTURES/linkage.hip" "$FIXTURES/variables.hip" .
  mkdir plain
  split -O2 -MD -c linkage.hip variables.hip
  mv ./*.o ./*.d plain
  OFFCUT_VERIFY=1 split -O2 -MD -c linkage.hip variables.hip 2>log
  assert_split '.parts > 2 and .verification == "passed"'
  count=$(offcut-check --json ./*.o | jq '.kernels | length')
  grep "verified: of $count kernels, $count have the compiler's own resources and $count its instructions" log
  for file in plain/*; do
    cmp "$file" "${file#plain/}"
  done
  OFFCUT_VERIFY=1 split -O2 -fPIC -shared -no-hip-rt variables.hip -o lib.so
  assert_split '.verification == "passed"'
  [[ -x lib.so ]]
}

@test "OFFCUT_VERIFY fails a build that is consistent but differs" {
  launcher_setup
  kernels one two >k.hip
  use_faulty_linker 'replace(b".vgpr_spill_count\0", b".vgpr_spill_count\5")'
  split -O2 -c k.hip
  OFFCUT_VERIFY=1 run -1 offcut "${CC[@]}" --offload-arch=gfx90a -O2 -c k.hip
  [[ $output == *"[resources-worse]"*"spills 0 -> 5"* && ! -e k.o ]]
  assert_report '.verification == "failed" and .parts > 0'
}

@test "OFFCUT_VERIFY with nvcc" {
  need nvcc
  OFFCUT_VERIFY=1 OFFCUT_PARTS=2 offcut nvcc -arch=sm_80 -fatbin "$FIXTURES/cuda/linkage.cu" 2>log
  assert_split '.parts > 1 and .verification == "passed"'
  grep -E 'of ([0-9]+) kernels, \1 have .* and \1 its instructions' log
}
