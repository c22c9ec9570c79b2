#!/usr/bin/env bats
# offcut-check --arch, --min-rocm and --min-driver; folders; and code that it cannot examine.
# needs: comgr jq llvm nvcc12 perl python3 zstd
load ../helpers/common
load ../helpers/format
load ../helpers/bundle
load ../helpers/check

setup() {
  check_setup
}

# bundle_for OUT TARGET...: a plain bundle.
bundle_for() {
  local target files=()
  for target in "${@:2}"; do
    files+=("code-$target")
    [[ -e code-$target ]] || code_object "$target" "code-$target" "${CODE_FLAGS[@]}"
  done
  offcut-bundle create --compress "${COMPRESS:-off}" -o "$1" "${files[@]}"
}

@test "one source file that lacks an architecture is reported, with its kernels" {
  find_compilers
  echo '__global__ void whole(int *) {}' >a.hip
  echo 'template <class T> __global__ void lacking(T *) {} template __global__ void lacking(float *);' >b.hip
  bare_hip -fPIC --offload-arch=gfx90a --offload-arch=gfx1030 -c a.hip
  bare_hip -fPIC --offload-arch=gfx90a -c b.hip
  "$LLVM/clang++" -shared a.o b.o -o lib.so
  ar rc lib.a a.o b.o
  assert_clean --arch gfx90a lib.so lib.a
  assert_check 1 missing-architecture --arch "gfx90a gfx1030" lib.so lib.a
  assert_result '.verdict == "failed" and (.findings | map([.file, .member, .bundle, .architecture, .affected])) ==
    [["lib.so", null, 2, "gfx1030", ["void lacking<float>(float*)"]], ["lib.a", "b.o", 2, "gfx1030", ["void lacking<float>(float*)"]]]'
  run -1 offcut-check --arch gfx1030 lib.so
  [[ $output == *"bundle 2, gfx1030: "*"1 kernel affected: void lacking<float>(float*)"*"what to do: "* ]]
}

@test "features, in every spelling" {
  find_compilers
  bundle_for any gfx90a
  bundle_for off gfx90a:xnack-
  bundle_for on gfx90a:xnack+
  bundle_for both gfx90a:xnack- gfx90a:xnack+
  assert_clean --arch 'gfx90a;gfx90a:xnack-, gfx90a-xnack- GFX90A gfx90a:sramecc+:xnack+' any both
  assert_clean --arch gfx90a-xnack- off
  assert_check 0 partial-architecture --arch gfx90a off
  assert_check 1 partial-architecture --arch gfx90a --fail-on warning off
  assert_check 1 missing-architecture --arch gfx90a:xnack+ off
  assert_check 1 missing-architecture --arch gfx90a on
  assert_check 1 missing-architecture --arch gfx908 any
}

@test "the verdict for a device is comgr's" {
  find_compilers
  need_comgr
  for targets in gfx90a gfx90a:xnack- gfx90a:sramecc+ "gfx90a:xnack+ gfx908"; do
    # shellcheck disable=SC2086  # a list
    bundle_for b $targets
    for device in gfx90a:sramecc{+,-}:xnack{+,-}; do
      rm -f found
      "$BUILD/tools/comgr-oracle" unbundle b "hipv4-amdgcn-amd-amdhsa--$device" found 2>why ||
        grep -q 'no entry matches' why
      run offcut-check --arch "$device" b
      [[ $status == "$([[ -s found ]] && echo 0 || echo 1)" ]]
      served=$((served + !status))
    done
  done
  ((served == 10))
}

@test "a generic target covers its processors, and stands for them in a list" {
  find_compilers
  need_llvm 21
  bundle_for generic gfx10-3-generic gfx9-4-generic:xnack+
  assert_clean --arch gfx1030,gfx1036,gfx10-3-generic,gfx9-4-generic:xnack+,gfx950:xnack+ generic
  assert_check 1 missing-architecture --arch gfx1010 generic
  assert_check 1 missing-architecture --arch gfx942:xnack- generic
  bundle_for one gfx1200
  assert_check 1 missing-architecture --arch gfx12-generic one
  assert_result '.findings[0].message | startswith("nothing runs on gfx1201;")'
  bundle_for two gfx1200 gfx1201
  assert_clean --arch gfx12-generic two
  assert_planted target-mismatch code-gfx10-3-generic 'put(51, 1, 0)'
}

