#!/usr/bin/env bats
# offcut-bundle, judged by clang-offload-bundler and comgr.
# needs: comgr jq llvm older-llvm perl zstd
# shellcheck disable=SC2154  # bats sets stderr
load ../helpers/common
load ../helpers/format
load ../helpers/bundle

HOST='host-x86_64-unknown-linux-gnu-'
DEVICE=hipv4-amdgcn-amd-amdhsa-

setup() {
  common_setup
  need jq
  find_compilers
  PATH=$BUILD/tools:$PATH
  code_object gfx90a:xnack- a.co
  code_object gfx1030 b.co
}

# vendor_bundle OUT [FLAG...]: bundles a.co and b.co as the HIP driver does.
vendor_bundle() {
  # Later bundlers add the last dash themselves, and 19 garbles an ID that has it already.
  local host=$HOST
  ((MAJOR < 17)) || host=${HOST%-}
  "$LLVM/clang-offload-bundler" -type=o -bundle-align=4096 -output="$1" "${@:2}" \
    -targets="$host,$DEVICE-gfx90a:xnack-,$DEVICE-gfx1030" -input=/dev/null -input=a.co -input=b.co
}

# with_fatbins OUT FILE...: an object whose .hip_fatbin holds the files, each at a multiple of 4096.
with_fatbins() {
  { echo '.section .hip_fatbin,"a"' && printf '.balign 4096\n.incbin "%s"\n' "${@:2}"; } >fatbins.s
  "$LLVM/clang++" -c fatbins.s -o "$1"
}

@test "an uncompressed bundle equals clang-offload-bundler's" {
  offcut-bundle create -o ours --compress off a.co b.co
  local dir
  for dir in "${COMPILERS[@]}"; do
    use_compiler "$dir"
    vendor_bundle theirs
    cmp ours theirs
  done
}

@test "clang-offload-bundler unpacks every mode" {
  need_llvm 19
  local dir mode
  for mode in fast max 1 22; do
    offcut-bundle create -o ours --compress $mode a.co b.co
    for dir in "${COMPILERS[@]}"; do
      use_compiler "$dir"
      ((MAJOR >= 19)) || continue
      "$LLVM/clang-offload-bundler" -unbundle -type=o -input=ours \
        -targets="$DEVICE-gfx90a:xnack-,$DEVICE-gfx1030" -output=a.out -output=b.out
      cmp a.co a.out
      cmp b.co b.out
    done
  done
}

@test "comgr unpacks every mode, also when the code holds the bytes CCOB" {
  need_comgr
  cp a.co magic.co
  { head -c 200000 /dev/zero && printf CCOB && seq 100000 | gzip -n && printf CCOB && seq 50000 | gzip -n; } >>magic.co
  local code mode
  for code in a.co magic.co; do
    for mode in off fast max 1 22; do
      offcut-bundle create -o ours --compress $mode $code b.co
      [[ $mode == off || $(grep -ao CCOB ours | wc -l) -eq 1 ]]
      comgr-oracle unbundle ours "$DEVICE-gfx90a:sramecc+:xnack-" a.out
      comgr-oracle unbundle ours "$DEVICE-gfx1030" b.out
      cmp $code a.out
      cmp b.co b.out
    done
  done
}

@test "the default is version 2 with zstd and the true hash, and no larger than the vendor's" {
  need zstd
  need_llvm 19
  offcut-bundle create -o ours a.co b.co
  vendor_bundle plain
  COMPRESSED_BUNDLE_FORMAT_VERSION=2 vendor_bundle theirs -compress
  cmp -n 8 ours theirs
  cmp -i 12 -n 12 ours theirs
  tail -c +25 ours | zstd -dc | cmp - plain
  [ "$(wc -c <ours)" -le "$(wc -c <theirs)" ]
}

@test "every processor that clang knows gets clang's entry ID" {
  local targets=(gfx90a:sramecc+:xnack- gfx90a:sramecc-:xnack+) name id
  # Generic targets need code object v6, which is the default from clang 20 on.
  for name in $("$LLVM/clang++" --target=amdgcn-amd-amdhsa -nogpulib --print-supported-cpus 2>&1 | grep -o 'gfx.*'); do
    [[ $name == gfx90a || ($name == *generic && $MAJOR -lt 20) ]] || targets+=("$name")
  done
  : >empty.s
  for id in "${targets[@]}"; do
    "$LLVM/clang++" --target=amdgcn-amd-amdhsa -mcpu="$id" -nogpulib -c empty.s -o "$id.o"
    "$LLVM/ld.lld" -shared "$id.o" -o "$id.co"
  done
  offcut-bundle create -o all "${targets[@]/%/.co}"
  assert_same_text <(offcut-bundle list --json all | jq -r '.files[0].containers[0].entries[1:][].id') \
    <(printf '%s\n' "${targets[@]/#/$DEVICE-}")
}

