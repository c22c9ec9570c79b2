#!/usr/bin/env bats
# offcut-bundle repack: AArch64 host files, judged by their dynamic loader under qemu-user, with pages of 64 KiB.
# needs: aarch64 dwz elfutils llvm mold patchelf perl
# shellcheck disable=SC2030,SC2031,SC2154  # each test has its own variables; bats sets stderr
load ../helpers/common
load ../helpers/format
load ../helpers/repack
load hosts

PAGE=65536

# The helpers call the compilers and binutils by their plain names.
setup_file() {
  need aarch64-linux-gnu-g++ qemu-aarch64 perl mold
  find_compilers
  need_llvm 19
  local tool name
  mkdir "$BATS_FILE_TMPDIR"/{bin,inputs}
  cd "$BATS_FILE_TMPDIR/bin" || return
  for tool in as ld ar nm objcopy strip; do
    ln -s "$(command -v "aarch64-linux-gnu-$tool")" "$tool"
  done
  ln -s "$(command -v mold)" ld.mold
  printf '#!/bin/sh\nexec aarch64-linux-gnu-gcc "$@"\n' >cc
  printf '#!/bin/sh\nexec aarch64-linux-gnu-g++ -B "%s" "$@"\n' "$PWD" >c++
  chmod +x cc c++
  export PATH=$PWD:$PATH LLVM MAJOR
  cd ../inputs || return
  make_inputs
  for name in "${KERNELS[@]}"; do
    repack -o "$name.ccob" "$name.hipfb"
    (($(size "$name.hipfb") - $(size "$name.ccob") > PAGE))
    host_object "$name.hip" "$name.ccob" "$name-packed.o" -fPIC -cuid="$name"
  done
}

setup() {
  repack_setup
}

# The table makes each bundle longer than a page.
hip() {
  "$LLVM/clang++" --target=aarch64-linux-gnu -x hip -nogpuinc -nogpulib -B "$LLVM" -include "$FIXTURES/table.hip" "$@"
}

start() {
  local emulator=(qemu-aarch64 -L /usr/aarch64-linux-gnu -p "$PAGE")
  rm -rf seen && mkdir seen
  if [[ $1 == *.so ]]; then "${emulator[@]}" ./load "./$1"; else "${emulator[@]}" "./$1"; fi
}

registering_code() {
  printf 'adrp x0, %s\nadd x0, x0, :lo12:%s\nb __hipRegisterFatBinary\n' "$1" "$1"
}

@test "GNU ld's files shrink, grow, and survive strip, patchelf and dwz" {
  check_linker bfd library
  ! thorough || check_linker bfd pie fixed
}

@test "lld's files shrink, grow, and survive strip, patchelf and dwz" {
  check_linker lld relr
  ! thorough || check_linker lld library pie fixed
}

@test "other ways of linking give the same result" {
  local flags ways=('bfd pie' 'gold library' 'mold library' 'lld fixed')
  ! thorough || ways+=('bfd library -Wl,-z,separate-code' 'bfd library -Wl,--no-apply-dynamic-relocs'
    'bfd fixed -Wl,--emit-relocs' 'lld library -Wl,--no-rosegment' 'mold pie')
  for flags in "${ways[@]}"; do
    read -ra flags <<<"$flags"
    echo "${flags[*]}"
    local out=program
    [[ ${flags[1]} != library ]] || out=library.so
    link_with "${flags[@]:0:2}" "built-$out" "${OBJECTS[@]}" "${flags[@]:2}"
    run -0 --separate-stderr repack -o "$out" "built-$out"
    [[ -z $stderr ]]
    (($(size "built-$out") - $(size "$out") >= 2 * PAGE))
    assert_host_kept "built-$out" "$out"
    assert_starts "$out" "${PACKED[@]}"
  done
}

@test "a file keeps the page size that it was linked for, and smaller pages load it too" {
  repack -o small.so lib.so
  PAGE=4096 assert_starts small.so "${PACKED[@]}"
  for PAGE in 4096 16384; do
    link_with lld library built.so "${OBJECTS[@]}" -Wl,-z,max-page-size=$PAGE
    repack -o small.so built.so
    (($(size built.so) - $(size small.so) >= 3 * $(size first.hipfb) - 3 * 4096 - PAGE))
    assert_starts small.so "${PACKED[@]}"
    repack -o grown.so --compress off small.so
    assert_starts grown.so "${PLAIN[@]}"
  done
  PAGE=65536 run ! start small.so
  [[ $output == *"not page-aligned"* ]]
}

@test "a file that loads with large pages still does if its headers claim small ones" {
  local i file
  link_with bfd library packed.so "${KERNELS[@]/%/-packed.o}"
  for file in lib.so packed.so; do
    for i in 0 1; do poke "$file" $((64 + 56 * i + 48)) 'Q<' 4096; done
    assert_lacks 0x10000$'\n' readelf -lW "$file"
  done
  repack -o small.so lib.so
  assert_starts small.so "${PACKED[@]}"
  repack -o grown.so --compress off packed.so
  assert_starts grown.so "${PLAIN[@]}"
}

@test "a file that would gain less than a page says so" {
  kernels one >k.hip
  "$LLVM/clang++" -x hip -nogpuinc -nogpulib -B "$LLVM" --cuda-device-only --offload-arch=gfx90a -c -o k.hipfb k.hip
  repack -o k.ccob k.hipfb
  wrapped one k.hipfb | assemble k.o
  link_with bfd library built.so k.o
  warns 'unused bytes stay in the file, to keep its segments aligned' -o small.so built.so
  assert_starts small.so k.ccob
}

