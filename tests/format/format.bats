#!/usr/bin/env bats
# The edits that the launcher makes to ELF files: merging metadata notes, filling in the fat binary, and renaming symbols.
# needs: comgr llvm older-llvm
# shellcheck disable=SC2154  # bats sets stderr
load ../helpers/common
load ../helpers/format

UNSUPPORTED=4

setup() {
  common_setup
  find_compilers
  PATH=$BUILD/tools:$PATH
}

# compile_parts [FLAG...]: makes a.o and c.o with nine kernels each, and b.o with none.
compile_parts() {
  kernels a{1..9} >a.hip
  kernels >b.hip
  kernels c{1..9} >c.hip
  local part
  for part in a b c; do
    device_object $part.hip gfx90a $part.o "$@"
  done
}

kernel_metadata() {
  "$LLVM/llvm-readelf" -n "$1" | sed -n '/^amdhsa.kernels:$/,/^amdhsa.[tv]/{/^amdhsa/!p;}'
}

# Merges linked.co into merged.co, and checks that only the notes changed.
assert_merges() {
  format-edit merge linked.co merged.co
  [ "$("$LLVM/llvm-readelf" -n linked.co | grep -c NT_AMDGPU_METADATA)" -gt 1 ]
  [ "$("$LLVM/llvm-readelf" -n merged.co | grep -c NT_AMDGPU_METADATA)" -eq 1 ]
  [ "$(kernel_metadata merged.co | grep -c '\.symbol:')" -eq 18 ]
  assert_same_text <(kernel_metadata linked.co) <(kernel_metadata merged.co)
  assert_same_text <("$LLVM/llvm-readelf" -Sls -x .text -x .rodata linked.co | grep -v NOTE) \
    <("$LLVM/llvm-readelf" -Sls -x .text -x .rodata merged.co 2>&1 | grep -v NOTE)
  format-edit merge merged.co again.co
  cmp merged.co again.co
}

@test "merging leaves one note with every kernel, for each code object version" {
  local dir version versions
  for dir in "${COMPILERS[@]}"; do
    use_compiler "$dir"
    versions=(4 5 6)
    ((MAJOR >= 19)) || versions=(4 5)
    ((MAJOR >= 18)) || versions+=(3)
    for version in "${versions[@]}"; do
      compile_parts -mcode-object-version="$version" -mllvm --amdhsa-code-object-version="$version"
      "$LLVM/ld.lld" -shared a.o b.o c.o -o linked.co
      assert_merges
    done
  done
}

@test "a build ID in the same segment survives merging, before or after the metadata" {
  compile_parts
  local order
  for order in '.note .note.gnu.build-id' '.note.gnu.build-id .note'; do
    echo "SECTIONS { ${order% *} : { *(${order% *}) } ${order#* } : { *(${order#* }) } }" >order.ld
    "$LLVM/ld.lld" -shared --build-id=0x0ffc0700 -T order.ld a.o b.o c.o -o linked.co
    assert_merges
    "$LLVM/llvm-readelf" -n merged.co | grep 'Build ID: 0ffc0700'
    # With no section headers, readelf walks the segment.
    head -c 8 /dev/zero | dd of=merged.co bs=1 seek=40 conv=notrunc status=none
    head -c 4 /dev/zero | dd of=merged.co bs=1 seek=60 conv=notrunc status=none
    "$LLVM/llvm-readelf" -n merged.co | grep 'Build ID: 0ffc0700'
  done
}

@test "comgr sees every kernel after merging, also where two notes had printf formats" {
  need_comgr
  compile_parts
  local part
  for part in a c; do
    sed -i "s/^amdhsa.target:/amdhsa.printf: ['1:0:hello']\n&/" $part.o.s
    "$LLVM/clang++" --target=amdgcn-amd-amdhsa -mcpu=gfx90a -nogpulib -c $part.o.s -o $part.o
  done
  "$LLVM/ld.lld" -shared a.o b.o c.o -o linked.co
  format-edit merge linked.co merged.co
  diff <(comgr-oracle kernels merged.co) <(printf '%s\n' a{1..9} c{1..9})
  [ "$("$LLVM/llvm-readelf" -n merged.co | grep -c 1:0:hello)" -eq 1 ]
}