@test "minor versions, a, f and PTX" {
  need nvcc
  for target in sm_80 sm_100 sm_100a sm_100f; do
    cubin_of $target $target
  done
  assert_clean --arch 10.3 sm_100 sm_100f
  assert_check 1 missing-architecture --arch 10.3 sm_100a
  assert_clean --arch 10.0 sm_100a
  assert_clean --arch "sm_80 8.6 89-real" sm_80
  assert_check 1 missing-architecture --arch sm_75 sm_80
  assert_check 1 missing-architecture --arch sm_90 sm_80
  assert_check 0 needs-jit --arch 10.3 sm_80.ptx
  run -0 offcut-check --arch 10.3 sm_80.ptx
  [[ $output == *"runs after JIT"* ]]
  assert_check 1 missing-architecture --arch 12.0 sm_100f.ptx
  offcut-bundle create -o fatbin sm_80.ptx sm_100f
  assert_check 0 needs-jit --arch '90a-real;100f-real;121-virtual' fatbin
  assert_result '[.findings[].architecture] == ["sm_90", "sm_121"]'
  run -2 offcut-check --arch 80a fatbin
  [[ $output == *"'80a'"* ]]
}

@test "a cubin serves the GPUs for which nvlink takes it, so a Tegra's serves only its own" {
  need_nvcc12
  local code gpu compiler served=0
  ptx_of sm_50 8.0 >k.ptx
  for code in 50 52 53 60 61 62 70 72 75 80 86 87 88 89; do
    compiler=$( ((code < 75)) && echo "$NVCC" || echo nvcc)
    "$compiler" -w -cubin -rdc=true -arch=sm_$code k.ptx -o $code.cubin
  done
  for code in 80 86 87 88 89; do
    for gpu in 80 86 87 88 89; do
      if "$(cuda_bin)/nvlink" -arch=sm_$gpu $code.cubin -o linked 2>/dev/null; then
        assert_clean --arch sm_$gpu $code.cubin
        served=$((served + 1))
      else
        assert_check 1 missing-architecture --arch sm_$gpu $code.cubin
      fi
    done
  done
  ((served == 8))
  assert_clean --arch sm_52 50.cubin
  assert_clean --arch sm_61 60.cubin
  assert_clean --arch sm_75 70.cubin
  for code in 52:53 61:62 70:72 72:75; do
    assert_check 1 missing-architecture --arch "sm_${code#*:}" "${code%:*}.cubin"
  done
}

@test "repack and extract give no desktop GPU a Tegra's cubin, and leave a Tegra both the cubin and the PTX" {
  need nvcc
  local target kept
  for target in sm_80 sm_86 sm_87; do
    cubin_of $target $target
  done
  offcut-bundle create -o all sm_80 sm_86 sm_87 sm_80.ptx
  offcut-bundle create -o desktop sm_80 sm_86 sm_80.ptx
  for kept in all:89:sm_86 all:87:sm_87 all:88:sm_86,compute_80 desktop:87:sm_86,compute_80; do
    offcut-bundle repack -o out --arch "sm_$(cut -d : -f 2 <<<"$kept")" "${kept%%:*}"
    assert_listing out "[.containers[].entries[].target] | join(\",\") == \"${kept##*:}\""
  done
  assert_check 0 needs-jit --arch sm_87 desktop
  offcut-bundle create -o bare sm_80
  run -1 offcut-bundle repack -o out --arch sm_87 bare
  [[ $output == *"no code for sm_87"* ]]
  [[ $(offcut-bundle extract -o code --arch sm_89 all | xargs) == "code/all.sm_80.cubin code/all.sm_86.cubin" ]]
  [[ $(offcut-bundle extract -o code --arch sm_87 all) == code/all.sm_87.cubin ]]
}

