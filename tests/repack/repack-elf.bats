#!/usr/bin/env bats
# offcut-bundle repack: host files, judged by the dynamic loader, linkers and binutils.
# needs: dwz elfutils gdb llvm mold patchelf perl
# shellcheck disable=SC2154  # bats sets stderr
load ../helpers/common
load ../helpers/format
load ../helpers/repack
load hosts

setup_file() {
  repack_setup_file
}

setup() {
  repack_setup
}

# link_without_id LINKER KIND OUT INPUT...: as link_with does, whose last flags ask for a build ID.
link_without_id() (
  # shellcheck disable=SC2317  # link_with calls it
  c++() { command c++ "$@" -Wl,--build-id=none; }
  link_with "$@"
)

@test "GNU ld's files shrink, grow, and survive strip, patchelf and dwz" {
  check_linker bfd library relr pie fixed
}

@test "lld's files shrink, grow, and survive strip, patchelf and dwz" {
  check_linker lld library relr pie fixed
}

@test "mold's files shrink, grow, and survive strip, patchelf and dwz" {
  need mold
  check_linker mold library relr pie fixed
}

@test "other ways of linking give the same result" {
  local flags
  for flags in 'gold library' 'gold pie' 'bfd static' 'bfd library -Wl,--hash-style=sysv' \
    'bfd library -Wl,-z,noseparate-code' 'lld library -Wl,--no-rosegment' \
    'lld pie -Wl,-z,pack-relative-relocs' 'lld pie -Wl,--apply-dynamic-relocs' 'bfd fixed -Wl,--emit-relocs' \
    'lld library -Wl,--emit-relocs' 'bfd library -Wl,-z,max-page-size=16384'; do
    read -ra flags <<<"$flags"
    echo "${flags[*]}"
    [[ ${flags[0]} != gold ]] || command -v ld.gold || continue
    local out=program
    [[ ${flags[1]} != library ]] || out=library.so
    link_with "${flags[@]:0:2}" "built-$out" "${OBJECTS[@]}" "${flags[@]:2}"
    repack -o "$out" "built-$out"
    (($(size "built-$out") - $(size "$out") >= 32768))
    assert_host_kept "built-$out" "$out"
    assert_starts "$out" "${PACKED[@]}"
    strip -o "stripped-$out" "$out"
    assert_starts "stripped-$out" "${PACKED[@]}"
    readelf -lW "$out" | awk '$1 == "LOAD" { print "(" $3 " - " $2 ") % " $NF }' >sums
    while read -r sum; do (((sum) == 0)); done <sums
  done
}

@test "programs link against a repacked library, and its debug information can be split off" {
  need eu-strip
  repack -o small.so lib.so
  local linker
  for linker in bfd lld $(command -v mold >/dev/null && echo mold); do
    c++ -B "$LLVM" "-fuse-ld=$linker" -o program main.o -Wl,--no-as-needed,-rpath,. ./small.so ./libruntime.so
    assert_starts program "${PACKED[@]}"
  done
  objcopy --only-keep-debug small.so gnu.debug
  objcopy --strip-unneeded --add-gnu-debuglink=gnu.debug small.so gnu.so
  eu-strip -f eu.debug -o eu.so small.so
  for linker in gnu eu; do
    assert_starts "$linker.so" "${PACKED[@]}"
    addr2line -e "$linker.so" "$(address_of small.so fail)" | grep -q host.cpp
  done
}

@test "a debug file that was split off earlier still serves a library from GNU ld" {
  need eu-addr2line
  local address
  address=0x$(address_of lib.so fail)
  objcopy --only-keep-debug lib.so lib.debug
  objcopy --strip-all --add-gnu-debuglink=lib.debug lib.so
  repack -o lib.so lib.so
  eu-addr2line -e lib.so "$address" | grep host.cpp
}

@test "a library that patchelf has changed is repacked" {
  need patchelf
  patchelf --set-rpath "/$(printf 'long%.0s' {1..100})" --add-needed libm.so.6 lib.so
  repack -o small.so lib.so
  (($(size lib.so) - $(size small.so) >= 32768))
  assert_host_kept lib.so small.so
  assert_starts small.so "${PACKED[@]}"
}

