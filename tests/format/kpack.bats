#!/usr/bin/env bats
# Libraries whose device code rocm-kpack has moved into an archive: list, extract, repack and the checker.
# needs: jq llvm python3
load ../helpers/common
load ../helpers/bundle
load ../helpers/format
load ../helpers/check

MARKER='.byte 0x82, 0xab; .ascii "kernel_name"; .byte 0xa1; .ascii "k"
  .byte 0xb2; .ascii "kpack_search_paths"; .byte 0x91, 0xae; .ascii "../gpu/a.kpack"'

# library OUT MAGIC MARKER CONTENTS: with two wrappers. They point to the marker if the magic is HIPK.
library() {
  local target=code
  [[ $2 != HIPK ]] || target=marker
  cc -shared -nostdlib -x assembler - -o "$1" <<END
.section .rocm_kpack_ref, "a"; marker: $3
.section .hip_fatbin, "a", $4
.section .hipFatBinSegment, "aw"; .balign 8
.ascii "$2"; .long 1; .quad $target, 0
.ascii "$2"; .long 1; .quad $target, 1
.section .note.GNU-stack, "", @progbits
END
}

# rocm-kpack removes only whole pages, so a small library still has the bytes, which nothing loads.
setup() {
  check_setup
  find_compilers
  echo '__attribute__((device)) int v; __attribute__((global)) void k() { v++; }' >k.hip
  bare_code gfx90a k.hip k.co
  offcut-bundle create k.co -o k.hipfb
  local whole='@progbits; .balign 4096; code: .incbin "k.hipfb"'
  library before.so FPIH '' "$whole"
  library small.so HIPK "$MARKER" "$whole"
  library large.so HIPK "$MARKER" '@nobits; .zero 20000'
}

@test "list and extract say where the code went" {
  run -0 offcut-bundle list large.so
  [[ ${lines[1]} == "  not examined (.hip_fatbin): 2 containers of 20000 bytes that rocm-kpack moved to ../gpu/a.kpack" ]]
  local file
  for file in small.so large.so; do
    assert_listing $file '.containers == [] and (.not_examined | map([.reason, .container_count])) == [["kpack", 2]]'
    run -1 offcut-bundle extract $file -o out
    [[ $output == *"rocm-kpack moved to ../gpu/a.kpack"* && ! -e out ]]
  done
  library cut.so HIPK "${MARKER%;*}" '@nobits'
  run -0 offcut-bundle list cut.so
  [[ $output == *"that rocm-kpack moved to an archive" ]]
}

@test "repack refuses such a file, and passes over it in a folder" {
  mkdir tree
  cp small.so large.so before.so tree
  offcut-bundle repack --in-place tree --compress max 2>warnings
  run -1 cmp before.so tree/before.so
  local file
  for file in small.so large.so; do
    cmp $file tree/$file
    grep -q "$file: .*rocm-kpack" warnings
    run -1 offcut-bundle repack $file --arch gfx90a -o new.so
    [[ $output == *"$file: rocm-kpack has moved its device code"* && ! -e new.so ]]
  done
}

@test "the checker claims neither coverage nor a gap" {
  printf '.version 8.0\n.target sm_80\n.address_size 64\n.visible .entry k() { ret; }\n' >k.ptx
  local file
  for file in small.so large.so; do
    assert_check 1 not-examined $file --arch gfx90a,gfx1100
    assert_result '.findings | length == 1 and (.[0].message | contains("rocm-kpack"))'
    assert_check 1 "needs-jit not-examined" $file k.ptx --arch gfx90a,sm_80
    assert_check 1 not-examined $file --against before.so
    assert_check 1 not-examined before.so --against $file
    assert_result 'all(.findings[]; .id == "not-examined")'
  done
  printf 'KPAK\1\0\0\0' >a.kpack
  assert_check 1 not-examined a.kpack
}
