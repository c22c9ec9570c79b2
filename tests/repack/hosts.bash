# shellcheck shell=bash
# The checks that the host files of every machine get. Load after repack.

PAGE=4096 # the largest that the files are linked for

# host_sections FILE: prints the sections but those of device code, with no address for those that may move.
host_sections() {
  sections "$1" | awk '/fatbin / { next }
    $1 ~ /^\.(interp|note\..*|(gnu\.)?hash|dyn(sym|str)|gnu\.version.*|rel[ar]\..*)$/ { $2 = "" } 1' | sort
}

# other_headers FILE: prints the type of each program header that loads nothing, and the sections that it shows.
other_headers() {
  readelf -lW "$1" | awk '/^  [A-Z_]+ +0x/ { type[count++] = $1 }
    /^   [0-9]+ / { $1 = type[$1 + 0]; if ($1 != "LOAD" && $1 != "NULL") print }'
}

# assert_host_kept BEFORE AFTER: code and data have their addresses, and every program header and note is there.
assert_host_kept() {
  assert_same_text <(host_sections "$1") <(host_sections "$2")
  assert_same_text <(readelf -h "$1" | grep -E 'Start of program|Entry') \
    <(readelf -h "$2" | grep -E 'Start of program|Entry')
  [[ $(other_headers "$1") == *GNU_STACK* ]]
  assert_same_text <(other_headers "$1") <(other_headers "$2")
  readelf -nW "$1" >notes
  readelf -nW "$2" | diff notes -
  assert_same_text <(nm "$1" | grep ' [TDBtdb] ') <(nm "$2" | grep ' [TDBtdb] ')
  readelf -aW "$2" 2>complaints >listing
  [[ ! -s complaints ]] || { cat complaints && return 1; }
}

# lint FILE: prints what elfutils finds, without the numbers. It objects that both halves of a segment keep its
# permissions, and looks for mold's .bss, whose offset is 0, in the first segment.
lint() {
  { eu-elflint -q --gnu-ld "$1" || (($? == 1)); } |
    sed '/is executable but contains no executable/d; /bss. not fully contained/d' | tr -d '0-9 ' | sort -u
}

# assert_survives_tools FILE CONTAINER...
assert_survives_tools() {
  local tool
  for tool in strip "$LLVM/llvm-strip" eu-strip objcopy 'patchelf --set-rpath /a/longer/search/path' dwz; do
    echo "$1 after $tool"
    cp "$1" "after-$1"
    $tool "after-$1" 2>complaints
    assert_same_text <(readelf --dyn-syms -W "$1" | cut -c1-50) <(readelf --dyn-syms -W "after-$1" | cut -c1-50)
    [[ ! -s complaints ]] || { cat complaints && return 1; }
    assert_starts "after-$1" "${@:2}"
  done
}

# check_linker LINKER KIND...: shrinks each kind of file, restores it, and grows one that was built small.
check_linker() {
  need eu-strip patchelf dwz
  local kind end
  printf 'kernel %s\n' {first,second,third}{,_too} >kernels
  for kind in "${@:2}"; do
    end=.so
    [[ $kind != pie && $kind != fixed ]] || end=
    link_with "$1" "$kind" "built$end" "${OBJECTS[@]}"
    [[ $kind != relr ]] || readelf -SW built.so | grep -q '\.relr\.dyn'
    assert_starts "built$end" "${PLAIN[@]}"

    repack -o "small$end" "built$end"
    (($(size "built$end") - $(size "small$end") >= 3 * $(size first.hipfb) - 3 * 4096 - PAGE))
    assert_host_kept "built$end" "small$end"
    assert_starts "small$end" "${PACKED[@]}"
    assert_survives_tools "small$end" "${PACKED[@]}"
    repack -o "again$end" "small$end"
    cmp "small$end" "again$end"

    strip "again$end"
    repack -o "again$end" --compress off "again$end"
    assert_starts "again$end" "${PLAIN[@]}"

    repack -o "restored$end" --compress off "small$end"
    assert_host_kept "built$end" "restored$end"
    assert_same_text <(sections "built$end" | grep fatbin) <(sections "restored$end" | grep fatbin)
    assert_starts "restored$end" "${PLAIN[@]}"
    assert_survives_tools "restored$end" "${PLAIN[@]}"

    strip "built$end"
    repack -o "built$end" "built$end"
    assert_starts "built$end" "${PACKED[@]}"

    link_with "$1" "$kind" "packed$end" "${KERNELS[@]/%/-packed.o}"
    repack -o "grown$end" --compress off "packed$end"
    assert_host_kept "packed$end" "grown$end"
    assert_starts "grown$end" "${PLAIN[@]}"
    assert_survives_tools "grown$end" "${PLAIN[@]}"
    repack -o "again$end" "grown$end"
    assert_starts "again$end" "${PACKED[@]}"
  done
}