@test "program headers behind the device code keep their address in a library, and are refused in a program" {
  local file
  for file in lib.so program; do
    # The table is copied into loaded bytes of no section, much as later releases of patchelf do.
    printf '.section .room,"aw"\n.balign 8\n.zero 2000\n' | assemble room.o
    link_with bfd "$([[ $file == program ]] && echo pie || echo library)" "$file" "${OBJECTS[@]}" room.o
    local at table index
    at=$(section_offset "$file" .room)
    table=$(od -An -tu8 -j 40 -N 8 "$file")
    index=$(readelf -SW "$file" | sed -nE 's/^ *\[ *([0-9]+)\] \.room .*/\1/p')
    poke "$file" $((table + 64 * index + 32)) 'Q<' 0
    dd if="$file" of="$file" bs=1 skip=64 seek="$at" count=$((56 * $(od -An -tu2 -j 56 -N 2 "$file"))) conv=notrunc status=none
    poke "$file" 32 'Q<' "$at"
  done
  repack -o small.so lib.so
  assert_starts small.so "${PACKED[@]}"
  refuses 1 'the program headers lie behind it' program
}

@test "elfutils finds no fault in a shrunk, a restored or a grown library" {
  need eu-elflint
  link_with bfd library packed.so "${KERNELS[@]/%/-packed.o}"
  repack -o small.so lib.so
  repack -o restored.so --compress off small.so
  repack -o grown.so --compress off packed.so
  eu-elflint --gnu-ld -q lib.so small.so restored.so grown.so
}

@test "a core dump shows the build ID of a repacked program and library" {
  need gdb eu-unstrip
  local linker file id
  mkdir seen
  for linker in bfd lld $(command -v mold >/dev/null && echo mold); do
    link_with "$linker" library built.so first.o
    link_with "$linker" fixed built second.o third.o -Wl,--no-as-needed,-rpath,. ./built.so
    repack --in-place built built.so
    gdb -q -nx -batch -ex 'catch syscall exit_group' -ex run -ex 'gcore core' ./built
    mkdir "$linker"
    mv built built.so "$linker" # so that only the dump can tell
    eu-unstrip -n --core=core >modules
    for file in built built.so; do
      [[ $linker:$file != mold:built ]] || continue # elfutils cannot read the mixed notes that mold 1.10 gives it
      id=$(readelf -n "$linker/$file" | sed -n 's/.*Build ID: //p')
      grep " ${id:?}@" modules
    done
  done
}

@test "files with no build ID, or with other notes, shrink and grow and keep every program header" {
  need eu-elflint eu-strip patchelf dwz
  printf '.section .note.vital,"a",@note\n.balign 4\n.long 4, 4, 1\n.asciz "own"\n.long 1\n' | assemble note.o
  # With nothing exported, the hash table is smaller than a program header.
  echo '{ local: *; };' >none.map
  local linker kind flags file
  while read -r linker kind flags; do
    echo "$linker $kind $flags"
    [[ $linker == lld ]] || command -v "ld.$linker" || continue
    read -ra flags <<<"$flags"
    file=program
    [[ $kind != library ]] || file=library.so
    link_without_id "$linker" "$kind" "built-$file" "${OBJECTS[@]}" "${flags[@]}"
    link_without_id "$linker" "$kind" "packed-$file" "${KERNELS[@]/%/-packed.o}" "${flags[@]}"
    assert_lacks 'Build ID' readelf -n "built-$file"
    run -0 --separate-stderr repack -o "$file" "built-$file"
    [[ -z $stderr ]]
    (($(size "built-$file") - $(size "$file") >= 32768))
    assert_host_kept "built-$file" "$file"
    lint "built-$file" >before
    lint "$file" >after
    diff before after
    assert_starts "$file" "${PACKED[@]}"
    assert_survives_tools "$file" "${PACKED[@]}"
    repack -o "$file" --compress off "packed-$file"
    assert_host_kept "packed-$file" "$file"
    assert_starts "$file" "${PLAIN[@]}"
  done <<'END'
bfd library
bfd library note.o
bfd library -Wl,--version-script=none.map
bfd pie note.o
bfd fixed
gold library
lld library
lld fixed note.o
mold library
mold pie note.o
END
}

