#!/usr/bin/env bats
# PTX: offcut-split's parts and their join. ptxas and cuobjdump judge.
# needs: cuobjdump jq llvm

load ../helpers/common

FEATURES=$ROOT/tests/fixtures/ptx/features.cu

setup() {
  common_setup
}

need_toolkit() {
  need nvcc ptxas cuobjdump nvdisasm
}

# machine_code PTX [FLAG...]: every kernel's instructions and resources.
machine_code() {
  ptxas -arch="$(awk '/^.target/ { print $2 }' "$1")" "$@" -o code.cubin
  cuobjdump -sass -res-usage code.cubin
}

# assert_same_code PTX PTX [FLAG...]
assert_same_code() {
  machine_code "$1" "${@:3}" >expected.txt
  machine_code "$2" "${@:3}" >actual.txt
  grep -q EXIT expected.txt
  diff expected.txt actual.txt
}

# round_trip PTX [FLAG...]: the parts assemble, and joined they give the module's code.
round_trip() {
  local part
  offcut-split -n 9 -o parts "$1" >list
  (($(wc -l <list) > 2))
  while read -r part; do
    ptxas -arch="$(awk '/^.target/ { print $2 }' "$1")" "${@:2}" "$part" -o part.cubin
  done <list
  offcut-split --join -o joined.ptx parts/*.ptx
  assert_same_code "$1" joined.ptx "${@:2}"
}

small_module() {
  cat <<'END'
.version 7.0
.target sm_80
.address_size 64
.global .u32 first = 1, second[2] = {2, 3};
.func (.param .b32 r) target(.param .b32 x) { .reg .b32 %v; ld.param.b32 %v, [x]; st.param.b32 [r], %v; ret; }
.func (.param .b32 r) other(.param .b32 x);
.alias other, target;
.visible .entry a() .pragma "nounroll"; { .reg .b32 %v; ld.global.u32 %v, [second+4]; st.global.u32 [first], %v; }
.visible .entry b(.param .u64 p) /* } */ {
  .reg .b32 %v; .reg .b64 %p; .param .b32 in; .param .b32 out;
  st.param.b32 [in], 1; call (out), other, (in); ld.param.b32 %v, [out];
  ld.param.u64 %p, [p]; st.u32 [%p], %v;
}
.visible .entry c { ret; }
END
}

@test "parts assemble, and join to the module's code on sm_80, sm_90 and sm_100" {
  need_toolkit
  local arch
  for arch in sm_80 sm_90 sm_100; do
    nvcc -ptx -arch=$arch "$FEATURES" -o module.ptx
    round_trip module.ptx
  done
}

@test "parts of relocatable code join to the module's code" {
  need_toolkit
  nvcc -ptx -arch=sm_90 -rdc=true "$FEATURES" -o module.ptx
  round_trip module.ptx -c
}

@test "parts of clang's PTX join to the module's code" {
  need_toolkit
  need clang++-22
  clang++-22 -x cuda --cuda-path="$(cuda_bin)/.." --cuda-gpu-arch=sm_90 \
    --cuda-device-only -S -O3 -gline-tables-only -w "$FEATURES" -o module.ptx
  round_trip module.ptx -lineinfo
}

@test "hand-written PTX with an alias, CRLF and a BOM is told by content" {
  need_toolkit
  small_module >module.ptx
  round_trip module.ptx
  { printf '\xef\xbb\xbf' && sed 's/$/\r/' module.ptx; } >module.ll
  offcut-split -n 9 -o windows module.ll
  diff -r parts windows
}

@test "a variable may be named like the call instruction" {
  need_toolkit
  small_module | sed 's/\bfirst\b/call/; s/second+4/call/' >module.ptx
  round_trip module.ptx
}

