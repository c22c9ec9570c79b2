#!/usr/bin/env bats
# Version 2 of the offload binary, and triples that name the processor. No tool to hand writes either, so the files
# come from tests/tools/stand-ins. containers.bats has version 1.
# needs: jq llvm python3
load ../helpers/common
load ../helpers/format
load ../helpers/bundle
load ../helpers/check

setup_file() {
  cd "$BATS_FILE_TMPDIR" || return
  find_compilers
  code_object gfx90a:xnack- a.co -g
  code_object gfx1030 b.co -g
  echo -n odd >>a.co # The next image is then not aligned.
}

setup() {
  check_setup
  find_compilers
  cp "$BATS_FILE_TMPDIR"/?.co .
  A=--image=file=a.co,triple=amdgcn-amd-amdhsa,arch=gfx90a:xnack-,kind=hip,feature=-xnack
  B=--image=file=b.co,triple=amdgpu10.30-amd-amdhsa,kind=openmp
}

pack() {
  "$ROOT/tests/tools/stand-ins/offload-binary" -o "$@"
}

# object NAME IMAGE...: makes NAME.o.
object() {
  pack "$1.packed" "${@:2}"
  echo "int $1;" >"$1.c"
  "$LLVM/clang" -Xclang -fembed-offload-object="$1.packed" -c "$1.c"
}

@test "every image is listed, extracted and checked" {
  object both "$A" "$B"
  assert_listing both.o '[.containers[] | [.kind, (.entries[] | .id, .target, .kernel_count)]] == [["offload-binary",
    "hip-amdgcn-amd-amdhsa--gfx90a:xnack-", "gfx90a:xnack-", 2, "openmp-amdgpu10.30-amd-amdhsa--gfx1030", "gfx1030", 2]]'
  offcut-bundle extract -o out both.o
  cmp a.co out/both.gfx90a-xnack-.co
  cmp b.co out/both.gfx1030.co
  assert_clean --arch gfx90a:xnack-,gfx1030 both.o
  assert_result '.kernels | length == 4'
  assert_check 1 missing-architecture --arch gfx1100 both.o
}

@test "repack drops and strips images" {
  object both "$A" "$B"
  offcut-bundle repack -o thin.o --arch gfx1030 both.o
  assert_listing thin.o '[.containers[].entries[].target] == ["gfx1030"]'
  offcut-bundle extract -o out thin.o
  cmp b.co out/thin.gfx1030.co
  (($(wc -c <thin.o) < $(wc -c <both.o) - $(wc -c <a.co) + 64))
  offcut-bundle repack -o stripped --strip-debug both.packed
  offcut-bundle repack -o wanted --strip-debug b.co
  offcut-bundle extract -o out stripped
  cmp wanted out/stripped.gfx1030.co
  assert_listing stripped '[.containers[].entries[].kernel_count] == [2, 2]'
}

@test "in a joined object, one source file's images do not stand in for another's" {
  need_llvm 19
  code_object gfx1100 c.co
  object both "$A" "$B"
  object other --image=file=c.co,triple=amdgcn-amd-amdhsa,arch=gfx1100,kind=hip
  object again "$B" "$A"
  local order
  for order in "both.o other.o" "other.o both.o"; do
    # shellcheck disable=SC2086 # a list
    ld -r $order -o joined.o
    assert_check 1 missing-architecture --arch gfx1100 joined.o
    run -1 offcut-bundle repack -o out.o --arch gfx1100 joined.o
  done
  ld -r both.o again.o -o joined.o
  offcut-bundle repack -o out.o --arch gfx1030 joined.o
  assert_listing out.o '[.containers[] | [.entries[].target]] == [["gfx1030"], ["gfx1030"]]'
}

# overwrite OFFSET VALUE: makes `damaged` from `packed`.
overwrite() {
  cp packed damaged
  little_endian 8 "$2" | dd of=damaged bs=1 seek="$1" conv=notrunc status=none
}

@test "damage is named" {
  pack packed "$A" "$B"
  overwrite 24 0
  assert_error 'it has no entry' list damaged
  overwrite 24 $((1 << 61))
  assert_error 'its entry lies past its end' list damaged
  overwrite 104 $((1 << 40))
  assert_error 'its image lies past its end' list damaged
  overwrite 64 $(($(wc -c <a.co) + $(wc -c <b.co)))
  assert_error 'its entries overlap' list damaged
}

@test "a bundle whose IDs name the processor in the triple is read, and the checker says that HIP cannot load it" {
  local pair offset=4096 id size
  {
    printf __CLANG_OFFLOAD_BUNDLE__
    little_endian 8 2
    for pair in a.co=hip-amdgpu9.0a-amd-amdhsa--gfx90a:xnack- b.co=hip-amdgpu10.30-amd-amdhsa--gfx1030; do
      id=${pair#*=} size=$(wc -c <"${pair%=*}")
      little_endian 8 $offset && little_endian 8 "$size" && little_endian 8 ${#id} && printf %s "$id"
      offset=$((offset + size))
    done
  } >new
  truncate -s 4096 new
  cat a.co b.co >>new
  assert_listing new '[.targets[].target] | sort == ["gfx1030", "gfx90a:xnack-"]'
  offcut-bundle repack -o thin --arch gfx1030 new
  assert_listing thin '.containers[0].entries[-1].id == "hip-amdgpu10.30-amd-amdhsa--gfx1030"'
  offcut-bundle -unbundle -type=o -input=thin -output=found -targets=hipv4-amdgcn-amd-amdhsa--gfx1030
  cmp b.co found
  assert_check 1 bundle-id --arch gfx1030 new
  assert_result '.kernels | length == 4'
}
