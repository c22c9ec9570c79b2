# shellcheck shell=bash
# Inputs for repack, and ways to judge its outputs without it.
# shellcheck disable=SC2154  # bats sets stderr

FIXTURES=$ROOT/tests/fixtures/repack
DEVICE=hipv4-amdgcn-amd-amdhsa-
TARGETS=(gfx1030 gfx90a:xnack+ gfx90a:xnack-)
KERNELS=(first second third)

# Makes, in the current folder, an object NAME.o and its bundle NAME.hipfb for each kernel, and the mock runtime.
make_inputs() {
  local name
  for name in "${KERNELS[@]}"; do
    kernels "$name" "${name}_too" >"$name.hip"
    hip -O1 -g --cuda-device-only "${TARGETS[@]/#/--offload-arch=}" -c -o "$name.hipfb" "$name.hip"
    host_object "$name.hip" "$name.hipfb" "$name.o" -fPIC -cuid="$name"
  done
  cc -fPIC -c "$FIXTURES"/{runtime,main}.c
  c++ -g -fPIC -c "$FIXTURES/host.cpp"
  cc -shared -o libruntime.so runtime.o
  cc -shared -fPIC -o faults.so "$FIXTURES/faults.c"
  cc -DLOADER -rdynamic -o load "$FIXTURES/main.c" runtime.o -ldl
  c++ -shared -Wl,--build-id -o lib.so "${KERNELS[@]/%/.o}" host.o
}

repack_setup_file() {
  need cc c++ as perl readelf
  [[ $(uname -m) == x86_64 ]] || skip "the inputs are written for x86-64"
  find_compilers
  need_llvm 19
  mkdir "$BATS_FILE_TMPDIR/inputs"
  cd "$BATS_FILE_TMPDIR/inputs" || return
  make_inputs
  local name
  for name in "${KERNELS[@]}"; do
    repack -o "$name.ccob" "$name.hipfb"
    host_object "$name.hip" "$name.ccob" "$name-packed.o" -fPIC -cuid="$name"
  done
  export LLVM MAJOR
}

# shellcheck disable=SC2034  # the suites use them
repack_setup() {
  common_setup
  cp "$BATS_FILE_TMPDIR"/inputs/* .
  PATH=$BUILD/tools:$PATH
  OBJECTS=("${KERNELS[@]/%/.o}") PLAIN=("${KERNELS[@]/%/.hipfb}") PACKED=("${KERNELS[@]/%/.ccob}")
}

repack() {
  offcut-bundle repack "$@"
}

# refuses STATUS TEXT ARG...: repack -o refused ARG... fails so, and leaves nothing behind.
refuses() {
  run "-$1" --separate-stderr offcut-bundle repack -o refused "${@:3}"
  [[ $stderr == *"$2"* ]] || { echo "$stderr" && return 1; }
  [[ ! -e refused && $(count_lines . find . -name '.offcut-*') == 0 ]]
}

# warns TEXT ARG...
warns() {
  run -0 --separate-stderr offcut-bundle repack "${@:2}"
  [[ $stderr == *"$1"* ]] || { echo "$stderr" && return 1; }
}

size() {
  stat -L -c %s "$1"
}

# link_with LINKER KIND OUT INPUT...: KIND is library, relr, pie, fixed or static.
link_with() {
  local flags=(-B "$LLVM" "-fuse-ld=$1" '-Wl,--build-id')
  case $2 in
    library) flags+=(-shared) ;;
    relr) flags+=(-shared '-Wl,-z,pack-relative-relocs') ;;
    static) flags+=(-static main.o runtime.o) ;;
    pie) flags+=(-pie main.o runtime.o) ;;
    fixed) flags+=(-no-pie main.o runtime.o) ;;
  esac
  # glibc refuses the RELR of mold 1.10 in a library that names glibc as a dependency.
  [[ $1:$2 != mold:relr ]] || flags+=(-nodefaultlibs -lstdc++ -lc_nonshared)
  c++ -o "$3" "${@:4}" host.o "${flags[@]}"
}

# start FILE: runs a program or loads a library. Prints what it registers, and leaves its containers in seen/.
start() {
  rm -rf seen && mkdir seen
  if [[ $1 == *.so ]]; then ./load "./$1"; else "./$1"; fi
}

# assert_starts FILE CONTAINER...: it unwinds an exception, and registers the kernels with these containers.
assert_starts() {
  local i=0 container
  start "$1" >started
  grep -qx unwound started
  grep -qx 'caught 7' started
  [[ ! -e kernels ]] || grep ^kernel started | cmp - kernels
  for container in "${@:2}"; do
    cmp "seen/$((i++))" "$container"
  done
  [[ ! -e seen/$i ]]
}

# sections FILE: prints the name, address and size of each section.
sections() {
  readelf -SW "$1" | sed -nE 's/^ *\[ *[0-9]+\] (\S+) +\S+ +([0-9a-f]{16}) [0-9a-f]+ ([0-9a-f]+).*/\1 \2 \3/p'
}