@test "the newest GPUs are known by their codes, and generic targets cover them" {
  find_compilers
  need_llvm 22
  local base name code generic version
  code_object gfx1150 gfx1150
  code_object gfx1250 gfx1250
  # No installed compiler has these targets, so the code of a relative gets their flags, and loses its name.
  while read -r base name code generic; do
    version=$([[ $name != *generic ]] || echo 'put(51, 1, 1);')
    plant "$base" "$name.co" "put(48, 1, $code); $version replace(b'--$base', b'--${base/gfx/xxx}')"
    assert_listing "$name.co" ".containers[0].entries[0].target == \"$name\""
    offcut-bundle create --compress off -o "$name" "$name.co"
    assert_clean --arch "$name${generic:+,$generic}" "$name"
    assert_result '.kernels | length == 2 and all(.occupancy > 0)'
  done <<'END'
gfx1150 gfx1154 0x57
gfx1150 gfx1170 0x5d
gfx1150 gfx1171 0x5e
gfx1150 gfx1172 0x5c
gfx1150 gfx1310 0x50
gfx1250 gfx1250-strict 0xeb
gfx1150 gfx11-generic 0x54 gfx1154
gfx1150 gfx11-7-generic 0x62 gfx1170,gfx1171,gfx1172
gfx1250 gfx12-5-generic 0x5b gfx1250,gfx1251
gfx1150 gfx13-generic 0x63 gfx1310
END
  assert_check 1 missing-architecture --arch gfx1170 gfx11-generic
  assert_check 1 missing-architecture --arch gfx1250 gfx1250-strict
  assert_check 1 missing-architecture --arch gfx1250-strict gfx1250
}

@test "sm_107 is known, and is of the family of sm_100" {
  need nvcc
  cubin_of sm_100f family
  cubin_of sm_100 cubin
  plant cubin rubin 'put(49, 1, 107)'
  assert_clean --arch sm_107 family rubin
  assert_result '[.kernels[].occupancy] == [64, 32]'
}

@test "a program from nvcc passes, though its link adds an empty module for another architecture" {
  need nvcc
  echo '__global__ void k() {} int main() { k<<<1, 1>>>(); }' >k.cu
  nvcc -arch=sm_90 -c k.cu
  nvcc k.o -o program
  nvcc -O2 k.o -o optimised # The empty module then has no wrapper.
  assert_clean --arch sm_90 program optimised
  assert_check 1 missing-architecture --arch sm_75 program
  assert_result '[.findings[].affected] == [["k()"]]'
  echo 'int main() { return 0; }' | cc -x c -c - -o main.o
  nvcc main.o -o hollow
  assert_check 1 missing-architecture --arch sm_75 hollow
}

separable_sources() {
  echo 'extern __device__ int f(int); __global__ void k(int *p) { *p = f(*p); } int main() { k<<<1, 1>>>(0); }' >a.cu
  echo '__device__ int f(int x) { return x * 3; }' >b.cu
}

@test "a device link serves a later GPU if all of its inputs have PTX, and only its output has a budget" {
  need nvcc
  separable_sources
  nvcc -dc -arch=sm_80 a.cu b.cu
  nvcc -dc -gencode arch=compute_80,code=sm_80 b.cu -o real.o
  nvcc -arch=sm_80 a.o b.o -o program
  nvcc -arch=sm_80 a.o real.o -o partly
  assert_clean --arch sm_80 program partly
  assert_check 0 needs-jit --arch sm_90 program
  assert_result '[.findings[].bundle] == [1]'
  assert_check 1 missing-architecture --arch sm_75 program
  assert_check 1 missing-architecture --arch sm_90 partly
  assert_result '[.findings[] | .bundle, (.message | contains("bundle 3 has no PTX"))] == [1, true]'
  offcut-check --write-budget budget program
  grep ' scratch<=0 ' budget
  assert_clean --budget budget program
  assert_check 1 not-examined --budget budget a.o
}