@test "a note that code or its own contents tie to its address stays, and so do the freed bytes" {
  local contents reference file=library.so
  while IFS='|' read -r contents reference; do
    echo "$contents $reference"
    printf '%s\n' '.section .note.own,"a",@note; .balign 4; own: .long 4, 4, 1; .asciz "own"' "$contents" \
      '.data; data: .long 0' "$reference" | assemble note.o
    link_with bfd library "built-$file" note.o "${OBJECTS[@]}"
    warns 'unused bytes stay in the file, for want of' -o "$file" "built-$file"
    assert_same_text <(address_of "$file" own) <(address_of "built-$file" own)
    assert_host_kept "built-$file" "$file"
    assert_starts "$file" "${PACKED[@]}"
  done <<'END'
.long data - .|
.long 1|.text; lea own+16(%rip), %rax
.long 1|.quad own
.long 1|.globl own
END
  link_with bfd library packed.so note.o "${KERNELS[@]/%/-packed.o}"
  refuses 1 'what follows the program headers cannot make room' --compress off packed.so
}

@test "a symbol follows the note that it marks" {
  printf '.section .note.own,"a",@note; .balign 4; own: .long 4, 0, 1; .asciz "own"\n' | assemble note.o
  link_with bfd library built.so note.o "${OBJECTS[@]}"
  repack -o small.so built.so
  assert_differ "$(address_of small.so own)" "$(address_of built.so own)"
  sections small.so | grep "^.note.own $(address_of small.so own) "
}

@test "objects are repacked, also when ld -r has joined them, and every linker takes them" {
  repack -o small.o first.o
  (($(size first.o) - $(size small.o) > $(size first.hipfb) - 8192))
  repack -o grown.o --compress off first-packed.o
  ld -r second.o third.o -o joined.o
  repack -o joined.o joined.o
  local linker
  for linker in bfd lld $(command -v mold >/dev/null && echo mold); do
    link_with "$linker" library out.so small.o joined.o
    assert_starts out.so "${PACKED[@]}"
    link_with "$linker" library out.so grown.o
    assert_starts out.so first.hipfb
  done
}

@test "a static archive keeps its members, its index and its dates" {
  echo odd! >notes.txt
  local name
  for name in "${KERNELS[@]}"; do
    cp "$name.o" "a member with a long name: $name.o"
  done
  ar rcU gnu.a notes.txt 'a member'*first.o runtime.o 'a member'*{second,third}.o
  SYM64_THRESHOLD=1 "$LLVM/llvm-ar" rc wide.a "${OBJECTS[@]}"
  head -c 20 wide.a | grep -q SYM64
  for name in gnu.a wide.a; do
    repack -o small.a "$name"
    (($(size small.a) < $(size "$name") - 60000))
    assert_same_text <(ar tv "$name" | awk '{ $3 = ""; print }') <(ar tv small.a | awk '{ $3 = ""; print }')
    link_with bfd library out.so -Wl,-u,first,-u,second,-u,third small.a
    assert_starts out.so "${PACKED[@]}"
    repack -o again.a small.a
    cmp small.a again.a
  done
  ar rcT thin.a first.o
  refuses 1 'thin archive' thin.a
  "$LLVM/llvm-ar" --format=bsd rc bsd.a first.o
  refuses 1 'BSD' bsd.a
}

@test "symbols and symbolic relocations follow their bundles" {
  {
    wrapped one first.hipfb
    wrapped __hip_fatbin second.hipfb
    echo '.section .hip_fatbin,"a"; end:'
    echo '.globl __hip_fatbin; .type __hip_fatbin, @object; .size __hip_fatbin, end - __hip_fatbin'
  } | assemble named.o
  link_with bfd library named.so named.o
  readelf -rW named.so | grep -q 'R_X86_64_64 .* __hip_fatbin + 0'
  repack -o small.so named.so
  assert_starts small.so first.ccob second.ccob
  assert_holds small.so __hip_fatbin second.ccob
  (($(readelf --dyn-syms -W small.so | awk '$8 == "__hip_fatbin" { print $3 }') == $(size second.ccob)))
  ((0x$(address_of small.so end) - 0x$(address_of small.so __hip_fatbin) == $(size second.ccob)))
  repack -o small.o named.o
  link_with lld library linked.so small.o
  assert_starts linked.so first.ccob second.ccob
}