# section_offset FILE NAME
section_offset() {
  local digits
  digits=$(readelf -SW "$1" | sed -nE "s/^ *\[ *[0-9]+\] $2 +\S+ +[0-9a-f]{16} ([0-9a-f]+).*/\1/p")
  [[ -n $digits ]] && echo $((0x$digits))
}

# unbundle BUNDLE TARGET OUT
unbundle() {
  "$LLVM/clang-offload-bundler" -unbundle -type=o -input="$1" -targets="$DEVICE-$2" -output="$3"
}

# targets_in BUNDLE: prints them on one line.
targets_in() {
  "$LLVM/clang-offload-bundler" -list -type=o -input="$1" | sed -n 's/^hip.*--//p' | LC_ALL=C sort | xargs
}

# bundle_of OUT TARGET...: a bundle whose payloads are the targets' names.
bundle_of() {
  perl -e '
    my ($rows, $data, $at) = ("", "", 32);
    $at += 24 + length "hipv4-amdgcn-amd-amdhsa--$_" for @ARGV;
    for (@ARGV) {
      $rows .= pack "Q< Q< Q</a", $at + length $data, length, "hipv4-amdgcn-amd-amdhsa--$_";
      $data .= $_;
    }
    print "__CLANG_OFFLOAD_BUNDLE__", pack("Q<", scalar @ARGV), $rows, $data' "${@:2}" >"$1"
}

# registering_code WRAPPER: prints the assembly of a function.
registering_code() {
  printf 'lea %s(%%rip), %%rdi\njmp __hipRegisterFatBinary@PLT\n' "$1"
}

# wrapped LABEL FILE [SECTION]: prints assembly for a container, its wrapper, and a constructor that registers it.
wrapped() {
  unwrapped "$@"
  cat <<END
.section .hipFatBinSegment,"aw"
.balign 8
.L$1_wrapper: .long 0x48495046, 1
.quad $1, 0
.text
.L$1_register: $(registering_code ".L$1_wrapper")
.section .init_array,"aw"
.balign 8
.quad .L$1_register
END
}

# unwrapped LABEL FILE [SECTION]
unwrapped() {
  printf '.section %s,"a"\n.balign 4096\n%s: .incbin "%s"\n' "${3:-.hip_fatbin}" "$1" "$2"
}

# assemble OUT: from standard input.
assemble() {
  { cat && echo '.section .note.GNU-stack,"",@progbits'; } | as -o "$1"
}

# address_of FILE SYMBOL
address_of() {
  nm "$1" | awk -v name="$2" '$3 == name { print $1 }'
}

# assert_holds FILE SYMBOL CONTENTS: a symbol in .hip_fatbin marks these bytes.
assert_holds() {
  local start
  start=$(sections "$1" | awk '$1 == ".hip_fatbin" { print $2 }')
  cmp -n "$(size "$3")" -i $(($(section_offset "$1" .hip_fatbin) + 0x$(address_of "$1" "$2") - 0x$start)):0 "$1" "$3"
}

# poke FILE OFFSET FORMAT VALUE: overwrites bytes with what Perl's pack() gives.
poke() {
  perl -e 'open F, "+<", shift or die; seek F, shift, 0; print F pack shift, shift' "$@"
}

# insert_hole OBJECT OFFSET SIZE OUT: a sparse copy, in which the section that holds OFFSET is longer.
insert_hole() {
  perl -0777 -e '
    my ($in, $at, $size, $out) = @ARGV;
    open IN, $in or die; $_ = <IN>;
    my ($table, $count) = unpack "x40 Q< x12 v";
    for my $field (map $table + 64 * $_ + 24, 0 .. $count - 1) {
      my ($offset, $length) = unpack "Q< Q<", substr $_, $field;
      if ($offset > $at) { $offset += $size } elsif ($offset + $length > $at) { $length += $size }
      substr($_, $field, 16) = pack "Q< Q<", $offset, $length;
    }
    substr($_, 40, 8) = pack "Q<", $table + $size;
    open OUT, ">", $out or die; print OUT substr $_, 0, $at; seek OUT, $size, 1; print OUT substr $_, $at' "$@"
}

# with_fault KIND BYTE ARG...: runs repack with faults.c preloaded.
with_fault() {
  FAULT=$1 FAULT_AT=$2 LD_PRELOAD=$PWD/faults.so ASAN_OPTIONS=${ASAN_OPTIONS:-}:verify_asan_link_order=0 \
    offcut-bundle repack "${@:3}"
}

# sass FILE [FLAG...]: prints the kernels' names and instructions, of which there must be some.
sass() {
  cuobjdump -sass "${@:2}" "$1" | grep -E '^\s+(Function : |/\*)'
}

# images FILE: prints the architectures of its cubins and PTX on one line.
images() {
  cuobjdump -all -lelf -lptx "$1" 2>/dev/null | sed -nE 's/.*\.(sm_[0-9a-z]+\.(cubin|ptx))$/\1/p' | sort | xargs
}

cuda_source() {
  cat <<'END'
__device__ float factor;
__device__ inline float twice(float x) { return x * factor + x; }
extern "C" __global__ void scale(float *p, int n) { while (n--) p[n] = twice(p[n / 3]); }
END
}