@test "LTO IR is no gap once it is linked, and serves no other GPU" {
  need_nvcc12
  separable_sources
  "$NVCC" -dc -gencode arch=compute_80,code=lto_80 a.cu b.cu
  "$NVCC" -dlto -arch=sm_80 a.o b.o -o program
  assert_check 1 not-examined --arch sm_80 --ignore needs-jit a.o
  assert_clean --arch sm_80 program
  assert_check 1 missing-architecture --arch sm_90 program
}

@test "each vendor's code answers for its own GPUs" {
  find_compilers
  bundle_for amd gfx90a
  ptx_of sm_80 >nvidia
  assert_check 0 needs-jit --arch gfx90a,sm_80 amd nvidia
  assert_check 1 missing-architecture --arch gfx90a,sm_80 amd
  assert_check 1 missing-architecture --arch gfx90a amd nvidia
  assert_check 0 no-device-code "$BUILD/tools/comgr-oracle"
  assert_check 1 missing-architecture --arch gfx90a "$BUILD/tools/comgr-oracle"
  assert_clean --together --arch gfx90a "$BUILD/tools/comgr-oracle" amd
  assert_check 1 missing-architecture --together --arch gfx90a "$BUILD/tools/comgr-oracle" k.hip
}

@test "a kernel or an argument layout that only some architectures have" {
  find_compilers
  cat >k.hip <<'END'
#if defined __gfx90a__ && defined KERNEL
__global__ void sometimes() {}
#endif
struct mask {
#if defined __gfx90a__ && defined LAYOUT
    long bits;
#else
    int bits;
#endif
};
__global__ void always(mask m, int *p) { *p = m.bits; }
END
  for fault in NONE KERNEL LAYOUT; do
    bare_hip --offload-arch=gfx90a --offload-arch=gfx1030 -c k.hip -D$fault -o $fault
  done
  assert_clean NONE
  assert_check 1 missing-kernel KERNEL
  assert_result '[.findings[] | .architecture, .kernel, .symbol] == ["gfx1030", "sometimes()", "_Z9sometimesv"]'
  assert_check 1 argument-layout LAYOUT
  assert_result '[.findings[].kernel] == ["always(mask, int*)"]'
}

@test "the same between a cubin and PTX" {
  need nvcc
  cubin_of sm_80 cubin
  ptx_of sm_90 | sed 's/param .u32 n/param .align 4 .b8 n[4]/' >same.ptx
  ptx_of sm_90 | sed 's/param .u32 n/param .align 4 .b8 n[12]/' >wider.ptx
  { ptx_of sm_90 && echo '.func (.param .b32 r) f() { ret; } .entry more() { ret; }'; } >more.ptx
  for name in same wider more; do
    offcut-bundle create -o $name cubin $name.ptx
  done
  assert_clean same
  assert_check 1 argument-layout wider
  assert_check 1 missing-kernel more
  assert_result '[.findings[] | .architecture, .kernel] == ["sm_80", "more"]'
}

@test "the oldest ROCm" {
  find_compilers
  need_llvm 21
  CODE_FLAGS=(-mcode-object-version=5)
  bundle_for plain gfx90a
  COMPRESS=fast bundle_for v2 gfx90a
  ccob 3 zstd plain >v3
  CODE_FLAGS=()
  bundle_for v6 gfx1030
  bundle_for generic gfx11-generic gfx90a
  COMPRESS=fast bundle_for both gfx11-generic
  assert_clean plain v2 v6 generic both v3
  assert_result '[.files[].min_rocm.version] == ["5.2", "6.2", "6.3", "6.4", "7.0", "7.2"]'
  assert_clean --min-rocm 6.1 plain
  assert_check 1 runtime-too-old --min-rocm 6.1 v2
  assert_clean --min-rocm 6.2.0 v2
  assert_check 1 runtime-too-old --min-rocm 6.3 v3
  assert_check 1 runtime-too-old --min-rocm 6.1 both
  assert_result '.findings[0].message | contains("compressed") and contains("v6") and contains("generic")'
  assert_check 1 runtime-too-old --min-rocm 6.1 generic
  assert_clean --min-rocm 6.1 --arch gfx90a generic
  run -2 offcut-check --min-rocm six plain
}