# Reads lines of LINKER KIND ASSEMBLY. The assembly refers to `two`, the second of three containers, which must stay.
check_references() {
  local linker kind reference
  while read -r linker kind reference; do
    echo "$linker $kind $reference"
    local out=program
    [[ $kind == pie || $kind == fixed ]] || out=library.so
    { wrapped one first.hipfb && wrapped two second.hipfb && wrapped three third.hipfb && echo "$reference"; } |
      assemble some.o
    link_with "$linker" "$kind" "built-$out" some.o
    warns '1 container that more than a wrapper refers to' -o "$out" "built-$out"
    assert_starts "$out" first.ccob second.hipfb third.ccob
    assert_same_text <(address_of "$out" two) <(address_of "built-$out" two)
    warns '1 container that more than a wrapper refers to' -o small.o some.o
    link_with "$linker" "$kind" "$out" small.o
    assert_starts "$out" first.ccob second.hipfb third.ccob
  done
}

# check_random_layouts KIND...
check_random_layouts() {
  # Payloads are noise and zeros, so that a section's new end falls anywhere in a page.
  local round i step sections=(.hip_fatbin .hip_fatbin .nv_fatbin) linkers=(bfd lld) kinds=("$@")
  ! command -v mold >/dev/null || linkers+=(mold)
  RANDOM=${OFFCUT_TEST_SEED:-1}
  for ((round = 0; round < ${OFFCUT_TEST_ROUNDS:-6}; round++)); do
    local count=$((1 + RANDOM % 4)) kind=${kinds[RANDOM % $#]} linker=${linkers[RANDOM % ${#linkers[@]}]} file=program
    [[ $kind == pie || $kind == fixed ]] || file=library.so
    : >layout.s
    for ((i = 0; i < count; i++)); do
      perl -e 'srand shift; my $code = pack("C*", map rand 256, 1 .. 1 + rand 9000) . "\0" x rand 5 * shift;
        print pack "a24 Q< Q< Q< Q</a \@4096 a*", "__CLANG_OFFLOAD_BUNDLE__", 1, 4096, length $code, "hip", $code' \
        "$RANDOM" "$PAGE" >"$i.off"
      repack -o "$i.fast" "$i.off" >/dev/null
      step=$((RANDOM % 2))
      wrapped "b$i" "$i.$( ((step)) && echo off || echo fast)" "${sections[RANDOM % 3]}" >>layout.s
    done
    assemble layout.o <layout.s
    link_with "$linker" "$kind" "$file" layout.o
    for step in $((RANDOM % 2)) 2 1 0 1; do
      local mode=off wanted=()
      ((step % 2)) || mode=fast
      echo "round $round: $linker $kind $mode"
      ((RANDOM % 3)) || strip "$file"
      cp "$file" earlier
      repack -o "$file" --compress $mode "$file"
      assert_same_text <(other_headers earlier) <(other_headers "$file")
      for ((i = 0; i < count; i++)); do wanted+=("$i.$mode"); done
      assert_starts "$file" "${wanted[@]}"
    done
  done
}