@test "objects and archives are repacked and listed, and both linkers take them" {
  ld -r second.o third.o -o joined.o
  ar rc all.a first.o joined.o
  repack -o small.a all.a
  (($(size small.a) < $(size first.hipfb)))
  local linker file
  for linker in bfd lld; do
    link_with "$linker" library "$linker.so" -Wl,-u,first,-u,second small.a
    assert_starts "$linker.so" "${PACKED[@]}"
  done
  repack -o thin.so --arch gfx1030 --strip-debug --compress off lld.so
  start thin.so
  [[ $(targets_in seen/2) == gfx1030 ]]
  for file in small.a bfd.so lld.so; do
    [[ $(count_lines 'hipv4.*gfx1030' offcut-bundle list "$file") -ge 1 ]]
  done
}

@test "a symbolic relocation follows its bundle" {
  { wrapped one first.hipfb && wrapped __hip_fatbin second.hipfb && echo '.globl __hip_fatbin'; } | assemble named.o
  link_with bfd library named.so named.o
  readelf -rW named.so | grep -q 'R_AARCH64_ABS64 .* __hip_fatbin + 0'
  repack -o small.so named.so
  assert_starts small.so first.ccob second.ccob
}

@test "a container that code or data refers to keeps its address and bytes" {
  check_references <<'END'
bfd library .text; adrp x9, two+5000; ldr w1, [x9, :lo12:two+5000]
lld library .text; adrp x0, two; add x0, x0, :lo12:two
bfd pie .text; adrp x0, two; str x0, [sp]; ret
bfd pie .text; adr x0, two+8
bfd pie .text; ldr x0, two+24
bfd library .globl two; .hidden two; .text; adrp x0, :got:two; ldr x0, [x0, :got_lo12:two]
lld relr .data; .balign 8; .quad one_more, two; one_more:
bfd fixed .text; movz x3, :abs_g0_nc:two; movk x3, :abs_g1_nc:two; movk x3, :abs_g2_nc:two; movk x3, :abs_g3:two
lld fixed .text; ldr x0, =two
END
}

@test "code that shares a page with a container holds it only if it may refer to it" {
  local verdict code
  while read -r verdict code; do
    echo "$verdict $code"
    { echo '.section .rodata; .balign 4096; near: .quad 0, 0' && wrapped one first.hipfb | sed 's/balign 4096/balign 16/' &&
      wrapped two second.hipfb | sed 's/balign 4096/balign 16/' && echo ".text; $code; ret"; } | assemble some.o
    ld -shared -z noseparate-code -o built.so some.o
    (((0x$(address_of built.so near) ^ 0x$(address_of built.so one)) < 4096))
    run -0 --separate-stderr repack -o small.so built.so
    start small.so
    cmp seen/0 "first.$([[ $verdict == held ]] && echo hipfb || echo ccob)"
  done <<'END'
free adrp x0, near; add x0, x0, :lo12:near
free adrp x0, near; ldr x0, [x0, :lo12:near]; ldr x1, [x0, 64]
free adrp x19, near; bl 1f; cbz x0, 2f; mov x19, x1; ldr x0, [x19, 64]; 1: ret; 2: mov x2, x19; ldr q0, [x2, :lo12:near]
free b 2f; 1: ldr x1, [x8, :lo12:near]; ret; 2: adrp x8, near; ldp x0, x1, [x2]; ccmp x0, 1, 8, eq; fmov d8, x0; b 1b
held adrp x0, one; add x0, x0, :lo12:one
held adrp x0, one; ldr q0, [x0, :lo12:one]
held adrp x19, one; bl 1f; tbz x0, 3, 2f; ldr x0, [x19]; 1: ret; 2: mov x2, x19; ldrh w0, [x2, :lo12:one]
held adrp x0, one; stp x0, x1, [sp]; ldp x1, x0, [sp, 16]; ldr x0, [x0]
held adrp x0, one; mov x19, x0; fmov x0, d0; ldr x0, [x0]; br x1
held adr x0, near; add x0, x0, :lo12:one
END
}

@test "a note that code refers to stays" {
  printf '%s\n' '.section .note.own,"a",@note; .balign 4; own: .long 4, 4, 1; .asciz "own"; .long 1' \
    '.text; adrp x0, own; add x0, x0, :lo12:own' | assemble note.o
  link_with bfd library built.so note.o "${OBJECTS[@]}"
  warns 'unused bytes stay in the file, for want of' -o small.so built.so
  assert_same_text <(address_of small.so own) <(address_of built.so own)
}

@test "signed pointers are refused" {
  local flags
  { wrapped one first.hipfb && echo '.data; .balign 8; .quad one@AUTH(da,0)'; } >signed.s
  "$LLVM/clang" --target=aarch64-linux-gnu -c signed.s
  for flags in none relr; do
    "$LLVM/ld.lld" -shared --pack-dyn-relocs=$flags -o signed.so signed.o
    refuses 1 'cannot tell what refers to its device code' signed.so
  done
}

@test "random layouts load after every step of a random series" {
  thorough || export OFFCUT_TEST_ROUNDS=${OFFCUT_TEST_ROUNDS:-1}
  check_random_layouts library pie fixed
}