@test "--json says which kernels stay together, and parts that are loaded apart share no variable" {
  need_toolkit
  echo 'extern __shared__ __align__(64) char wide[];
__global__ void widest(char *p) { *p = wide[*p]; }
__global__ void odd(char *p) { __shared__ char s[3]; s[*p] = p[1]; __syncthreads(); *p = s[p[2]]; }
__global__ void sine(float *p) { *p = sinf(*p); }
__device__ int total;
__global__ void give(int *p) { total = *p; }
__global__ void take(int *p) { *p = total; }' | cat "$FEATURES" - >unit.cu
  nvcc -ptx -arch=sm_80 unit.cu -o module.ptx
  offcut-split -n 99 --json -o parts module.ptx >parts.json
  jq -e '.target == "sm_80" and ([.parts[].kernels[]] | length == 14) and (.parts | length == 8)' parts.json
  jq -e '[.parts[] | select(.kernels | length > 1) | [.together[].reason] + [.kernels[] | match("[a-z]+").string] |
    sort | join(" ")] | sort == ["check create dispatch function-pointer printf speak static-variable wave",
    "give static-variable take", "named named static-variable"]' parts.json
  assert_same_text <(grep -E '^.(global|const)' module.ptx | grep -v __cudart_ | sort) \
    <(grep -hE '^.(global|const)' parts/* | grep -v __cudart_ | sort)
  local module
  for module in module.ptx parts/*; do
    ptxas -arch=sm_80 "$module" -o code.cubin
    cuobjdump -res-usage code.cubin | awk '/Function/ { name = $2 } /REG:/ { print name, $1, $2, $3 }' >>"${module%/*}.usage"
  done
  [[ $(wc -l <parts.usage) == 14 ]]
  assert_same_text <(sort module.ptx.usage) <(sort parts.usage)
}

@test "parts are together no larger than a multiple of the module, however many variables it has" {
  awk 'BEGIN {
    print ".version 8.0\n.target sm_80\n.address_size 64"
    for (i = 0; i < 2000; i++) printf ".global .u32 g%d;\n.const .u32 c%d;\n.extern .shared .b8 d%d[];\n", i, i, i
    for (i = 2000; i-- > 0;) printf ".entry k%d() { ld.global.u32 %%r, [g%d]; ld.const.u32 %%r, [c%d]; mov.u32 %%r, d%d; }\n", i, i, i, i
  }' >module.ptx
  offcut-split -n 2000 -o parts module.ptx >list
  (($(wc -l <list) == 2000 && $(cat parts/* | wc -c) < 3 * $(wc -c <module.ptx)))
  offcut-split --join -o joined.ptx @list
  assert_same_text <(tr -d ' \n' <module.ptx) <(tr -d ' \n' <joined.ptx)
}

@test "a new kernel renumbers nothing in the other parts" {
  need nvcc
  cp "$FEATURES" unit.cu
  nvcc -ptx -arch=sm_80 unit.cu -o module.ptx
  offcut-split -n 99 -o before module.ptx
  sed -i 's/^__global__ void speak/__global__ void added(int *p) { if (*p) p[*p] = 1; } &/' unit.cu
  nvcc -ptx -arch=sm_80 unit.cu -o module.ptx
  cp -r before after
  touch after/part-00000000.{ptx,ll}
  offcut-split -n 99 -o after module.ptx
  # The new part, the one that records the order, and the file of another kind.
  run -1 diff -rq before after
  [[ ${#lines[@]} -le 4 && -e after/part-00000000.ll && ! -e after/part-00000000.ptx ]]
  cmp "$(grep -l 'entry.*hidden' before/*)" "$(grep -l 'entry.*hidden' after/*)"
}

@test "full debug information is refused" {
  need nvcc
  echo '__global__ void k(int *p) { *p = 1; }' >k.cu
  nvcc -ptx -G k.cu -o debug.ptx
  run -2 offcut-split -o parts debug.ptx
  [[ $output == *"debug.ptx: PTX with full debug information"* ]]
  run -2 offcut-split --join -o joined.ptx debug.ptx
  [[ $output == *"debug.ptx: PTX with full debug information"* && ! -e joined.ptx ]]
}

@test "malformed PTX, other targets and objects among the parts get clear errors" {
  small_module >a.ptx
  head -n 11 a.ptx >cut.ptx
  run -2 offcut-split -o parts cut.ptx
  [[ $output == *"cut.ptx:9: the brace is not closed" && ! -e parts ]]
  echo kept >out.ptx
  run -2 offcut-split --join -o out.ptx "$BUILD/bin/offcut-split" a.ptx
  [[ $output == *"offcut-split: is not PTX"*"AMD objects"* ]]
  sed s/sm_80/sm_90/ a.ptx >b.ptx
  run -2 offcut-split --join -o out.ptx a.ptx b.ptx
  [[ $output == *"a.ptx and b.ptx differ"*sm_80*sm_90 ]]
  run -2 offcut-split --join -o out.ptx a.ptx a.ptx
  [[ $output == *"both define the kernel a" && $(<out.ptx) == kept ]]
  run -2 offcut-split --compile -o a.o a.ptx -- clang
  [[ $output == *"a.ptx is PTX"* ]]
}

# Prints PTX that ptxas takes, with ~ where space is optional and a blank where it is needed.
spaceless_module() {
  cat <<'END'
.version 8.0
.target sm_80
.address_size 64
.align 0x8 .global~.u64~%count~;~.attribute~(~.managed~)~.global~.u32 pair~[~2~]~=~{~2~,~3~}~;
~.weak~.func~(~.param~.b32 r~)~max~(~.param~.b32 x~)~{~.reg~.b32~%v~;~ld~.param~.b32~%v~,~[~x~]~;
~max~.s32~%v~,~%v~,~7~;~st~.param~.b32~[~r~]~,~%v~;~ret~;~}
~.visible~.entry a~(~.param~.u64 p~,~.param~.align 4 .b8 q~[~0x10~]~)~.maxntid 32~,~1~,~1~{
~.reg~.b64~%v~;~.loc 0x1 2 3 ld~.global~.u64~%v~,~[~%count~]~;~st~.global~.u64~[~%count~+~0~]~,~5~;~}
~.visible~.entry~%b~(~)~.pragma~"nounroll"~;~{~.reg~.b32~%v~;~.param~.b32 in~;~.param~.b32 out~;
~st~.param~.b32~[~in~]~,~1~;~call~.uni~(~out~)~,~max~,~(~in~)~;~ld~.param~.b32~%v~,~[~out~]~;
~st~.global~.u32~[~pair~+~4~]~,~%v~;~}~.weak~.entry c~{~ret~;~}~.file 1~"c:\folder\"
END
}

# respace SEED: fills those places at random; with nothing for seed 0, and with one blank for seed 1.
respace() {
  awk -v seed="$1" 'BEGIN { srand(seed); count = split("| |\t|\n|\f|/* }\" */|// .entry x {\n|\n#line 7 \"}\"\n", gaps, "|") }
    { n = split($0, pieces, "~"); line = pieces[1]
      for (i = 2; i <= n; i++) line = line gaps[seed < 2 ? seed + 1 : 1 + int(rand() * count)] pieces[i]
      print line }'
}

