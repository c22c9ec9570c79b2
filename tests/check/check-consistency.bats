#!/usr/bin/env bats
# offcut-check on one piece of code: sound code passes with the vendors' figures, and each planted fault triggers its
# own finding alone.
# needs: comgr cuobjdump jq llvm nvcc12 older-llvm perl python3 zstd
load ../helpers/common
load ../helpers/format
load ../helpers/bundle
load ../helpers/check
load ../helpers/comgr

setup() {
  check_setup
}

amd_setup() {
  find_compilers
  code_object gfx90a good
  assert_clean good
}

# assemble TARGET SED-SCRIPT OUT: the kernels one and two, with an edit to their assembly.
assemble() {
  device_object k.hip "$1" "$3.o"
  sed -i.before -E "$2" "$3.o.s"
  run -1 cmp -s "$3.o.s" "$3.o.s.before"
  "$LLVM/clang++" --target=amdgcn-amd-amdhsa -mcpu="$1" -nogpulib -Qunused-arguments -c -o "$3.o" "$3.o.s"
  "$LLVM/ld.lld" -shared "$3.o" -o "$3"
}

# assert_edited ID TARGET SED-SCRIPT
assert_edited() {
  assemble "$2" "$3" edited
  assert_check 1 "$1" edited
}

@test "every clang's code passes, at each code object version, with llvm-readelf's figures" {
  find_compilers
  for dir in "${COMPILERS[@]}"; do
    use_compiler "$dir"
    files=()
    for version in 4 5 6; do
      ((version < 6 || MAJOR >= 19)) || continue
      for target in gfx90a:xnack- gfx1030; do
        files+=("$MAJOR-$version-$target")
        bare_code $target "$ROOT/tests/fixtures/figures.hip" "${files[-1]}" -mcode-object-version=$version -w
      done
      files+=("$MAJOR-$version-pointers")
      bare_code gfx908 "$ROOT/tests/fixtures/pointers.hip" "${files[-1]}" -mcode-object-version=$version -O0 -w
    done
    if ((MAJOR >= 19)); then # clang 15 cannot compile it
      files+=("$MAJOR-constructor")
      bare_code gfx90a "$ROOT/tests/fixtures/constructor.hip" "${files[-1]}" -fgpu-allow-device-init
    fi
    assert_clean "${files[@]}"
    "$ROOT/tests/tools/compare-figures" "$LLVM/llvm-readelf" result.json "${files[@]}"
    assert_result 'any(.kernels[]; .kernel == "stack" and .scratch >= 400 and .arguments == "8@0, 1@8, 8@16")
      and any(.findings[]; .id == "spills" and .kernel == "spill") and all(.kernels[]; .code_size > 0)'
  done
}

@test "occupancy is that of clang's remarks, on every family" {
  find_compilers
  need_llvm 21
  for target in gfx700 gfx803 gfx908 gfx90a gfx950 gfx1010 gfx1030 "gfx1030 -mwavefrontsize64" gfx1100 "gfx1100 -mcumode" \
    gfx1150 gfx1201 gfx11-generic; do
    read -r processor flag <<<"$target"
    bare_code "$processor" "$ROOT/tests/fixtures/figures.hip" code ${flag:+"$flag"} -Rpass-analysis=kernel-resource-usage 2>remarks
    assert_clean code
    sed -nE 's/.*(Function Name|Occupancy \[waves\/SIMD\]): ([a-z_0-9]+).*/\2/p' remarks | paste - - | sort >expected
    jq -r '.kernels[] | "\(.kernel)\t\(.occupancy)"' result.json | sort | diff expected - || { echo "on $target" && false; }
  done
}

@test "a descriptor that disagrees with the metadata" {
  amd_setup
  assert_planted descriptor-mismatch good 'put(bytes_of("two.kd"), 4, 256)'
  assert_result '.findings == [.findings[0]] and (.findings[0] | .kernel == "two" and .architecture == "gfx90a"
    and .file == "planted" and .bundle == 1 and (.message | contains("256")) and .advice != "")'
  assert_planted descriptor-mismatch good 'put(bytes_of("one.kd") + 8, 4, 4000)'
  assert_planted descriptor-mismatch good 'flip(bytes_of("one.kd") + 56, 10)'
  assert_edited descriptor-mismatch gfx90a 's/(\.private_segment_fixed_size:) +0/\1 16/'
  if ((MAJOR >= 19)); then
    assert_planted descriptor-mismatch good 'flip(bytes_of("one.kd") + 56, 11)'
    assert_edited descriptor-mismatch gfx1030 's/(\.workgroup_processor_mode:) +1/\1 0/'
  fi
  plant good unsaid 'put(bytes_of("one.kd") + 8, 4, 0)'
  assert_clean unsaid
}

