#!/usr/bin/env bats
# What must stay together: split builds against the stock compiler's, with every toolchain that is installed.
# needs: comgr hipcc jq llvm python3

load ../helpers/common
load ../helpers/format
load ../helpers/launcher

setup() {
  launcher_setup
  ask_for_parts
}

shared_variables() {
  build_both -O3 "$FIXTURES/variables.hip"
  assert_split '.parts == 6'
  assert_comparison stock.o split.o '.kernels == 7 and .resources == []
    and (.instructions | map(select(test("fold|give|take|follow"))) == [])'
  assert_same_registration
  code_object_of split.o code
  local name
  for name in _ZL7counter _ZL12host_counter '.*6ticket' '.*6serial' table managed managed.managed only_for_host \
    _Z8per_typeIiE _ZL8sentinel; do
    [[ $(count_symbols code "^$name\$") == 1 ]]
  done
  [[ $(count_symbols code never_written) == 0 ]]
  [[ $(count_symbols code __hip_cuid_) == $((MAJOR >= 19)) ]]
}

@test "shared variables are one object each, and the host registers them" {
  each_toolchain shared_variables
}

statics() {
  build_both -O3 "$FIXTURES/statics.hip"
  assert_split '.parts == 7'
  assert_same_code stock.o split.o
  code_object_of split.o code
  [[ $(grep -aoP 'tag\x00with' code | wc -l) == 1 && $(count_symbols code histogram) == 1 ]]
}

@test "literals keep one address, and static arrays that are never read or never written still vanish" {
  each_toolchain statics
}

@test "a call across parts that the IR does not show is never linked" {
  printf '%s\n' '#include <hip/hip_runtime.h>' \
    'extern "C" __global__ void callee(int *p) { *p = 1; }' \
    '__global__ void caller() { asm volatile("s_add_u32 s4, s4, callee@rel32@lo+4" ::: "s4"); }' >hidden.hip
  offcut "${CC[@]}" --offload-arch=gfx90a -O2 -c hidden.hip -o whole.o
  assert_report '.whole | contains("one part calls callee in another")'
  stock -O2 -c hidden.hip -o stock.o
  assert_same_code stock.o whole.o
}

function_pointers() {
  build_both -O3 "$FIXTURES/pointers.hip"
  assert_split '.parts == 3'
  assert_comparison stock.o split.o '.kernels == 6 and .resources == []'
  code_object_of split.o code
  (($(kernel_field code call_pointer vgpr_count) >= 200))
  (($(kernel_field code call_virtual vgpr_count) >= 200))
  (($(kernel_field code bystander vgpr_count) < 10))
}

@test "a kernel's registers cover what it calls through a pointer or a vtable" {
  each_toolchain function_pointers
}

shared_memory() {
  build_both -O3 "$FIXTURES/shared_memory.hip"
  assert_split '.parts == 3'
  assert_same_code stock.o split.o
  code_object_of split.o code
  [[ $(kernel_field code helped group_segment_fixed_size) == 384 ]]
}

@test "static and dynamic shared memory keep their sizes" {
  each_toolchain shared_memory
}

one_sided_shared_memory() {
  cat >k.hip <<'END'
#include <hip/hip_runtime.h>
static __shared__ int tile[64];
__global__ void writes(int *p) { tile[threadIdx.x] = *p; }
__global__ void reads(int *p) { tile[threadIdx.x] = 1; __syncthreads(); *p = tile[*p]; }
__global__ void bystander(int *p) { *p = 1; }
END
  build_both -O3 k.hip
  assert_same_code stock.o split.o
  assert_split '.parts == 2'
}

@test "a kernel that only writes static shared memory keeps its stores" {
  each_toolchain one_sided_shared_memory
}

