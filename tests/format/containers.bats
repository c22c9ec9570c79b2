#!/usr/bin/env bats
# offcut-bundle list and extract, on every kind of file that holds AMD code.
# needs: fuzz-targets jq llvm mold older-llvm perl python3 zstd
# shellcheck disable=SC2154  # bats sets stderr
load ../helpers/common
load ../helpers/format
load ../helpers/bundle

DEVICE=hipv4-amdgcn-amd-amdhsa-

setup_file() {
  cd "$BATS_FILE_TMPDIR" || return
  find_compilers
  code_object gfx90a:xnack- a.co
  code_object gfx1030 b.co
  offcut-bundle create -o ab --compress off a.co b.co
  offcut-bundle create -o b.z b.co
  kernels one two >one.hip
  kernels three >three.hip
  host_object one.hip ab one.o -fPIC
  hip --cuda-host-only -cuid=other -Xclang -fcuda-include-gpubinary -Xclang b.z -fPIC -c three.hip -o three.o
}

setup() {
  common_setup
  need jq
  find_compilers
  cp "$BATS_FILE_TMPDIR"/{*.co,*.o,*.hip,ab,b.z} .
}

# in_section OUT SECTION FILE...: an object with the files back to back in one section.
in_section() {
  { echo ".section \"$2\",\"a\"" && printf '.incbin "%s"\n' "${@:3}"; } >section.s
  "$LLVM/clang++" -c section.s -o "$1"
}

