#!/usr/bin/env bats
# NVIDIA fat binaries, judged by fatbinary, cuobjdump and nvlink.
# needs: cuobjdump jq nvcc12 zstd
load ../helpers/common
load ../helpers/bundle

# toolkit FOLDER NVCC ARCH...: fills the folder with k.ptx, ARCH.cubin and the relocatable ARCH.rdc.
toolkit() {
  local arch bin
  bin=$(cuda_bin "$2")
  mkdir "$1"
  ln -s "$bin" "$1/bin"
  "$2" -ptx -arch=compute_80 k.cu -o "$1/k.ptx"
  for arch in "${@:3}"; do
    "$bin/ptxas" -arch="sm_$arch" "$1/k.ptx" -o "$1/$arch.cubin"
    "$bin/ptxas" -arch="sm_$arch" -c "$1/k.ptx" -o "$1/$arch.rdc"
  done
}

setup_file() {
  cd "$BATS_FILE_TMPDIR" || return
  cat >k.cu <<'END'
extern "C" __global__ void one(float *p, int n) { while (n--) p[n] *= p[n / 3]; }
template <class T> __global__ void two(T *p) { p[threadIdx.x] += 1; }
template __global__ void two<int>(int *);
END
  if nvcc --version 2>/dev/null | grep -q 'release 13'; then
    toolkit 13 nvcc 80 90 90a 100 100f
  fi
  [[ -z ${OFFCUT_TEST_NVCC12:-} ]] || toolkit 12 "$OFFCUT_TEST_NVCC12" 80 90 90a
}

setup() {
  common_setup
  need jq cuobjdump
  PATH=$BUILD/tools:$PATH
}