@test "the oldest driver" {
  { ptx_of sm_80 8.0 && seq -f '.global .u32 g%g;' 100; } >k.ptx
  for codec in lz4 zstd; do
    offcut-bundle create --codec $codec -o $codec k.ptx
  done
  assert_clean --min-driver 535 lz4
  assert_check 1 runtime-too-old --min-driver 535.104.05 zstd
  assert_check 1 runtime-too-old --min-driver 12.2 zstd
  assert_clean --min-driver 550.54.14 zstd
  assert_check 1 runtime-too-old --min-driver 470 lz4
  run -2 offcut-check --min-driver 12.99 lz4
}

@test "each PTX version needs its own driver, and one beyond the table never passes" {
  local version older enough
  while read -r version older enough; do
    ptx_of sm_75 "$version" >k.ptx
    assert_check 1 runtime-too-old --min-driver "$older" k.ptx
    assert_clean --min-driver "$enough" k.ptx
  done <<'END'
6.5 418 440
9.1 580 590
9.2 590 13.2
9.3 595 610
9.4 13.3 615
END
  for version in 9.9 10.0; do
    ptx_of sm_75 $version >k.ptx
    assert_check 1 runtime-too-old --min-driver 615 k.ptx
    assert_check 1 not-examined --min-driver 616 k.ptx
    assert_check 1 not-examined --min-driver 999 k.ptx
    assert_result '.files[0].min_driver.lower_bound'
  done
}

@test "so does a cubin from a later toolkit, and PTX for a GPU that no cubin serves" {
  need nvcc
  cubin_of sm_90 cubin
  plant cubin later 'put(get(header(".note.nv.cuinfo") + 24, 8) + 28, 2, 140)'
  assert_check 1 not-examined --min-driver 999 later
  for target in sm_75 sm_90; do
    ptx_of $target 9.2 >k.ptx
    offcut-bundle create -o $target cubin k.ptx
  done
  assert_clean --min-driver 590 sm_90
  assert_check 1 runtime-too-old --min-driver 590 sm_75
}

@test "SPIR-V in a compressed bundle needs ROCm 7" {
  find_compilers
  code_object gfx90a code
  printf '\3\2\43\7....' >module
  bundle_as plain hipv4-amdgcn-amd-amdhsa--gfx90a=code hip-spirv64-amd-amdhsa--amdgcnspirv=module
  ccob 2 zstd plain >compressed
  local options=(--ignore "not-examined,needs-jit" --min-rocm)
  assert_clean "${options[@]}" 6.4 plain
  assert_check 1 runtime-too-old "${options[@]}" 6.4 compressed
  assert_check 1 runtime-too-old "${options[@]}" 6.4 --arch gfx1100 compressed
  assert_clean "${options[@]}" 6.4 --arch gfx90a compressed
  assert_clean "${options[@]}" 7.0 compressed
  run -0 offcut-bundle repack -o out plain
  [[ $output == *"needs ROCm 7.0 or later, for SPIR-V in a compressed bundle"* ]]
}