@test "an invalid descriptor" {
  amd_setup
  assert_planted descriptor-invalid good 'put(bytes_of("one.kd") + 30, 1, 1)'
  assert_planted descriptor-invalid good 'flip(bytes_of("one.kd") + 52, 16)'
  assert_planted descriptor-invalid good 'flip(bytes_of("one.kd") + 52, 6)'
  assert_planted descriptor-invalid good 'at = bytes_of("one.kd") + 52; put(at, 1, get(at, 1) & ~0x3e)'
  bare_code gfx90a "$ROOT/tests/fixtures/figures.hip" figures -w
  assert_planted descriptor-invalid figures 'flip(bytes_of("stack.kd") + 52, 0)'
}

@test "too few registers in the descriptor; more than needed are fine" {
  amd_setup
  assert_edited register-count gfx90a 's/(\.vgpr_count:) +[0-9]+/\1 200/'
  assert_edited register-count gfx90a 's/(\.sgpr_count:) +[0-9]+/\1 90/'
  assert_planted register-count good 'put(bytes_of("one.kd") + 44, 1, 60)'
  bare_code gfx90a "$ROOT/tests/fixtures/figures.hip" figures -w
  assert_planted register-count figures 'put(bytes_of("both_kinds.kd") + 44, 1, 0)'
  assemble gfx90a 's/(amdhsa_next_free_[sv]gpr) .*/\1 88/' roomy
  assert_clean roomy
}

@test "arguments that overlap or do not fit" {
  amd_setup
  assert_edited argument-bounds gfx90a 's/(\.offset:) +8$/\1 4/'
  assert_edited argument-bounds gfx90a 's/(\.size:) +4$/\1 4000/'
}

@test "more than the hardware has" {
  amd_setup
  assert_edited hardware-limit gfx90a 's/(group_segment_fixed_size:?) +0/\1 65540/'
  assert_edited hardware-limit gfx90a 's/(\.max_flat_workgroup_size:) +[0-9]+/\1 2048/'
  assert_edited hardware-limit gfx1030 's/(\.vgpr_count:) +[0-9]+/\1 257/'
  assert_edited hardware-limit gfx1030 's/(\.sgpr_count:) +[0-9]+/\1 109/'
  assert_edited hardware-limit gfx90a 's/(private_segment_fixed_size:?) +0/\1 200000/; s/(wavefront_offset) 0/\1 1/'
  if ((MAJOR >= 21)); then
    assemble gfx950 's/(group_segment_fixed_size:?) +0/\1 65540/' roomy
    assert_clean roomy
  fi
}

@test "metadata without a kernel, and a kernel without metadata" {
  amd_setup
  assert_edited kernel-symbol gfx90a 's/(\.symbol: +)two/\1gone/; /\.globl\ttwo/d'
  assert_planted kernel-symbol good 'put(symbol("one.kd") + 16, 8, 32)'
  assert_planted kernel-symbol good 'put(symbol("one.kd") + 4, 1, 1)'
  assert_planted kernel-symbol good 'at = bytes_of("one.kd") + 16; put(at, 8, get(at, 8) + 4)'
  assert_planted kernel-metadata good 'replace(b".sgpr_count", b".sgpr_other")'
  assert_planted kernel-metadata good 'replace(b"amdhsa.version", b"amdhsa.another")'
  assert_planted kernel-metadata good 'replace(b"amdhsa.kernels", b"amdhsa.another")'
  assert_edited kernel-metadata gfx90a '/\.amdgpu_metadata/,/\.end_amdgpu_metadata/d'
  assert_result '[.findings[].kernel] | sort == ["one", "two"]'
}

@test "symbols and relocations that the loader refuses" {
  amd_setup
  "$LLVM/llvm-strip" good -o stripped
  assert_check 1 no-symtab stripped
  assert_result '.kernels | length == 2'
  echo 'extern __attribute__((device, visibility("default"))) int elsewhere; __device__ int here, there;
    __global__ void k() { here = there = elsewhere; }' >u.hip
  device_object u.hip gfx90a u.o -include "$ROOT/tests/fixtures/bare/hip/hip_runtime.h"
  assert_clean u.o
  "$LLVM/ld.lld" -shared u.o -o undefined
  assert_check 1 undefined-symbol undefined
  assert_result '.findings[0].message == "elsewhere is undefined"'
  assemble gfx90a '1i .globl unused' unused
  assert_clean unused
  assemble gfx90a '1i .data\n.globl x, y\nx: .quad y\ny: .quad 0' data
  assert_clean data
  assert_planted duplicate-symbol data 'put(symbol("x"), 4, get(symbol("y"), 4))'
  assert_planted relocation data 'put(contents(".rela.dyn") + 8, 4, 4)'
}