@test "the splitter, the bundler and the checker read PTX as ptxas does, whatever its spacing" {
  need_toolkit
  local seed
  mkdir spaced
  spaceless_module | respace 1 >spaced/module.ptx
  for seed in 0 1 2 3 4 5; do
    spaceless_module | respace $seed >module.ptx
    assert_same_code spaced/module.ptx module.ptx
    round_trip module.ptx
    [[ $(cuobjdump -res-usage code.cubin | sed -n 's/^ Function \(.*\):/\1/p' | LC_ALL=C sort | xargs) == "%b a c" ]]
    offcut-split -n 9 --json -o parts module.ptx | jq -e '[.parts[].kernels[]] | sort == ["%b", "a", "c"]'
    offcut-bundle create -o module.fatbin module.ptx
    offcut-bundle list --json --kernels module.fatbin | jq -e '[.. | .kernels? | arrays | .[].name] | sort == ["%b", "a", "c"]'
    offcut-check --json --against spaced/module.ptx module.ptx |
      jq -e '.comparison.same_instructions == 3 and (.kernels | map(.arguments) == ["8, 16", "", ""])'
  done
  sed -i 's/, 7 ;/, 8 ;/' spaced/module.ptx
  offcut-check --json --against spaced/module.ptx module.ptx | jq -e '.comparison.same_instructions == 2'
}