host_inputs() {
  kernels one two >host.hip
  cat >>host.hip <<'EOF'
int counter, table[4] = { 1, 2 };
thread_local int mine = 1;
alignas(8192) char page[3] = { 1 };
template <class T> T twice(T x) { if (!x) throw "zero"; return x + x; }
int use(int i) { return twice(table[i]) + counter + mine; }
EOF
  printf 'stands in for the fat binary' >placeholder
  seq 30000 | tr '1\n' '\0\377' >fatbin
}

assert_fills() {
  echo "flags: $*"
  host_object host.hip placeholder early.o "$@"
  host_object host.hip fatbin expected.o "$@"
  format-edit fill early.o placeholder fatbin filled.o
  cmp expected.o filled.o
}

@test "a filled object equals the one that clang writes" {
  host_inputs
  local dir
  for dir in "${COMPILERS[@]}"; do
    use_compiler "$dir"
    assert_fills -O0
    assert_fills -O2 -g -fPIC -fstack-protector-strong -fcf-protection --target=x86_64-linux-gnu
    assert_fills -O2 -g -gz
    assert_fills -g -ffunction-sections -fdata-sections
    assert_fills -mcmodel=large --target=x86_64-linux-gnu
    assert_fills -mcmodel=medium -fPIC --target=x86_64-linux-gnu
    assert_fills -fsanitize=address -fno-gpu-sanitize
    assert_fills -O2 -g -gz -ffunction-sections --target=aarch64-linux-gnu
    assert_fills -mcmodel=large -fno-pic --target=aarch64-linux-gnu
  done
}

@test "filling works with more than 65280 sections" {
  host_inputs
  seq 66000 | sed 's/.*/asm(".pushsection .data.&,\\"aw\\"; .globl v&; v&: .byte 1; .popsection");/' >>host.hip
  local dir
  for dir in "${COMPILERS[@]}"; do
    use_compiler "$dir"
    assert_fills
  done
}

assert_refused() {
  host_object host.hip placeholder early.o "${@:2}"
  run -$UNSUPPORTED --separate-stderr format-edit fill early.o placeholder fatbin filled.o
  [[ $stderr == *"$1"* ]]
}

@test "filling refuses bitcode, alone or embedded" {
  host_inputs
  assert_refused 'not an ELF object' -Xclang -emit-llvm-bc
  assert_refused 'embeds bitcode' -Xclang -fembed-bitcode=all
}

@test "filling refuses a section that holds more than the placeholder" {
  host_inputs
  echo '__attribute__((section(".hip_fatbin"))) extern const char more[] = "more";' >>host.hip
  assert_refused 'something other than the placeholder'
}

@test "filling refuses an object without the section" {
  host_inputs
  echo 'int no_kernels;' >host.hip
  assert_refused '0 sections named .hip_fatbin'
}

@test "renamed symbols are LLVM's and lld's own, and the dynamic loader finds them" {
  local old=1234567890123456 new i style
  for i in {1..40}; do
    echo "int v${i}_END = $i, *p$i = &v${i}_END;"
  done >library.in
  cat >main.c <<'END'
#include <dlfcn.h>
#include <stdio.h>
int main(int argc, char **argv)
{
    void *library = dlopen(argv[1], RTLD_NOW);
    for (int i = 1; i <= 40; i++) {
        char name[64];
        sprintf(name, "v%d_%s", i, argv[2]);
        int *value = dlsym(library, name);
        sprintf(name, "p%d", i);
        if (!value || *value != i || *(int **)dlsym(library, name) != value)
            return 1;
    }
}
END
  cc main.c -o main
  for new in $old fedcba9876543210 abc; do
    sed "s/END/$new/g" library.in >library.c
    "$LLVM/clang" -fPIC -fdata-sections -c library.c -o "$new.o"
  done
  for new in fedcba9876543210 abc; do
    format-edit rename $old.o $old $new renamed.o
    cmp $new.o renamed.o
    for style in gnu sysv; do
      "$LLVM/ld.lld" -shared --hash-style=$style $old.o -o old.so
      format-edit rename old.so $old $new renamed.so
      ./main ./renamed.so $new
    done
  done

  echo "char text_${old}[] = \"$old\";" >text.c
  "$LLVM/clang" -c text.c
  run -"$UNSUPPORTED" format-edit rename text.o $old abc renamed.o
}