@test "create refuses repeated and ambiguous targets, and keeps the old output" {
  code_object gfx90a any.co
  code_object gfx90a:xnack+ on.co
  echo old >out
  code_object gfx90a:xnack- other.co -O0
  assert_error 'a.co and other.co are both for gfx90a:xnack-' create -o out a.co b.co other.co
  assert_error 'a.co (gfx90a:xnack-) and any.co (gfx90a) are ambiguous' create -o out a.co any.co
  [ "$(cat out)" = old ]
  offcut-bundle create -o out a.co on.co
}

@test "create stores a repeated code object once, and takes bundles as inputs" {
  offcut-bundle create -o expected a.co b.co
  cp a.co copy.co
  offcut-bundle create -o ours a.co b.co copy.co
  cmp expected ours
  offcut-bundle create -o a.hsaco a.co
  vendor_bundle plain
  offcut-bundle create -o ours a.hsaco plain
  cmp expected ours
}

@test "version 3 on request has the vendor's header, and the vendor reads it" {
  need_llvm 21
  offcut-bundle create -o ours --bundle-version 3 a.co b.co
  COMPRESSED_BUNDLE_FORMAT_VERSION=3 vendor_bundle theirs -compress
  cmp -n 8 ours theirs
  cmp -i 16 -n 16 ours theirs
  [ "$(od -An -tu8 -j8 -N8 ours)" -eq "$(wc -c <ours)" ]
  "$LLVM/clang-offload-bundler" -unbundle -type=o -input=ours -targets="$DEVICE-gfx1030" -output=b.out
  cmp b.co b.out
  assert_error "takes 2 or 3, not '1'" create -o out --bundle-version 1 a.co
}

@test "with clang-offload-bundler's flags, the same bundle comes out" {
  need_llvm 21
  local flags targets
  echo bitcode >c.bc
  for targets in "${HOST%-},$DEVICE-gfx90a:xnack-,$DEVICE-gfx1030,hip-spirv64-amd-amdhsa--amdgcnspirv" \
    "$HOST,hip-amdgcn-amd-amdhsa-unknown-gfx90a:xnack-,$DEVICE-gfx1030,hip-amdgcn-amd-amdhsa--gfx900"; do
    for flags in '-type=o -bundle-align=4096' '--type bc' '-type=o --bundle-align=8 -compress=false'; do
      read -ra flags <<<"$flags -targets=$targets -input=/dev/null -input=a.co -input b.co --input=c.bc"
      "$LLVM/clang-offload-bundler" "${flags[@]}" -output=theirs
      offcut-bundle "${flags[@]}" -output=ours
      cmp theirs ours
    done
  done
  flags=(-type=o "-targets=$HOST,$DEVICE-gfx1030" '-inputs=/dev/null,b.co' -outputs=ours)
  offcut-bundle create "${flags[@]}" --compress --compression-level=9
  assert_listing ours '.containers[0].compression.version == 2'
  COMPRESSED_BUNDLE_FORMAT_VERSION=3 offcut-bundle "${flags[@]}" -compress
  assert_listing ours '.containers[0].compression.version == 3'
}

@test "it can stand in for the bundler in clang's own plan" {
  hip --offload-arch=gfx90a --offload-arch=gfx1030 --cuda-device-only -cuid=fixed -c k.hip -o theirs
  mkdir swap
  printf '#!/bin/sh\ntouch called\nexec offcut-bundle "$@"\n' >swap/clang-offload-bundler
  chmod +x swap/clang-offload-bundler
  "$LLVM/clang++" -x hip -nogpuinc -nogpulib -B "$PWD/swap" -B "$LLVM" --offload-arch=gfx90a --offload-arch=gfx1030 \
    --cuda-device-only -cuid=fixed -c k.hip -o ours
  [ -e called ]
  offcut-bundle extract -o 1 theirs
  offcut-bundle extract -o 2 ours
  cmp 1/theirs.gfx90a.co 2/ours.gfx90a.co
  cmp 1/theirs.gfx1030.co 2/ours.gfx1030.co
}

@test "equal inputs for two targets are stored once, and the last entry still ends last" {
  need_comgr
  code_object gfx90a any.co
  offcut-bundle -type=o -bundle-align=4096 -output=ours -input=/dev/null -input=any.co -input=b.co -input=any.co \
    -targets="$HOST,$DEVICE-gfx90a:xnack+,$DEVICE-gfx1030,$DEVICE-gfx90a:xnack-"
  [ "$(wc -c <ours)" -eq $((4096 + ($(wc -c <b.co) + 4095) / 4096 * 4096 + $(wc -c <any.co))) ]
  tail -c "$(wc -c <any.co)" ours | cmp - any.co
  local sign
  for sign in + -; do
    comgr-oracle unbundle ours "$DEVICE-gfx90a:sramecc+:xnack$sign" out
    cmp any.co out
  done
}