use_toolkit() {
  [[ -d $BATS_FILE_TMPDIR/$1 ]] || skip "nvcc $1 is not installed"
  cp -a "$BATS_FILE_TMPDIR/$1"/* "$BATS_FILE_TMPDIR/k.cu" .
  CUBINS=(*.cubin)
  ARCHS=("${CUBINS[@]%.cubin}")
}

# vendor_fatbin OUT [FLAG...]: all cubins, then the PTX.
vendor_fatbin() {
  local arch images=()
  for arch in "${ARCHS[@]}"; do
    images+=("--image3=kind=elf,sm=$arch,file=$arch.cubin")
  done
  bin/fatbinary -64 --create="$1" "${@:2}" "${images[@]}" --image3=kind=ptx,sm=80,file=k.ptx
}

dump() {
  cuobjdump -elf -ptx "$1" | grep -vxE 'compressed|(//)? *'
}

# tools_read_all CODEC...
tools_read_all() {
  local arch codec mode
  vendor_fatbin theirs
  dump theirs >expected
  grep -q '\.entry one' expected
  for codec; do
    for mode in off fast max; do
      offcut-bundle create -o ours --compress $mode --codec "$codec" "${CUBINS[@]}" k.ptx
      dump ours | diff -b expected -
      for arch in "${ARCHS[@]}"; do
        offcut-bundle create -o one.fatbin --compress $mode --codec "$codec" "$arch.rdc" k.ptx
        cp "$arch.rdc" bare.cubin
        bin/nvlink -arch="sm_$arch" bare.cubin -o linked && mv linked direct
        bin/nvlink -arch="sm_$arch" one.fatbin -o linked
        cmp direct linked
      done
    done
  done
}

@test "cuobjdump and nvlink read every mode and codec, from CUDA 13" {
  use_toolkit 13
  tools_read_all lz4 zstd
}

@test "cuobjdump and nvlink read every mode, from CUDA 12" {
  use_toolkit 12
  tools_read_all auto
}

@test "an uncompressed fat binary equals fatbinary's" {
  use_toolkit 13
  offcut-bundle create -o ours --compress off "${CUBINS[@]}" k.ptx
  vendor_fatbin theirs --compress-mode=none
  cmp ours theirs
}

@test "the codec follows the oldest toolkit, and fast is no larger than the vendor's default" {
  local release codec=(zstd lz4)
  for release in 13 12; do
    mkdir $release && cd $release
    use_toolkit $release
    vendor_fatbin theirs
    offcut-bundle create -o ours "${CUBINS[@]}" k.ptx
    assert_listing ours "all(.containers[0].entries[]; .compression == \"${codec[13 - release]}\")"
    [ "$(wc -c <ours)" -lt "$(wc -c <theirs)" ]
    bin/fatbinary -64 --create=theirs --image3=kind=ptx,sm=80,file=k.ptx
    offcut-bundle create -o ours k.ptx
    [ "$(wc -c <ours)" -le "$(wc -c <theirs)" ]
    cd ..
  done
  offcut-bundle create -o mixed 13/90.cubin 12/80.cubin
  assert_listing mixed 'all(.containers[0].entries[]; .compression == "lz4")'
}

@test "recompressing keeps names, options, debug flags and LTO IR" {
  use_toolkit 13
  bin/nvcc -fatbin -G -arch=sm_100 k.cu -o debug
  bin/nvcc -fatbin -rdc=true -gencode 'arch=compute_90,code=[sm_90,lto_90]' k.cu -o lto
  local file
  for file in debug lto; do
    nv-recompress max lz4 $file 1
    nv-recompress 9 zstd 1 2
    nv-recompress off zstd 2 3
    nv-recompress off lz4 $file plain
    cmp plain 3
    assert_same_text <(dump $file) <(dump 1)
    assert_same_text <(dump $file) <(dump 2)
  done
  assert_listing 1 '[.containers[0].entries[] | [.target, .kind, .compression]] | sort ==
    [["lto_90", "lto-ir", null], ["sm_90", "cubin", "lz4"]]'
  bin/nvcc -fatbin -rdc=true -gencode arch=compute_90,code=lto_90 k.cu -o only
  nv-recompress off lz4 only same
  cmp only same
}

@test "list reads containers, cubins, PTX and the objects that hold them" {
  local release arch file
  for release in 13 12; do
    mkdir $release && cd $release
    use_toolkit $release
    vendor_fatbin theirs --compress-all
    assert_listing theirs '.kind == "nvidia-fatbin" and
      all(.containers[0].entries[]; .kernel_count == 2 and .stored_size < .size)'
    diff <(jq -r '.files[0].containers[0].entries[].target' listing.json) <(printf 'sm_%s\n' "${ARCHS[@]}" && echo compute_80)
    for arch in "${ARCHS[@]}"; do
      assert_listing "$arch.cubin" ".kind == \"cubin\" and (.containers[0].entries | map([.target, .size, .kernel_count]))
        == [[\"sm_$arch\", $(wc -c <"$arch.cubin"), 2]]"
    done
    assert_listing k.ptx '.kind == "ptx" and .containers[0].entries[0].target == "compute_80"'
    cd ..
  done
  nvcc -c -arch=sm_90 13/k.cu -o whole.o
  nvcc -dc -arch=sm_90 13/k.cu -o rdc.o
  for file in whole.o:.nv_fatbin rdc.o:__nv_relfatbin; do
    assert_listing "${file%:*}" "[.containers[] | .section, .entries[].target] == [\"${file#*:}\", \"sm_90\", \"compute_90\"]"
  done
}

@test "create merges fat binaries, and keeps a repeated module once" {
  use_toolkit 13
  vendor_fatbin theirs
  offcut-bundle create -o expected "${CUBINS[@]}" k.ptx
  offcut-bundle create -o ours theirs 90.cubin k.ptx
  cmp expected ours
}

@test "extract gives what cuobjdump gives, and a host object that links" {
  use_toolkit 13
  nvcc -c -Xcompiler -fPIC -Xfatbin -compress-all -gencode arch=compute_80,code=sm_80 \
    -gencode 'arch=compute_90,code=[sm_90,compute_90]' k.cu -o k.o
  mkdir theirs
  (cd theirs && cuobjdump -xelf all ../k.o && cuobjdump -xptx all ../k.o)
  offcut-bundle extract --host -o ours k.o
  cmp theirs/*.sm_80.cubin ours/k.sm_80.cubin
  cmp theirs/*.sm_90.cubin ours/k.sm_90.cubin
  diff -B theirs/*.ptx ours/k.compute_90.ptx
  nvcc -shared ours/k.host.o -o host.so
  assert_listing host.so '.targets | all(.kernel_count == 0)'
  [ "$(offcut-bundle extract -o some --arch '8.6 90-virtual' k.o | sort | xargs)" = 'some/k.compute_90.ptx some/k.sm_80.cubin' ]

  offcut-bundle list --json --kernels k.o | jq -r '.files[0].kernels[] |
    "\(.demangled) \(.targets[] | select(.target == "sm_90").size)"' >actual
  readelf -sW ours/k.sm_90.cubin | awk '$4 == "FUNC" { print $NF, $3 }' | c++filt | sort | diff - <(sort actual)
}

@test "a container with no wrapper is read, and reported" {
  use_toolkit 13
  nvcc -c -Xcompiler -fPIC -arch=sm_90 k.cu -o k.o
  offcut-bundle create -o loose 80.cubin
  printf '.section .nv_fatbin,"a"\n.balign 8\n.incbin "loose"\n' | as --noexecstack -o loose.o
  cc -shared k.o loose.o -o lib.so
  assert_listing lib.so '[.containers[].has_wrapper] == [true, false] and
    (.not_examined | map([.section, .reason, .container_count])) == [[".nv_fatbin", "no-wrapper", 1]]'
}

@test "a relocatable cubin may declare more memory than its file has bytes" {
  use_toolkit 13
  echo '__device__ int t[99999]; __global__ void k(int *p) { __shared__ int s[9999]; s[*p] = t[*p]; *p = s[p[1]]; }' >big.cu
  nvcc -cubin -rdc=true -arch=sm_90 big.cu -o big
  offcut-bundle create -o ours big
  assert_listing ours ".containers[0].entries | map([.size, .kernel_count]) == [[$(wc -c <big), 1]]"
}

@test "wrong inputs and damaged containers get a clear error" {
  use_toolkit 13
  offcut-bundle create -o whole 90.cubin k.ptx
  head -c 2000 k.ptx >short.ptx
  head -c 2000 90.cubin >short.cubin
  assert_error 'short.ptx: the PTX is truncated' create -o out short.ptx
  assert_error 'short.cubin: the ELF file is truncated' create -o out short.cubin
  assert_error '90.cubin and 90.rdc are both for sm_90' create -o out 90.cubin 90a.cubin 90.rdc
  assert_error 'k.cu: neither a cubin nor PTX' create -o out 90.cubin k.cu
  assert_error 'whole and 90.rdc are both for sm_90' create -o out whole 90.rdc
  assert_error "not 'gzip'" create -o out --codec gzip k.ptx
  [ ! -e out ]
  local size
  for size in 8 40 500 -1; do
    head -c $size whole >short
    assert_error 'short: the NVIDIA fat binary is truncated' list short
  done
  assert_error 'over the limit of 1000' list --max-size 1000 whole
  # damage OFFSET BYTES VALUE MESSAGE
  damage() {
    cp whole bad
    little_endian "$2" "$3" | dd of=bad bs=1 seek="$1" conv=notrunc status=none
    assert_error "$4" list bad
  }
  damage 4 2 7 'version 7 is unknown'
  damage 20 4 0 'impossible size'
  damage 24 8 -8 'reaches past its end'
  damage 32 4 1000000 'exceeds its payload'
  damage 72 8 4000000000 'too short for the size it declares'
  damage 80 4 0 'sm_90: the NVIDIA fat binary is truncated or damaged'
}