@test "a container with no wrapper keeps its address and bytes, and is reported" {
  { wrapped one first.hipfb && unwrapped two second.hipfb && wrapped three third.hipfb; } | assemble some.o
  link_with bfd library some.so some.o
  warns 'not examined, and left in place: 1 container with no wrapper, in .hip_fatbin' -o small.so some.so
  [[ $stderr == *'unused bytes stay in the file, before a container that keeps its address'* ]]
  assert_starts small.so first.ccob third.ccob
  assert_same_text <(address_of small.so two) <(address_of some.so two)
  assert_holds small.so two second.hipfb
  (($(size small.so) < $(size some.so)))

  { unwrapped one first.ccob && wrapped two second.ccob; } | assemble pinned.o
  link_with bfd library pinned.so pinned.o
  refuses 1 'holds a container that must keep its address' --compress off pinned.so
  unwrapped one first.hipfb | assemble none.o
  refuses 1 'none of its device code can be repacked' none.o
}

@test "a container that code, data or a symbol refers to keeps its address and bytes" {
  check_references <<'END'
bfd library .text; lea two(%rip), %rax
bfd library .text; lea two+5000(%rip), %r9
bfd pie .text; mov two+24(%rip), %eax
bfd pie .text; movzbl two(%rip), %eax
bfd pie .text; cmpl $0x424f4343, two+8(%rip)
bfd pie .text; movabs $two@GOTOFF, %rax
bfd library .globl two
lld library .data; .quad two+5000
bfd relr .data; .balign 8; .quad one_more, two; one_more:
bfd library .globl two; .text; mov two@GOTPCREL(%rip), %rax
bfd library .set inside, two+100
bfd fixed .text; mov $two, %edi
bfd fixed .text; movq $two, 8(%rsp)
lld fixed .section .rodata; .byte 1; .quad two
END
}

@test "properties that the loader checks keep their program header" {
  printf '%s\n' '.section .note.gnu.property,"a",@note; .balign 8; .long 4, 16, 5; .asciz "GNU"' \
    '.long 0xc0008002, 4, 3, 0' | assemble level.o
  link_with bfd library built.so "${OBJECTS[@]}" level.o
  repack -o small.so built.so
  (($(size small.so) < $(size built.so)))
  [[ $(readelf -lW small.so | grep -cE '^ +[0-9]+ +.note.gnu.property *$') == 2 ]] # PT_NOTE and PT_GNU_PROPERTY
}

@test "a call graph profile is no obstacle, and overlapping sections are" {
  { wrapped one first.hipfb && printf '.text\nf: ret\ng: ret\n.cg_profile f, g, 32\n'; } >profiled.s
  "$LLVM/clang" -c profiled.s
  readelf -SW profiled.o | grep -q ' REL '
  repack -o small.o profiled.o
  assert_holds small.o one first.ccob
  perl -0777 -e '$_ = <STDIN>; my ($at, $n) = unpack "x40 Q< x12 v"; my $table = substr $_, $at, 64 * $n;
    my ($rela) = grep unpack("x4 V") == 4, unpack "(a64)*", $table;
    substr($rela, 24, 16) = pack "Q< Q<", 64, 24 * 100;
    substr($_, 40, 8) = pack "Q<", length; substr($_, 60, 2) = pack "v", $n + 3000;
    print $_, $table, $rela x 3000' <first.o >overlapping.o
  refuses 1 'sections overlap' overlapping.o
}

@test "a section that code may walk from start to end is left alone" {
  { wrapped one first.hipfb && wrapped two second.hipfb && echo '.section .hip_fatbin,"a"; end:' &&
    echo '.text; lea one(%rip), %rdi; lea end(%rip), %rsi'; } | assemble walker.o
  link_with bfd library walker.so walker.o -s
  refuses 1 '2 containers that more than a wrapper refers to' walker.so
}

@test "an object for host LTO in an archive is reported" {
  host_object second.hip second.hipfb lto.o -flto
  "$LLVM/llvm-ar" rc mixed.a first.o lto.o
  warns 'lto.o: not examined' -o small.a mixed.a
}