@test "repack names the runtime that the check does" {
  find_compilers
  need nvcc
  bundle_for amd gfx90a
  cubin_of sm_80 cubin
  { ptx_of sm_80 7.8 && seq -f '.global .u32 g%g;' 100; } >old.ptx
  ptx_of sm_80 9.3 >new.ptx
  ptx_of sm_80 11.0 >later.ptx
  for name in old new later; do
    offcut-bundle create --compress off -o $name $name.ptx
  done
  offcut-bundle create -o both cubin new.ptx
  local file needs option gpus
  while IFS='|' read -r file needs option gpus; do
    run -0 offcut-bundle repack -o out "$option" ${gpus:+"$gpus"} "$file"
    [[ $output == *"out: needs $needs"* ]]
    run -0 offcut-check ${gpus:+"$gpus"} out
    [[ $output == *"; needs $needs"* ]]
  done <<'END'
amd|ROCm|--compress=off
cubin|driver 580|--compress=fast
old|driver 520|--codec=lz4
old|driver 550|--codec=zstd
new|driver 610|--codec=zstd
later|a driver newer than 615|--compress=off
both|driver 580|--compress=fast
both|driver 610|--compress=fast|--arch=sm_87
END
}

@test "PTX needs a new driver only where it is what runs" {
  need_nvcc12
  ptx_of sm_80 8.4 >k.ptx
  "$NVCC" -cubin -arch=sm_80 k.ptx
  offcut-bundle create -o fatbin k.cubin k.ptx
  assert_clean --min-driver 525 --arch sm_86 fatbin
  assert_check 1 "needs-jit runtime-too-old" --min-driver 525 --arch sm_90 fatbin
  cubin_of sm_80 new
  assert_check 1 runtime-too-old --min-driver 575 new
}

@test "a folder: each file with device code once, and files for one architecture each as a set" {
  find_compilers
  mkdir -p "my tree"/{lib,share/kernels} empty
  bundle_for "my tree/lib/libk.so.1.0" gfx90a:xnack- gfx1030
  ln -s libk.so.1.0 "my tree/lib/libk.so"
  ln "my tree/lib/libk.so.1.0" "my tree/lib/libk.so.2"
  ln -s .. "my tree/lib/loop"
  ln -s nowhere "my tree/lib/dangling"
  mkfifo "my tree/pipe"
  touch "my tree/empty"
  cp k.hip "$BUILD/tools/comgr-oracle" "my tree"
  cp code-gfx90a:xnack- "my tree/share/kernels/k-gfx90a-xnack-.co"
  cp code-gfx1030 "my tree/share/kernels/k-gfx1030.co"
  assert_clean --arch gfx90a:xnack-,gfx1030 "my tree"
  assert_result '[.files[].path[8:]] == ["lib/libk.so.1.0", "share/kernels/k-gfx1030.co", "share/kernels/k-gfx90a-xnack-.co"]'
  cp code-gfx1030 "my tree/share/kernels/other-gfx1030.co"
  assert_check 1 missing-architecture --arch gfx90a:xnack-,gfx1030 "my tree"
  assert_result '[.findings[].file] == ["my tree/share/kernels/other-gfx1030.co"]'
  head -c 3000 "$BUILD/tools/comgr-oracle" >"my tree/cut"
  assert_check 2 unreadable "my tree"
  assert_check 0 no-device-code empty
  assert_check 1 missing-architecture --arch gfx90a empty
}