# bundle_of ID FILE: prints a plain bundle of one entry, whatever the ID.
bundle_of() {
  printf __CLANG_OFFLOAD_BUNDLE__
  little_endian 8 1
  little_endian 8 $((56 + ${#1}))
  little_endian 8 "$(wc -c <"$2")"
  little_endian 8 ${#1}
  printf %s "$1"
  cat "$2"
}

# assert_extracted FILE [FLAG...] -- NAME...: extracts into a new folder, out.
assert_extracted() {
  local args=()
  while [[ $1 != -- ]]; do args+=("$1") && shift; done
  rm -rf out
  offcut-bundle extract -o out "${args[@]}" >printed
  diff <(printf 'out/%s\n' "${@:2}") printed
  assert_same_text <(sort printed) <(find out -type f | sort)
}

@test "every linker, RELR, a fixed address and strip give the same listing and the same code" {
  need mold
  echo 'int main(void) { return 0; }' >main.c
  local linker flags
  for linker in bfd lld mold; do
    for flags in -shared '-shared -s -Wl,-z,pack-relative-relocs' '-no-pie main.c' '-pie main.c'; do
      read -ra flags <<<"$flags"
      "$LLVM/clang" -B "$LLVM" -fuse-ld=$linker "${flags[@]}" one.o three.o -Wl,--unresolved-symbols=ignore-all -o linked
      assert_listing linked '.kind == "host-binary" and .not_examined == [] and
        [.containers[].has_wrapper] == [true, true] and
        (.targets | map([.target, .entry_count, .kernel_count])) == [["gfx90a:xnack-", 1, 2], ["gfx1030", 2, 4]]'
      assert_extracted linked -- linked.gfx90a-xnack-.co linked.gfx1030.co linked.2.gfx1030.co
      cmp a.co out/linked.gfx90a-xnack-.co
      cmp b.co out/linked.2.gfx1030.co
    done
  done
}

@test "GNU, BSD and thin archives are read member by member" {
  mkdir sub
  cp three.o sub/one.o
  cp one.o 'a name of more than 16 bytes.o'
  echo odd. >notes
  local format file
  for format in --format=gnu --format=bsd --thin; do
    rm -f lib.a
    "$LLVM/llvm-ar" $format qc lib.a notes one.o 'a name of more than 16 bytes.o' b.z sub/one.o
    assert_listing lib.a '.kind == "archive" and
      [.containers[].member | sub("sub/"; "")] == ["one.o", "a name of more than 16 bytes.o", "b.z", "one.o"]'
    assert_extracted lib.a --arch gfx1030 -- lib.{one,a_name_of_more_than_16_bytes,b}.gfx1030.co 'lib.one.gfx1030~2.co'
    for file in out/*; do cmp b.co "$file"; done
  done
  cp one.o fifteen-bytes.o
  ar --thin rc sub/gnu.a fifteen-bytes.o three.o
  assert_listing sub/gnu.a '[.containers[].member] == ["../fifteen-bytes.o", "../three.o"]'
  rm three.o
  assert_error 'sub/gnu.a(../three.o): the thin archive' list sub/gnu.a
}

@test "a damaged archive or member is named, and what cannot be read is not passed over" {
  head -c 100 one.o >short.o
  hip --cuda-host-only -flto -c one.hip -o lto.o
  ar rcS inner.a one.o
  ar rcS lib.a short.o lto.o inner.a three.o
  assert_error 'lib.a(short.o): at byte 68: the ELF file is truncated' list --json lib.a
  jq -e '.files[0] | [.targets[].target] == ["gfx1030"] and
    (.not_examined | map([.member, .reason])) == [["lto.o", "bitcode"], ["inner.a", "nested-archive"]]' <<<"$output"
  head -c 5000 inner.a >short.a
  assert_error 'short.a: the archive is truncated' list short.a
}

@test "an -fgpu-rdc object parts into what clang-offload-bundler gives" {
  local dir id
  for dir in "${COMPILERS[@]}"; do
    use_compiler "$dir"
    hip -fgpu-rdc --offload-arch=gfx90a --offload-arch=gfx1030 -c one.hip -o rdc.o
    assert_listing rdc.o '.not_examined == [] and all(.containers[]; .kind == "offload-section") and
      [.containers[].entries[] | select(.target).kind] == ["bitcode", "bitcode"]'
    assert_extracted rdc.o --host -- rdc.host.o rdc.gfx1030.bc rdc.gfx90a.bc
    id=$(jq -r '.files[0].containers[].entries[] | select(.target == "gfx90a").id' listing.json)
    "$LLVM/clang-offload-bundler" -unbundle -type=o -input=rdc.o -targets="$id" -output=theirs.bc
    cmp theirs.bc out/rdc.gfx90a.bc
    assert_listing out/rdc.host.o '.containers == []'
    assert_same_text <(objdump -dr rdc.o | tail -n +3) <(objdump -dr out/rdc.host.o | tail -n +3)
    ld -r out/rdc.host.o -o relinked.o
  done
}

@test "offload binaries are read bare and in the new driver's objects" {
  need_llvm 19
  local dir packager
  for dir in "${COMPILERS[@]}"; do
    use_compiler "$dir"
    ((MAJOR >= 19)) || continue
    packager=$LLVM/llvm-offload-binary
    [[ -x $packager ]] || packager=$LLVM/clang-offload-packager
    cp a.co a.o
    cp b.co b.o
    "$packager" -o packed --image=file=a.o,triple=amdgcn-amd-amdhsa,arch=gfx90a:xnack-,kind=hip \
      --image=file=b.o,triple=amdgcn-amd-amdhsa,arch=gfx1030,kind=openmp
    assert_listing packed '.kind == "offload-binary" and [.containers[].entries[] | [.id, .kernel_count]] ==
      [["hip-amdgcn-amd-amdhsa--gfx90a:xnack-", 2], ["openmp-amdgcn-amd-amdhsa--gfx1030", 2]]'
    assert_extracted packed -- packed.gfx90a-xnack-.co packed.gfx1030.co
    cmp b.co out/packed.gfx1030.co

    hip -fgpu-rdc --offload-new-driver --offload-arch=gfx90a -c one.hip -o new.o
    assert_extracted new.o --host -- new.host.o new.gfx90a.bc
    "$LLVM/llvm-dis" out/new.gfx90a.bc -o - | grep -q 'amdgpu_kernel void @two'
    assert_listing out/new.host.o '.containers == []'
    ld -r out/new.host.o -o relinked.o
  done
  head -c 100 packed >short
  assert_error 'short: the offload binary is truncated' list short
  little_endian 4 3 | dd of=packed bs=1 seek=4 conv=notrunc status=none
  assert_error 'offload binary version 3 is unknown' list packed
}

@test "the host part of a whole object links, and its wrappers lead to empty bundles" {
  ld -r one.o three.o -o both.o
  assert_extracted both.o --host --arch gfx90a -- both.host.o both.gfx90a-xnack-.co
  cc -shared out/both.host.o -o host.so
  assert_listing host.so '[.containers[] | [.has_wrapper, .entries]] == [[true, []], [true, []]]'
  assert_extracted one.o --host --arch gfx1030 -- one.host.o one.gfx1030.co
  (($(wc -c <out/one.host.o) < $(wc -c <one.o) - $(wc -c <a.co)))
}

@test "extract selects by every spelling, and says what a file has instead" {
  assert_extracted ab --arch 'GFX90A-xnack-' -- ab.gfx90a-xnack-.co
  assert_extracted ab --arch 'gfx1030; gfx90a' -- ab.gfx90a-xnack-.co ab.gfx1030.co
  assert_extracted b.co -- b.gfx1030.co
  bundle_of "$DEVICE-gfx10-3-generic" one.hip >generic
  assert_extracted generic --arch gfx1031 -- generic.gfx10-3-generic.bin
  run -1 --separate-stderr offcut-bundle extract -o none --arch gfx90a:xnack+,sm_90 ab
  [[ $stderr == *'ab: no device code found for gfx90a:xnack+, sm_90; it has gfx90a:xnack-, gfx1030' ]]
  [ ! -e none ]
  run -1 offcut-bundle extract -o none "$BUILD/bin/offcut-bundle"
  run -1 offcut-bundle extract -o a.co ab
  assert_error 'the suffix a exists only' extract -o out --arch 80a ab
  assert_error 'needs -o DIR' extract ab
  assert_error 'takes one file' extract -o out ab ab
}

@test "names from a file never lead outside the folder" {
  mkdir -p deep/er
  bundle_of "$DEVICE-../../../escaped" b.co >dots
  bundle_of "$PWD/absolute" one.hip >slash
  bundle_of "$DEVICE-$(printf 'x%.0s' {1..500})" b.co >long
  { printf '!<arch>\n%-48s%-10s`\n' ../../up.o/ "$(wc -c <dots)" && cat dots; } >lib.a
  find . | sort >"$BATS_FILE_TMPDIR/before"
  local file
  for file in dots slash long lib.a; do
    offcut-bundle extract -o deep/er/out $file
  done
  [ "$(find deep/er/out -mindepth 1 -maxdepth 1 -type f -name '[a-z]*' | wc -l)" -eq 4 ]
  find . -path ./deep/er/out -prune -o -print | sort | diff "$BATS_FILE_TMPDIR/before" -
}

@test "kernels are listed demangled and largest first, with the sizes of their symbols" {
  { kernels f && echo 'template <int N> __attribute__((global)) void grow(float *p) {
      _Pragma("unroll") for (int i = 0; i < N; i++) p[i] = p[i * 3] / p[i + 7]; }
    template __attribute__((global)) void grow<1>(float *);
    template __attribute__((global)) void grow<60>(float *);'; } >sized.hip
  hip -O1 --cuda-device-only --offload-arch=gfx90a --offload-arch=gfx1030 -c sized.hip -o sized
  offcut-bundle extract -o out sized
  offcut-bundle list --json --kernels sized >listing.json
  jq -e '.files[0].kernels | .[0].demangled == "void grow<60>(float*)" and any(.demangled == "f") and
    map(.size) == (map(.size) | sort | reverse) and all(.size == ([.targets[].size] | add))' listing.json
  assert_same_text <(jq -r '.files[0].kernels[] | "\(.name) \(.targets[] | select(.target == "gfx1030").size)"' \
    listing.json | sort) \
    <("$LLVM/llvm-readelf" --dyn-syms out/sized.gfx1030.co | awk '$4 == "FUNC" { print $NF, $3 }' | sort)
  offcut-bundle list --summary --kernels sized >text
  grep -A 1 ' NAME$' text | grep -E '^ +[0-9]+ +2  void grow<60>\(float\*\)$'
  run -1 grep "$DEVICE" text
}

@test "a name that would demangle to terabytes stays mangled, and the others do not" {
  local name=_Z1f1A1BIS_S_E digit
  for digit in {1..9} {A..Z}; do
    name+=S0_IS${digit}_S${digit}_E
  done
  printf '.version 8.4\n.target sm_90\n.entry %s() {}\n.entry _Z1gv() {}\n' "$name" >k.ptx
  timeout 60 offcut-bundle list --json --kernels k.ptx | jq -e "[.files[0].kernels[].demangled] == [\"$name\", \"g()\"]"
}

@test "containers outside the known sections are reported, and read on request" {
  printf '.version 8.4\n.target sm_90\n.entry k() {}\n' >k.ptx
  offcut-bundle create -o nv k.ptx
  printf 'CCOB__CLANG_OFFLOAD_BUNDLE__\x50\xed\x55\xba\x10\xff\x10\xad\x7fELF' >magics
  in_section stray.o .ldata magics ab magics b.z nv a.co magics
  assert_listing stray.o ".containers == [] and .not_examined == [{ member: null, section: \".ldata\",
    reason: \"other-section\", container_count: 4, size: $(cat ab b.z nv a.co | wc -c) }]"
  offcut-bundle list stray.o | grep 'not examined (.ldata): 4 containers'
  run -1 --separate-stderr offcut-bundle extract -o out stray.o
  [[ $stderr == *'warning: stray.o: not examined'* ]]
  assert_extracted stray.o --all-sections -- stray.{gfx90a-xnack-,gfx1030,2.gfx1030}.co stray.3.compute_90.ptx \
    stray.4.gfx90a-xnack-.co
  cmp a.co out/stray.4.gfx90a-xnack-.co

  cc -shared one.o -o lib.so
  "$LLVM/llvm-objcopy" --strip-sections lib.so
  assert_error 'no section headers' list lib.so
  assert_extracted lib.so --all-sections -- lib.gfx90a-xnack-.co lib.gfx1030.co
}

@test "a bundle with no wrapper is read, and reported" {
  in_section loose.o .hip_fatbin b.z
  "$LLVM/ld.lld" -shared one.o loose.o -o lib.so
  assert_listing lib.so '[.containers[].has_wrapper] == [true, false] and .containers[1].entries[1].kernel_count == 2 and
    (.not_examined | map([.reason, .container_count])) == [["no-wrapper", 1]]'
}

@test "code past 4 GiB in a bundle, and a bundle past 2 GiB in a section, are read" {
  local id=$DEVICE-gfx1030 far=$((5 << 30))
  { printf __CLANG_OFFLOAD_BUNDLE__ && little_endian 8 1 && little_endian 8 $far &&
    little_endian 8 "$(wc -c <b.co)" && little_endian 8 ${#id} && printf %s $id; } >huge
  truncate -s $far huge
  (($(du -k huge | cut -f 1) < 1000)) || skip "this file system has no sparse files"
  cat b.co >>huge
  assert_extracted huge -- huge.gfx1030.co
  cmp b.co out/huge.gfx1030.co

  # The section of a small object is pointed at a sparse tail: that bundle, and another behind it.
  in_section big.o .hip_fatbin b.z
  local index header
  index=$(readelf -SW big.o | sed -nE 's/.*\[ *([0-9]+)\] \.hip_fatbin.*/\1/p')
  header=$(($(od -An -tu8 -j40 -N8 big.o) + 64 * index))
  truncate -s 8192 big.o
  head -c 4096 huge >>big.o
  truncate -s $((8192 + far)) big.o
  cat b.co ab >>big.o
  { little_endian 8 8192 && little_endian 8 $(($(wc -c <big.o) - 8192)); } |
    dd of=big.o bs=1 seek=$((header + 24)) conv=notrunc status=none
  assert_listing big.o ".containers[1].offset > $far and (.targets | map(.kernel_count)) == [2, 4]"
}

@test "a decompression bomb is refused at a limit that can be raised" {
  need zstd
  head -c 3000000 /dev/zero >zeros
  bundle_of "$DEVICE-gfx900" zeros >plain
  ccob 3 zstd plain >small
  assert_error 'over the limit of 2097152 (see --max-size)' list --max-size 2M small
  assert_error 'over the limit of 2097152' extract -o out --max-size '2 MiB' small
  assert_error 'over the limit of 2097152' create -o out --max-size 2097152 small
  assert_extracted small --max-size 3m -- small.gfx900.bin
  assert_error "not 'lots'" list --max-size lots small

  cp small bomb
  little_endian 8 $((5 << 30)) | dd of=bomb bs=1 seek=16 conv=notrunc status=none
  assert_error 'unpacks to 5368709120 bytes, over the limit of 4294967296' list bomb
  assert_error 'too short for the size it declares' list --max-size 6G bomb

  # Each is within the limit, but not all together.
  cat small small small small >many
  assert_error 'over the limit' list --json --max-size 3M many
  jq -e '[.files[0].containers[].error == null] == [true, false, false, false]' <<<"$output"
}

@test "a section of nothing but damage ends in a bounded report" {
  printf '\x50\xed\x55\xba\x09\x00\x10\x00%.0s' {1..200} >junk
  in_section junk.o .nv_fatbin junk
  assert_error 'version 9 is unknown' list --json junk.o
  jq -e '.files[0] | (.containers | length) == 64 and .not_examined[0].reason == "damaged"' <<<"$output"
}

@test "the fuzz targets accept their seeds" {
  need_llvm 19
  uses fuzz-targets
  "$ROOT/tests/fuzz/seeds" seeds
  local source target
  for source in "$ROOT"/tests/fuzz/*.c; do
    target=$(basename "$source" .c)
    [[ $target == replay ]] || "$BUILD/fuzz/$target" "seeds/$target"/*
  done
}