@test "the bundler's flags unbundle and list, and wrong ones are explained" {
  vendor_bundle plain
  assert_same_text <(offcut-bundle -list -type=o -input=plain | sort) \
    <("$LLVM/clang-offload-bundler" -list -type=o -input=plain | sort)
  offcut-bundle -unbundle -type=o -input=plain -output=a.out -output=b.out \
    -targets="$DEVICE-gfx90a:sramecc+:xnack-,hip-amdgcn-amd-amdhsa-gfx1030"
  cmp a.co a.out
  cmp b.co b.out
  local missing=(-unbundle -type=o -input=plain -output=none "-targets=$DEVICE-gfx90a:xnack+")
  assert_error "plain: no entry for $DEVICE-gfx90a:xnack+" "${missing[@]}"
  [ ! -e none ]
  offcut-bundle "${missing[@]}" -allow-missing-bundles
  cmp /dev/null none

  assert_error "b.co: built for gfx1030, but given as" -type=o "-targets=$DEVICE-gfx90a" -input=b.co -output=out
  assert_error 'are ambiguous' -type=o "-targets=$DEVICE-gfx90a,$DEVICE-gfx90a:xnack-" -inputs=a.co,a.co -output=out
  assert_error 'one -input for each' -type=o "-targets=$HOST,$DEVICE-gfx1030" -input=b.co -output=out
  assert_error "'gfx1030' is not an entry ID" -type=o -targets=gfx1030 -input=b.co -output=out
  assert_error 'needs clang-offload-bundler' -type=o "-targets=$HOST" -input="$BUILD/bin/offcut-bundle" -output=out
  assert_error 'only o and bc' -type=a
  [ ! -e out ]
}

@test "create says what is wrong with an input" {
  device_object k.hip gfx90a unlinked.o
  vendor_bundle plain
  head -c 1000 a.co >short.co
  assert_error 'unlinked.o: the code object is not linked' create -o out unlinked.o
  cat plain plain >twice
  assert_error 'twice: other data follows' create -o out twice
  assert_error 'takes them out of a host file' create -o out "$BUILD/bin/offcut-bundle"
  printf '.version 8.4\n.target sm_90\n' >k.ptx
  assert_error 'k.ptx: NVIDIA code cannot share' create -o out a.co k.ptx
  assert_error 'a.co: neither a cubin nor PTX' create -o out k.ptx a.co
  assert_error 'k.hip: not an AMD code object' create -o out k.hip
  assert_error 'short.co: the ELF file is truncated' create -o out short.co
  : >empty.co
  assert_error 'empty.co: the file is empty' create -o out a.co empty.co
  assert_error 'missing.co: cannot open' create -o out missing.co
  assert_error 'both an input and the output' create -o ./a.co a.co
  [ ! -e out ]
  run -1 offcut-bundle create -o missing/out a.co
}

@test "help, version, response files and wrong calls" {
  offcut-bundle --help | grep -q '^usage: offcut-bundle create'
  offcut-bundle list --help | grep -q '^usage:'
  offcut-bundle --version | grep -qE '^offcut-bundle [0-9]+\.'
  echo "create a.co --compress ' MAX ' -o 'with space é'" >args
  offcut-bundle @args
  assert_listing 'with space é' '.path == "with space é" and .kind == "offload-bundle"'
  assert_error 'expected a command'
  assert_error "unknown command 'lis'" lis a.co
  assert_error "unknown option '--jsno'" list --jsno a.co
  assert_error 'needs -o OUT' create a.co
  assert_error 'at least one' create -o out
  assert_error 'at least one' list
  assert_error "'auto' is not a compression mode" create -o out --compress auto a.co
}

@test "list gives the documented JSON, and tells a file's kind by its content" {
  offcut-bundle create -o k.hsaco a.co
  offcut-bundle list --json k.hsaco | jq -S . >actual
  jq -S . >expected <<EOF
{ "schema": 1, "files": [ {
  "path": "k.hsaco", "kind": "offload-bundle", "error": null, "not_examined": [], "kernels": null,
  "targets": [ { "target": "gfx90a:xnack-", "size": $(wc -c <a.co), "entry_count": 1, "kernel_count": 2 } ],
  "containers": [ {
    "kind": "offload-bundle", "member": null, "section": null, "offset": 0, "has_wrapper": null, "error": null,
    "size": $(wc -c <k.hsaco), "unpacked_size": $((4096 + $(wc -c <a.co))),
    "compression": { "method": "zstd", "version": 2, "hash_matches": true },
    "entries": [
      { "id": "$HOST", "target": null, "kind": "empty", "size": 0, "stored_size": 0, "compression": null,
        "code_object_version": null, "kernel_count": null },
      { "id": "$DEVICE-gfx90a:xnack-", "target": "gfx90a:xnack-", "kind": "code-object", "size": $(wc -c <a.co),
        "stored_size": $(wc -c <a.co), "compression": null,
        "code_object_version": $(($(od -An -tu1 -j8 -N1 a.co) + 2)), "kernel_count": 2 } ] } ] } ] }
EOF
  diff expected actual
  offcut-bundle list k.hsaco | grep -E "^ +gfx90a:xnack- +$(wc -c <a.co) +2 +$DEVICE-gfx90a:xnack-\$"
}