@test "links lead out of a folder, but not above it, nor out of a staged tree" {
  mkdir -p tree/lib outside/folder "tree$PWD/outside"
  for file in tree/lib/own "tree$PWD/outside/staged" outside/{staged,absolute,folder/relative} beside; do
    ptx_of sm_80 >"$file"
  done
  ln -s "$PWD/outside/absolute" "$PWD/outside/staged" ../../outside/folder tree/lib
  ln -s . tree/again
  ln -s .. tree/up
  ln -s / tree/root
  assert_clean tree
  assert_result "[.files[].path[5:]] | sort ==
    ([\"lib/own\", \"lib/absolute\", \"lib/folder/relative\", \"${PWD:1}/outside/staged\"] | sort)"
  printf 'MZ.nv_fatb' >tree/kernels.dll
  assert_check 1 not-examined tree
}

@test "bitcode is not examined, but its targets count" {
  find_compilers
  need_llvm 19
  echo '__global__ void k() {}' >k.hip
  for driver in --no-offload-new-driver --offload-new-driver; do
    bare_hip -fgpu-rdc $driver --offload-arch=gfx90a --offload-arch=gfx1030 -c k.hip
    assert_check 1 not-examined --arch gfx90a,gfx1030 k.o
    assert_result '.verdict == "incomplete" and .counts.errors == 0'
    assert_check 1 "missing-architecture not-examined" --arch gfx908 k.o
  done
  assert_clean --ignore not-examined k.o
  assert_result '.verdict == "incomplete" and .counts.ignored == 2'
  mkdir tree
  bare_hip -flto --offload-arch=gfx90a -c k.hip -o tree/host-lto.o
  assert_check 1 not-examined tree
}

@test "a bundle with no GPU code, and a wrapper with no bundle, never pass" {
  find_compilers
  bundle_for b gfx90a
  bundle_as hollow host-x86_64-unknown-linux-gnu-=/dev/null
  head -c 4096 /dev/zero >zeros
  for name in b hollow zeros; do
    kernels "k_$name" >k.hip
    host_object k.hip $name $name.o -fPIC -cuid=$name
  done
  for name in hollow zeros; do
    "$LLVM/clang++" -shared b.o $name.o -o $name.so
    ar rc $name.a b.o $name.o
  done
  for suffix in so a; do
    assert_check 1 missing-architecture --arch gfx90a hollow.$suffix
    assert_check 1 not-examined --arch gfx90a zeros.$suffix
  done
  assert_check 0 no-device-code hollow
}

@test "wrappers are found when a sanitizer pads them" {
  find_compilers
  for name in a b; do
    kernels $name >$name.hip
    hip -fPIC -Xarch_host -fsanitize=address --offload-arch=gfx90a -c $name.hip
  done
  "$LLVM/clang++" -shared a.o b.o -o lib.so
  assert_clean --arch gfx90a lib.so
}

@test "the files of one embedding answer together, and each embedding for itself" {
  find_compilers
  bundle_for first gfx90a
  bundle_for second gfx1030
  embed() {
    printf '.section .offcut_fatbin.%s,"a"\n' "$1"
    printf '.balign 4096\n.incbin "%s"\n' "${@:2}"
  }
  embed whole first second >whole.s
  embed part first >part.s
  for linker in bfd lld; do
    "$LLVM/clang++" -B "$LLVM" -fuse-ld=$linker -s -shared -nostdlib whole.s part.s -o lib.so
    assert_clean --arch gfx90a lib.so
    assert_check 1 missing-architecture --arch gfx90a,gfx1030 lib.so
    assert_result '[.findings[] | .bundle, .architecture] == [3, "gfx1030"]'
  done
  run -0 offcut-bundle repack --in-place lib.so
  [[ -z $output ]]
  truncate -s 100 first
  "$LLVM/clang++" -c part.s
  assert_check 1 damaged part.o
}

@test "containers outside the known sections, with no wrapper, or of a newer version never pass" {
  find_compilers
  bundle_for b gfx90a
  printf '.section .ldata,"a"\n.incbin "b"\n' >stray.s
  printf '.section .hip_fatbin,"a"\n.incbin "b"\n' >unwrapped.s
  printf '.section .hipFatBinSegment,"aw"\n.quad 0x14b504948, 0, 0\n' >elsewhere.s
  for name in stray unwrapped elsewhere; do
    "$LLVM/clang++" -shared -nostdlib $name.s -o $name.so
    assert_check 1 not-examined --arch gfx90a $name.so
    assert_result '.verdict == "incomplete"'
  done
  run -1 offcut-check stray.so
  [[ $output == *"1 container of "*" in .ldata"* && $output != *passed* ]]
  ccob 3 zstd b >v3
  plant v3 v9 'put(4, 2, 9)'
  assert_check 1 not-examined v9
  plant code-gfx90a v7 'put(8, 1, 5)'
  assert_check 1 not-examined v7
  run -1 offcut-check --max-size 1K v3
}