# Recursions, and a constructor's virtual call, that reach a function with 200 registers. Another part has one with more.
# The stack that the back end finds depends on where it enters a cycle.
worst_callee() {
  cat >k.hip <<'END'
#include <hip/hip_runtime.h>
#define APART __device__ __attribute__((noinline))
APART int wide(int x) { volatile int a[300]; a[x] = 1; asm volatile("" ::: "v199", "s80"); return a[2]; }
APART int widest(int x) { asm volatile("" ::: "v230"); return x; }
template <int N> APART int odd(int n);
template <int N> APART int even(int n) { return n ? odd<N>(n - 1) * 3 + n : 1; }
template <int N> APART int odd(int n) { return n ? even<N>(n - 1) * 5 + n : wide(threadIdx.x); }
extern "C" __global__ void z_odd(int *p) { *p = odd<1>(*p); }
extern "C" __global__ void a_even(int *p) { *p = even<1>(*p); }
extern "C" __global__ void y_even(int *p) { *p = even<2>(*p); }
extern "C" __global__ void b_odd(int *p) { *p = odd<2>(*p); }
extern "C" __global__ void other(int *p) { *p = widest(*p); }
#ifdef CONSTRUCTS
__device__ int (*hook)(int);
extern "C" __global__ void set() { hook = wide; }
struct Early { int value; __device__ Early() : value(hook ? hook(1) : 0) {} };
__device__ Early early;
#endif
END
  local level kernel kernels=(z_odd a_even y_even b_odd) flags=() field
  if [[ $MAJOR -gt 16 ]]; then
    flags=(-DCONSTRUCTS -fgpu-allow-device-init) kernels+=(amdgcn.device.init)
  fi
  for level in -O0 -O3; do
    build_both $level -w "${flags[@]}" k.hip
    assert_split '.parts >= 3'
    code_object_of stock.o whole
    code_object_of split.o code
    for kernel in "${kernels[@]}"; do
      echo "$level $kernel"
      (($(kernel_field code "$kernel" vgpr_count) >= 200 && $(kernel_field code "$kernel" sgpr_count) > 80))
      for field in private_segment_fixed_size uses_dynamic_stack; do
        [[ $(kernel_field code "$kernel" $field) == $(kernel_field whole "$kernel" $field) ]]
      done
    done
  done
}

@test "registers and stack cover all that a recursion or a constructor can call, also at -O0" {
  each_toolchain worst_callee
}

linkage() {
  build_both -O3 "$FIXTURES/linkage.hip"
  assert_split '.parts == 9'
  assert_comparison stock.o split.o '.kernels == 9'
  assert_same_registration
  code_object_of split.o code
  [[ $(count_symbols code '^_Z4kepti$') == 1 ]]
}

@test "aliases, recursion, stored addresses, and static, template and anonymous kernels" {
  each_toolchain linkage
}

constructor() {
  [[ $MAJOR -gt 16 || ${CC[0]} == hipcc ]] || return 0 # The stock back end crashes unless all calls are inlined.
  build_both -O3 -fgpu-allow-device-init "$FIXTURES/constructor.hip"
  assert_split '.parts >= 3'
  assert_comparison stock.o split.o '.kernels >= 4'
  code_object_of stock.o whole
  code_object_of split.o code
  [[ $(count_symbols code '^amdgcn.device.init.kd$') == 1 ]]
  assert_same_text <("$NEWEST/llvm-size" -A whole | awk '/init_array/ { print $2 }') \
    <("$NEWEST/llvm-size" -A code | awk '/init_array/ { print $2 }')
}

@test "a device constructor appears once" {
  each_toolchain constructor
}

# Prints the kernels that have a hidden argument of that kind.
kernels_asking_for() {
  "$NEWEST/llvm-readelf" --notes code |
    awk -v kind="$1" '$2 == kind { asks = 1 } /^    \.name:/ { if (asks) print $2; asks = 0 }' | sort | xargs
}

@test "printf: only its users ask for a hostcall buffer, and comgr sees every kernel" {
  use_hipcc
  need_comgr
  build_both -O3 "$FIXTURES/printf.hip"
  assert_split '.parts == 4'
  assert_comparison stock.o split.o '.kernels == 4'
  code_object_of split.o code
  [[ $(kernels_asking_for hidden_hostcall_buffer) == "talks talks_too" ]]
  [[ $("$BUILD/tools/comgr-oracle" kernels code | sort | xargs) == "quiet quiet_too talks talks_too" ]]
}

@test "buffered printf: its users share a part and one table, and comgr sees every kernel" {
  use_hipcc
  ((MAJOR >= 17)) || skip "this hipcc has no -mprintf-kind"
  need_comgr
  stock -O3 -mprintf-kind=buffered -c "$FIXTURES/printf.hip" -o stock.o
  split -O3 -mprintf-kind=buffered -c "$FIXTURES/printf.hip" -o split.o
  assert_split '.parts == 3'
  code_object_of stock.o whole
  code_object_of split.o code
  [[ $(kernels_asking_for hidden_printf_buffer) == "talks talks_too" ]]
  [[ $("$BUILD/tools/comgr-oracle" kernels code | sort | xargs) == "quiet quiet_too talks talks_too" ]]
  "$NEWEST/llvm-readelf" --notes whole | grep -E 'first %d|second %f' >expected
  [[ $(wc -l <expected) == 2 ]]
  "$NEWEST/llvm-readelf" --notes code | grep -E 'first %d|second %f' | diff expected -
}