@test "data that is no container, and containers in other sections, stay and are reported" {
  printf '\0\0\0some table\0\0\0' >table
  { wrapped one first.hipfb && unwrapped two table && wrapped three third.hipfb && unwrapped four second.ccob .ldata; } |
    assemble some.o
  link_with bfd library some.so some.o
  warns '1 container in no known format, in .hip_fatbin' -o small.so some.so
  [[ $stderr == *'1 container outside the sections that compilers use, in .ldata'* ]]
  assert_starts small.so first.ccob third.ccob
  assert_holds small.so two table
}

@test "HIP and CUDA sections of one file shrink and grow together" {
  printf '.version 9.0\n.target sm_90\n' >text.ptx
  seq -f '.global .u32 variable%g;' 3000 >>text.ptx
  offcut-bundle create -o text.fatbin --compress off text.ptx
  repack -o packed.fatbin text.fatbin
  { wrapped one first.hipfb && wrapped two text.fatbin .nv_fatbin && wrapped three text.fatbin __nv_relfatbin; } |
    assemble plain.o
  { wrapped one first.ccob && wrapped two packed.fatbin .nv_fatbin && wrapped three packed.fatbin __nv_relfatbin; } |
    assemble packed.o
  local linker
  for linker in bfd lld $(command -v mold >/dev/null && echo mold); do
    link_with "$linker" pie plain plain.o
    link_with "$linker" pie packed packed.o
    repack -o small plain
    (($(size small) < $(size plain) - 60000))
    assert_starts small first.ccob packed.fatbin packed.fatbin
    repack -o restored --compress off small
    assert_starts restored first.hipfb text.fatbin text.fatbin
    repack -o grown --compress off packed
    strip grown
    assert_starts grown first.hipfb text.fatbin text.fatbin
  done
  link_with bfd library plain.so plain.o
  run -0 --separate-stderr repack -o small.so plain.so
  [[ -z $stderr ]]
  (($(readelf -lW small.so | grep -c ' LOAD ') >= $(readelf -lW plain.so | grep -c ' LOAD ') + 3))
  assert_starts small.so first.ccob packed.fatbin packed.fatbin
}

@test "files that cannot be shown to be safe are refused by name" {
  cp lib.so power.so
  poke power.so 18 v 21
  refuses 1 'it is for PowerPC 64' power.so
  { cat lib.so && echo payload; } >appended.so
  refuses 1 'is appended to it' appended.so
  "$LLVM/llvm-objcopy" --strip-sections lib.so headless.so
  refuses 1 'no section headers' headless.so
  link_with lld library rel.so "${OBJECTS[@]}" -Wl,-z,rel
  refuses 1 'relocations other than RELA and RELR' rel.so
  wrapped one first.hipfb | sed 's/fatbin,"a"/fatbin,"aw"/' | assemble writable.o
  link_with bfd library writable.so writable.o
  refuses 1 'writable segment' writable.so
  head -c 30000 lib.so >cut.so
  refuses 2 'cut.so: the ELF file is truncated' cut.so
  { cat first.ccob && echo more; } >trailing
  refuses 2 'no known format' trailing
  refuses 2 'not a fat binary' first.hip
  refuses 2 'absent: cannot open' absent
}

@test "device code past 2 GiB is repacked" {
  # The last entry of the first bundle takes in a hole of that size.
  local hole=$((1 << 31))
  perl -0777 -pe 's/(.{8})(.{8}hipv4[-a-z]*gfx90a:xnack-)/pack("Q<", '$hole' + unpack "Q<", $1) . $2/se' first.hipfb >long
  { wrapped .Lone long && wrapped .Ltwo second.hipfb; } | sed "s/quad .Ltwo,/quad .Ltwo + $hole,/" | assemble near.o
  insert_hole near.o $(($(section_offset near.o .hip_fatbin) + $(size long))) $hole far.o
  repack -o small.o --arch gfx1030 --compress fast far.o
  (($(size small.o) < 100000))
  link_with bfd library small.so small.o
  start small.so
  unbundle second.hipfb gfx1030 wanted
  unbundle seen/1 gfx1030 found
  cmp wanted found
}

@test "random layouts load after every step of a random series" {
  check_random_layouts library relr pie fixed
}