@test "notes that comgr drops are those that are reported" {
  find_compilers
  need_comgr
  for name in a b; do
    kernels $name >k.hip
    assemble gfx90a '1i ;' $name
    assemble gfx90a '/^amdhsa.version/i amdhsa.printf: ["1:0:text"]' $name-printf
  done
  assemble gfx90a '/^amdhsa.version/,$ s/^  - [12]$/  - 3/' b-version
  for pair in "a b" "a-printf b" "a b-printf" "a-printf b-printf" "a b-version"; do
    "$LLVM/ld.lld" -shared "${pair% *}.o" "${pair#* }.o" -o both
    if "$BUILD/tools/comgr-oracle" kernels both | grep -qx b; then
      assert_clean both
    else
      assert_check 1 note-dropped both
      assert_result '[.findings[].kernel] == ["b"]'
      dropped+="$pair,"
    fi
  done
  [[ $dropped == "a-printf b-printf,a b-version," ]]
  assert_check 0 metadata-version b-version
  assert_check 1 resources-worse --against a-printf a
}

@test "flags, metadata and entry IDs that name different targets" {
  amd_setup
  id=hipv4-amdgcn-amd-amdhsa
  code_object gfx90a:xnack+ on
  bundle_as b $id--gfx90a:xnack-=good $id--gfx90a:xnack+=on
  assert_clean b
  bundle_as b $id--gfx908=good
  assert_check 1 target-mismatch b
  bundle_as b $id--gfx90a:xnack-=on
  assert_check 1 target-mismatch b
  bundle_as b $id--gfx90a=on
  assert_check 1 target-mismatch b
  assert_planted target-mismatch good 'replace(b"--gfx90a", b"--gfx942")'
  bundle_as b $id-gfx90a=good
  assert_check 1 bundle-id b
  for unmatched in other-amdgcn-amd-amdhsa--gfx90a $id--GFX90A $id--gfx90a-xnack-; do
    bundle_as b "$unmatched=good"
    assert_check 1 bundle-id b
  done
  bundle_as b $id-unknown-gfx90a=good
  assert_check 1 bundle-id b
  use_comgr sound
  ccob 2 zstd b >compressed
  assert_clean compressed
  bundle_as b $id--gfx90a=good $id--gfx90a:xnack+=on
  assert_check 0 ambiguous-targets b
  device_object k.hip gfx90a unlinked
  bundle_as b $id--gfx90a=unlinked
  assert_check 1 not-linked b
  plant good future 'put(48, 1, 0xfe); replace(b"--gfx90a", b"--gfx99f")'
  assert_check 0 unknown-architecture future
  assert_result '.kernels | length == 2 and all(.occupancy == null and .registers > 0)'
}

@test "bundles that the runtime misreads" {
  amd_setup
  use_comgr sound
  offcut-bundle create --compress off -o plain good
  for version in 2 3; do
    ccob $version zlib plain >b
    assert_clean b
  done
  assert_planted bundle-hash b 'flip(24, 0)'
  ccob 1 zstd plain >b
  assert_check 1 bundle-version b
  mapfile -t hosts < <(seq -f 'host-x86_64-unknown-linux-gnu-%g=/dev/null' 80)
  bundle_as b "${hosts[@]}" hipv4-amdgcn-amd-amdhsa--gfx90a=good
  assert_check 1 bundle-table b
  ccob 2 zstd b >compressed
  assert_clean compressed
}

@test "damage is a finding or status 2, wherever the file is cut" {
  amd_setup
  offcut-bundle create --compress off -o bundle good
  head -c 5000 bundle >b
  assert_check 1 damaged b
  bundle_as b hipv4-amdgcn-amd-amdhsa--gfx90a=/dev/null
  assert_check 1 damaged b
  assert_planted damaged good 'put(contents(".note") + 4, 4, 1 << 30)'
  host_object k.hip bundle host.o
  for file in good bundle host.o; do
    for size in 0 3 40 700 $(($(wc -c <$file) - 100)); do
      head -c "$size" $file >short
      run offcut-check short
      [[ $status == [12] && $output == *short:*error* ]] || { echo "$file, $size bytes: $status" && false; }
    done
  done
}