@test "list counts the kernels of all notes in a bare code object" {
  kernels three >more.hip
  device_object k.hip gfx908 1.o
  device_object more.hip gfx908 2.o
  "$LLVM/ld.lld" -shared 1.o 2.o -o both.co
  assert_listing both.co '.kind == "code-object" and
    (.containers[0].entries | map([.id, .target, .kernel_count])) == [[null, "gfx908", 3]]'
}

@test "list reads each compiler's host objects, and what is linked from them" {
  local dir file objects=()
  for dir in "${COMPILERS[@]}"; do
    use_compiler "$dir"
    file=${#objects[@]}
    kernels "k$file" >"$file.hip"
    local flags=(--offload-arch=gfx90a --offload-arch=gfx1030 -fPIC)
    ((MAJOR < 20)) || flags+=(--offload-compress)
    hip "${flags[@]}" -c "$file.hip" -o "$file.o"
    assert_listing "$file.o" '.kind == "host-object" and .containers[0].section == ".hip_fatbin"'
    objects+=("$file.o")
  done
  echo 'int main(void) { return 0; }' >main.c
  cc -shared -s "${objects[@]}" -o library
  cc -no-pie main.c "${objects[@]}" -Wl,--unresolved-symbols=ignore-all -o program
  "$LLVM/ld.lld" -shared "${objects[@]}" -o by-lld
  for file in library program by-lld; do
    assert_listing $file '.kind == "host-binary" and (.containers | length) == '${#objects[@]}' and
      all(.containers[]; [.entries[] | select(.kernel_count == 1).target] == ["gfx1030", "gfx90a"])'
  done
}

@test "list reads 64 bundles of mixed versions in one section" {
  need zstd
  printf 'CCOB__CLANG_OFFLOAD_BUNDLE__' >>b.co
  vendor_bundle v0
  local i files=()
  for i in 1 2 3; do
    ccob $i zstd v0 >v$i
  done
  for i in {0..63}; do
    files+=("v$((i % 4))")
  done
  with_fatbins many.o "${files[@]}"
  assert_listing many.o '[.containers[] | .compression.version // 0] == [range(64) % 4] and
    all(.containers[]; .compression.hash_matches != false and ([.entries[].kernel_count] | add) == 4)'
}

@test "list reads zlib" {
  perl -MCompress::Zlib -e 1 || skip "Perl's Compress::Zlib is not installed"
  vendor_bundle plain
  local i
  for i in 1 2 3; do
    ccob $i zlib plain >v$i
  done
  with_fatbins many.o v1 v2 v3
  assert_listing many.o '[.containers[].compression | [.method, .version, .hash_matches]] ==
    [range(1; 4) | ["zlib", ., true]]'
}

@test "list names an unknown version, and goes on with the other bundles and files" {
  offcut-bundle create -o good a.co
  { printf CCOB && little_endian 2 9 && tail -c +7 good; } >future
  with_fatbins mixed.o good future good
  assert_error 'mixed.o: at byte 8192: compressed bundle version 9 is unknown' list --json missing mixed.o b.co
  jq -e '(.files[0].error | test("cannot open")) and .files[2].error == null and
    [.files[1].containers[] | .error != null] == [false, true, false]' <<<"$output"
}

@test "list reports a wrong hash" {
  offcut-bundle create -o out a.co
  little_endian 8 0 | dd of=out bs=1 seek=16 conv=notrunc status=none
  assert_listing out '.containers[0].compression.hash_matches == false'
  offcut-bundle list out | grep 'WRONG HASH'
}

@test "list says so when it finds nothing, or does not know the file" {
  offcut-bundle list "$BUILD/bin/offcut-bundle" | grep 'no fat binary found'
  : >empty
  assert_error 'empty: the file is empty' list empty
  assert_error 'k.hip: not an offload bundle' list k.hip
}

@test "a truncated bundle gets a clear error" {
  local mode size
  for mode in off fast; do
    offcut-bundle create -o whole --compress $mode a.co b.co
    for size in 26 40 100 500 -1; do
      head -c $size whole >short
      assert_error 'bundle is truncated' list short
      [[ $stderr == 'offcut-bundle: error: short: '* ]]
    done
  done
  assert_error 'over the limit of 1000' list --max-size 1000 whole
}