floating_point() {
  local flags
  for flags in -ffp-contract=fast -ffp-contract=off -ffast-math -fgpu-flush-denormals-to-zero; do
    build_both -O3 --cuda-device-only --gpu-bundle-output "$flags" "$FIXTURES/arithmetic.hip"
    assert_split '.parts == 4'
    assert_same_code stock.o split.o
    mv stock.o "stock$flags.o"
  done
  # The fixture must be able to tell.
  assert_comparison stock-ffp-contract=fast.o stock-ffp-contract=off.o '.instructions != []'
}

@test "floating-point options give the stock instructions" {
  each_toolchain floating_point
}

inlining_order() {
  build_both -O3 "$FIXTURES/inlining.hip"
  assert_split '.parts == 3'
  assert_same_code stock.o split.o
  code_object_of stock.o code
  # The order shows in the stock code: one kernel loads again.
  [[ $(count_lines 'load_dword [sv][0-9]' "$NEWEST/llvm-objdump" -d code) == $((3 + (MAJOR >= 17))) ]]
}

@test "functions that are always inlined give the stock instructions, whichever kernel uses them first" {
  each_toolchain inlining_order
}

unoptimised() {
  local fixture names=(variables linkage)
  if [[ ${CC[0]} != hipcc ]] || thorough; then
    names+=(pointers shared_memory)
  fi
  for fixture in "${names[@]}"; do
    build_both -O0 -w "$FIXTURES/$fixture.hip"
    assert_split '.parts > 1'
    "$ROOT/tests/tools/compare-code" stock.o split.o >comparison.json
    # An inline function is an exported weak symbol in the stock build, and local copies in ours. A weak
    # declaration that nothing uses is left out.
    jq -e '.kernels > 3 and .interfaces + .less_occupancy == []
      and (.symbols | map(select(test("lost .* (FUNC|NOTYPE) WEAK") | not)) == [])' comparison.json ||
      { cat comparison.json && false; }
  done
}

@test "-O0 is split" {
  each_toolchain unoptimised
}

# The verifier fails if it finds errors, so its last line tells whether it has run.
verify_errors() {
  local text
  text=$("$NEWEST/llvm-dwarfdump" --verify "$1") || [[ $text == *"Errors detected." ]] || return
  count_lines '^error:' echo "$text"
}

distro_flags() {
  cp "$FIXTURES/variables.hip" .
  build_both -g -O2 "-ffile-prefix-map=$PWD=." -fstack-protector-strong -D_FORTIFY_SOURCE=2 -Wformat \
    -Werror=format-security -flto -w variables.hip
  assert_split '.parts == 6'
  local side
  for side in stock split; do
    "${CC[0]}" -x none -fuse-ld=lld -B "$LLVM" --offload-arch=gfx90a -shared -flto -nostdlib -w $side.o -o $side.so ||
      "$NEWEST/clang++" -fuse-ld=lld -shared -flto $side.o -o $side.so
    code_object_of $side.so $side.co
    "$NEWEST/llvm-dwarfdump" $side.co | grep -oE 'DW_AT_name.*"(first|second|fold_a|counter|table|ticket)"' |
      sort -u >$side.names
  done
  assert_comparison stock.so split.so '.kernels == 7 and .resources == []'
  (($(verify_errors split.co) <= $(verify_errors stock.co)))
  [[ $(wc -l <stock.names) == 6 ]]
  diff stock.names split.names
  "$NEWEST/llvm-dwarfdump" --debug-line split.co | grep -q "md5_checksum: $(md5sum <variables.hip | cut -c1-32)"
  run -1 grep -q -e Q0FFCUT -e "$PWD" split.co
}

@test "a distro's flags are split, with debug information that verifies" {
  each_toolchain distro_flags
}

@test "compressed debug sections keep the source's checksum" {
  split -g -gz -O2 -c "$FIXTURES/plain.hip" -o split.o
  code_object_of split.o code
  "$NEWEST/llvm-dwarfdump" --debug-line code | grep -q "md5_checksum: $(md5sum <"$FIXTURES/plain.hip" | cut -c1-32)"
}

@test "host instrumentation is split" {
  local source=$FIXTURES/plain.hip
  build_both -O2 -Xarch_host -fsanitize=address "$source"
  assert_same_code stock.o split.o
  "$NEWEST/llvm-nm" split.o | grep -q __asan_init
}