@test "cubins pass with cuobjdump's figures, and with the occupancy of NVIDIA's calculator" {
  need nvcc cuobjdump g++
  nvcc -ptx -arch=sm_75 "$ROOT/tests/fixtures/cuda/figures.cu" -o f.ptx
  for number in 75 80 86 90 100 120; do
    nvcc -cubin -arch=sm_$number f.ptx -o $number.cubin
  done
  offcut-bundle create -o all.fatbin ./*.cubin f.ptx
  assert_clean all.fatbin
  assert_result '([.findings[] | select(.id == "spills").kernel] - ["print"] | unique == ["spill"])
    and ([.kernels[] | select(.kernel == "by_value").arguments] | unique == ["5000, 8"])'
  "$ROOT/tests/tools/compare-figures" cuobjdump result.json all.fatbin
  g++ -I "$(cuda_bin)/../include" "$ROOT/tests/fixtures/occupancy.cpp" -o occupancy
  jq -r '.kernels[] | select(.occupancy) | "\(.architecture[3:]) \(.registers) \(.shared) \(.max_threads) \(.occupancy)"' \
    result.json >ours
  (($(cut -d ' ' -f 5 ours | sort -u | wc -l) >= 6))
  cut -d ' ' -f 1-4 ours | ./occupancy | diff ours -
}

@test "cubins pass when relocatable, linked or built for debugging, and from CUDA 12" {
  need nvcc cuobjdump
  source=$ROOT/tests/fixtures/cuda/figures.cu
  nvcc -cubin -rdc=true -arch=sm_80 "$source" -o relocatable.cubin
  nvcc -dlink -cubin -arch=sm_80 relocatable.cubin -o linked.cubin 2>/dev/null
  nvcc -cubin -G -arch=sm_90 "$source" -o debug.cubin
  [[ -z ${OFFCUT_TEST_NVCC12:-} ]] || "$OFFCUT_TEST_NVCC12" -cubin -arch=sm_60 "$ROOT/tests/fixtures/cuda/pointers.cu" -o old.cubin
  assert_clean ./*.cubin
  "$ROOT/tests/tools/compare-figures" cuobjdump result.json ./*.cubin
  assert_result 'any(.kernels[]; .file == "./linked.cubin" and .kernel == "print" and .dynamic_stack == 1 and .scratch == null)'
}

@test "faults in a cubin" {
  need nvcc
  cubin_of sm_80 good
  assert_clean good
  assert_planted descriptor-mismatch good 'put(record(".nv.info.k", 0x19) + 2, 2, 8)'
  assert_planted descriptor-mismatch good 'put(record(".nv.info.k", 0x1c) + 4, 4, 1 << 20)'
  assert_planted argument-bounds good 'put(record(".nv.info.k", 0x17) + 10, 2, 4)'
  assert_planted argument-bounds good 'put(record(".nv.info.k", 0x17) + 10, 2, 12)'
  assert_planted argument-bounds good 'put(header(".nv.constant0.k") + 32, 8, 0x160)'
  assert_planted register-count good 'put(record(".nv.info", 0x2f) + 8, 4, 2)'
  assert_planted hardware-limit good 'put(record(".nv.info", 0x2f) + 8, 4, 300)'
  assert_planted hardware-limit good 'put(record(".nv.info", 0x12) + 8, 4, 1 << 20)'
  assert_planted kernel-metadata good 'replace(b".nv.info.k", b".nv.info.x")'
  assert_planted kernel-symbol good 'put(symbol("k") + 6, 2, 1)'
  assert_planted no-symtab good 'put(header(".symtab") + 4, 4, 1)'
  assert_planted damaged good 'put(record(".nv.info.k", 0x17) + 2, 2, 4000)'
  plant good future 'put(49, 1, 200)'
  assert_check 0 unknown-architecture future
  offcut-bundle create --compress off -o fatbin good
  assert_planted target-mismatch fatbin 'put(16 + 28, 4, 90)'

  nvcc -cubin -arch=sm_90 "$ROOT/tests/fixtures/cuda/figures.cu" -o figures
  assert_planted hardware-limit figures 'put(header(".nv.shared.shared") + 32, 8, 300000)'
  assert_planted undefined-symbol figures 'put(symbol("vprintf"), 4, get(symbol("table"), 4))'
  assert_planted duplicate-symbol figures 'put(symbol("plain"), 4, get(symbol("none"), 4))'
  { ptx_of sm_80 && ptx_of sm_80 | tail -n +4; } >twice.ptx
  assert_check 1 duplicate-symbol twice.ptx
}
