#!/usr/bin/env bats
# offcut-bundle repack: containers, options and safety, judged by clang-offload-bundler, comgr and cuobjdump.
# needs: comgr cuobjdump jq llvm perl
# shellcheck disable=SC2154  # bats sets stderr
load ../helpers/common
load ../helpers/format
load ../helpers/repack

setup_file() {
  repack_setup_file
}

setup() {
  repack_setup
}

@test "compressed bundles give the same code objects to clang-offload-bundler and comgr" {
  need_comgr
  repack -o small.so --compress max lib.so
  assert_starts small.so seen/{0,1,2}
  local i target
  for i in 0 1 2; do
    cmp <(head -c 24 "seen/$i" | tail -c 8 | od -An -tx1 | tr -d ' \n') <(md5sum <"${PLAIN[i]}" | head -c 16)
    for target in "${TARGETS[@]}"; do
      unbundle "${PLAIN[i]}" "$target" wanted
      comgr-oracle unbundle "seen/$i" "$DEVICE-$target" found
      cmp wanted found
    done
    unbundle "seen/$i" "$target" found
    cmp wanted found
  done
}

@test "fast is no larger than clang-offload-bundler's default, and max is smaller" {
  local target inputs=(-input=/dev/null) ids=host-x86_64-unknown-linux-gnu
  for target in "${TARGETS[@]}"; do
    unbundle first.hipfb "$target" "$target.co"
    inputs+=("-input=$target.co") ids+=,$DEVICE-$target
  done
  "$LLVM/clang-offload-bundler" -type=o -bundle-align=4096 -targets="$ids" "${inputs[@]}" -output=plain
  "$LLVM/clang-offload-bundler" -type=o -bundle-align=4096 -targets="$ids" "${inputs[@]}" -output=theirs -compress
  repack -o fast --compress fast plain
  repack -o max --compress max plain
  (($(size fast) <= $(size theirs) && $(size max) < $(size fast)))
  repack -o again --compress fast max
  cmp max again
}

@test "the output does not depend on the number of threads, and repacking twice changes nothing" {
  local flags
  for flags in '--compress max' '--compress 7 --strip-debug' '--arch gfx90a' '--debug-dir debug --arch gfx1030 --compress fast'; do
    read -ra flags <<<"$flags"
    repack -o one.so -j 1 "${flags[@]}" lib.so
    OFFCUT_JOBS=5 repack -o five.so "${flags[@]}" lib.so
    cmp one.so five.so
    OFFCUT_JOBS=auto repack -o auto.so "${flags[@]}" lib.so
    cmp one.so auto.so
    run -0 repack -o again.so "${flags[@]}" one.so
    [[ $output == *'rewrote 0 of 3'* ]]
    cmp one.so again.so
  done
}

@test "64 bundles in every form and version become version 2, or plain" {
  local i forms=(first.hipfb second.ccob v3 v1 zlib) wanted=()
  perl -0777 -pe 's/^CCOB..(..)(....)(....)/pack "a4 v a2 Q< Q<", "CCOB", 3, $1, unpack("V", $2) + 8, unpack "V", $3/se' first.ccob >v3
  { printf 'CCOB\1\0\1\0' && tail -c +13 first.ccob; } >v1
  { printf 'CCOB\1\0\0\0' && head -c 24 first.ccob | tail -c 12 &&
    perl -MCompress::Zlib -0777 -ne 'print compress($_)' first.hipfb; } >zlib
  for i in {0..63}; do
    wrapped "b$i" "${forms[i % 5]}"
  done | assemble many.o
  for i in {0..63}; do
    if ((i % 5 == 1)); then wanted+=(second); else wanted+=(first); fi
  done
  link_with bfd library many.so many.o
  run -0 repack -o same.so --arch gfx90a,gfx1030 many.so
  [[ $output == *'no ROCm loads a compressed bundle of version 1'* ]]
  cmp many.so same.so
  repack -o small.so many.so
  assert_starts small.so "${wanted[@]/%/.ccob}"
  repack -o plain.so --compress off many.so
  assert_starts plain.so "${wanted[@]/%/.hipfb}"

  poke v3 4 v 9
  wrapped future v3 | assemble future.o
  refuses 1 'version 9 is unknown' future.o
}

@test "the bytes CCOB in a payload are read, and never written" {
  bundle_of marked gfx900 "gfx906$(perl -e 'srand 1; print map { "CCOB" . chr(65 + rand 26) } 1 .. 9')"
  repack -o marked.hsaco marked
  [[ $(grep -aoF CCOB marked.hsaco | wc -l) == 1 ]]
  repack -o back --compress off marked.hsaco
  [[ $(grep -aoF CCOB back | wc -l) == 18 ]]
}

@test "it says which runtime the result needs" {
  run -0 repack -o out first.hipfb
  [[ $output == *'needs ROCm 6.'[23]' or later'*'a writable temporary folder' ]]
  run -0 repack -o out --compress off first.ccob
  [[ $output == *'needs ROCm '*', for code object v'* ]]
  bundle_of generic gfx90a gfx11-generic
  run -0 repack -o out generic
  [[ $output == *'needs ROCm 7.0 or later'* ]]
  run -0 repack -o out --compress fast --arch gfx90a generic
  [[ $output == *'needs ROCm 6.2 or later'* ]]
}

@test "--arch keeps what the runtime would choose" {
  bundle_of all gfx1100 gfx11-generic gfx9-4-generic gfx908 gfx90a:xnack+ gfx90a:xnack- gfx942:xnack+ amdgcnspirv
  local list wanted
  while IFS='|' read -r list wanted; do
    repack -o out --arch "$list" all
    [[ $(grep -aoP '(?<=amdhsa--)[-+:a-z0-9]+' out | xargs) == "$wanted" ]]
  done <<'END'
gfx90a|gfx90a:xnack+ gfx90a:xnack- amdgcnspirv
GFX90A-xnack-|gfx90a:xnack-
gfx908:sramecc+:xnack-;gfx1100|gfx1100 gfx908
gfx1101|gfx11-generic
gfx11-generic sm_90|gfx11-generic
gfx942|gfx9-4-generic gfx942:xnack+
gfx942:xnack+|gfx942:xnack+
gfx1200|amdgcnspirv
END
}

@test "a bundle is not left without a requested architecture, unless that is allowed" {
  repack -o thin.hipfb --arch gfx1030 second.hipfb
  host_object second.hip thin.hipfb second.o -fPIC -cuid=second
  link_with bfd library gap.so "${OBJECTS[@]}"
  refuses 1 'no code for gfx90a, only for gfx1030' --arch gfx1030,gfx90a gap.so
  [[ $stderr == *'gap.so: the container at byte '* ]]
  refuses 1 'no code for gfx90a' --per-arch gap.so
  refuses 1 'no code for sm_90' --arch sm_90 lib.so
  warns 'no code for a requested architecture' -o out.so --arch gfx90a --allow-missing gap.so
  start out.so
  [[ $(targets_in seen/0) == 'gfx90a:xnack+ gfx90a:xnack-' && $(targets_in seen/1) == '' ]]
}

@test "a change of form is refused where the runtime would then read another entry, or none" {
  bundle_of ambiguous gfx90a:xnack- gfx90a gfx908
  refuses 1 'are ambiguous' ambiguous
  repack -o out --compress fast --arch gfx908 ambiguous
  bundle_of long gfx{2001..2090}
  repack -o long.ccob long
  refuses 1 'do not fit the 4096 bytes' --compress off long.ccob
}

@test "--per-arch makes a drop-in library for each architecture" {
  chmod 750 lib.so
  repack -o parts --per-arch --compress fast lib.so
  [[ $(cd parts && echo */*) == 'gfx1030/lib.so gfx90a/lib.so' && $(stat -c %a parts/gfx90a/lib.so) == 750 ]]
  start lib.so | grep ^kernel >kernels
  assert_starts parts/gfx90a/lib.so seen/{0,1,2}
  [[ $(targets_in seen/2) == 'gfx90a:xnack+ gfx90a:xnack-' ]]
  repack -o named --per-arch --arch gfx90a:xnack- lib.so
  assert_starts named/gfx90a-xnack-/lib.so seen/{0,1,2}
  [[ $(targets_in seen/2) == gfx90a:xnack- ]]
}

@test "--strip-debug gives the sections of llvm-strip --strip-debug, and comgr finds the kernels" {
  repack -o stripped.so --strip-debug lib.so
  assert_starts stripped.so seen/{0,1,2}
  unbundle first.hipfb gfx1030 whole.co
  unbundle seen/0 gfx1030 ours.co
  sections whole.co | grep -q '^\.debug_info'
  assert_same_text <(sections whole.co | grep -v '^\.debug_') <(sections ours.co)
  "$LLVM/llvm-strip" --strip-debug -o theirs.co whole.co
  assert_same_text <(sections theirs.co | cut -d ' ' -f 1,2) <(sections ours.co | cut -d ' ' -f 1,2)
  assert_same_text <(readelf -lsW whole.co | grep -v 'section headers') \
    <(readelf -lsW ours.co | grep -v 'section headers')
  assert_same_text <("$LLVM/llvm-objdump" -d - <whole.co) <("$LLVM/llvm-objdump" -d - <ours.co)
  repack -o bare.co --strip-debug whole.co
  cmp bare.co ours.co
  need_comgr
  [[ $(comgr-oracle kernels ours.co | xargs) == 'first first_too' ]]
}

@test "a code object that is not linked yet loses its debug sections and their relocations" {
  device_object first.hip gfx1030 whole.o -g
  repack -o stripped.o --strip-debug whole.o
  readelf -SW whole.o | grep -q '\.rela\.debug_info'
  run -1 grep debug <(readelf -SW stripped.o)
  "$LLVM/ld.lld" -shared --strip-debug whole.o -o theirs.co
  "$LLVM/ld.lld" -shared stripped.o -o ours.co
  assert_same_text <("$LLVM/llvm-objdump" -d -s -j .text -j .rodata -j .note - <theirs.co) \
    <("$LLVM/llvm-objdump" -d -s -j .text -j .rodata -j .note - <ours.co)
}

@test "--debug-dir keeps the debug information where a symbolizer finds it" {
  repack -o stripped.so --debug-dir 'debug files' lib.so
  [[ $(find 'debug files' -type f | wc -l) == 9 ]]
  start stripped.so
  unbundle seen/1 gfx90a:xnack- ours.co
  unbundle second.hipfb gfx90a:xnack- whole.co
  cmp whole.co "debug files/$(readelf -p .gnu_debuglink ours.co | grep -o 'gfx90a.*\.debug')"
  local address
  address=0x$(address_of whole.co second)
  "$LLVM/llvm-symbolizer" --obj=ours.co "$address" | grep -q '^??'
  cp ours.co 'debug files'
  "$LLVM/llvm-symbolizer" --obj='debug files/ours.co' "$address" | grep -q 'second.hip:4'
}

@test "objects of -fgpu-rdc lose architectures, and still link" {
  local driver
  for driver in --no-offload-new-driver --offload-new-driver; do
    [[ $driver == --no-* ]] || ((MAJOR >= 22)) || continue
    local flags=(-fgpu-rdc "$driver" -fPIC)
    hip "${flags[@]}" --offload-arch={gfx1030,gfx908} -c first.hip -o whole.o
    warns 'no compressed form' -o thin.o --arch gfx908 --compress max whole.o
    (($(size thin.o) < $(size whole.o) - 2000))
    run -1 grep -a 'target-cpu.*gfx1030' thin.o
    refuses 1 'no code for gfx1030, only for gfx908' --arch gfx1030 thin.o
    "$LLVM/clang++" -B "$LLVM" --hip-link -no-hip-rt -nogpulib "${flags[@]}" --offload-arch=gfx908 -shared \
      -Wl,--build-id thin.o host.o -o rdc.so
    hip-registry ./rdc.so built | grep '^kernel first_too' >kernels
    repack -o small.so rdc.so
    hip-registry ./small.so packed | grep '^kernel first_too' | cmp - kernels
    unbundle built gfx908 wanted
    unbundle packed gfx908 found
    cmp wanted found
    (($(size packed) < $(size built)))
  done
}

@test "an offload binary loses its image's debug information" {
  local packager=$LLVM/llvm-offload-binary
  [[ -x $packager ]] || packager=$LLVM/clang-offload-packager
  unbundle first.hipfb gfx1030 a.co
  unbundle first.hipfb gfx90a:xnack- b.co
  "$packager" -o both --image=file=a.co,triple=amdgcn-amd-amdhsa,arch=gfx1030,kind=hip \
    --image=file=b.co,triple=amdgcn-amd-amdhsa,arch=gfx90a:xnack-,kind=hip
  repack -o stripped --strip-debug both
  repack -o wanted --strip-debug b.co
  "$packager" stripped --image=file=found,arch=gfx90a:xnack-
  cmp wanted found
  refuses 1 'none of its offload binaries would be left' --arch gfx908 --allow-missing both
}

@test "a container that stays counts for the runtime that the result needs" {
  bundle_of generic gfx11-generic
  repack -o generic.ccob --compress fast generic
  { wrapped one first.hipfb && wrapped two generic.ccob && echo '.data; .quad two'; } | assemble some.o
  repack -o out.o --compress off some.o | grep -q 'ROCm 7.0'
  { wrapped one first.hipfb && unwrapped two generic.ccob; } | assemble some.o
  cc -shared some.o -o some.so
  repack -o out.so --compress off some.so | grep -q 'ROCm 7.0'
}

@test "--per-arch does not write over its input" {
  mkdir gfx90a
  bundle_of gfx90a/k.hipfb gfx90a gfx1030
  run -1 repack -o . --per-arch gfx90a/k.hipfb
  [[ $(targets_in gfx90a/k.hipfb) == 'gfx1030 gfx90a' ]]
}

@test "a family, or PTX, keeps the code for later GPUs, and LTO IR covers none" {
  need nvcc cuobjdump
  cuda_source >k.cu
  nvcc -fatbin k.cu -gencode=arch={'compute_100a,code=sm_100a','compute_103a,code=sm_103a'} \
    -gencode=arch={'compute_90a,code=compute_90a','compute_80,code=compute_80'}
  repack -o out --arch sm_100f k.fatbin
  [[ $(images out) == 'sm_100a.cubin sm_103a.cubin sm_80.ptx' ]]
  repack -o out --arch 9.0+PTX k.fatbin
  [[ $(images out) == 'sm_80.ptx sm_90a.ptx' ]]
  nvcc -dc k.cu -gencode 'arch=compute_80,code=[sm_80,lto_80]'
  refuses 1 'no code for sm_90' --arch sm_90 k.o
}

@test "a file with no device code is copied" {
  run -0 repack -o copy.so libruntime.so
  [[ $output == *'no device code'* ]]
  cmp libruntime.so copy.so
}

@test "wrong calls are refused" {
  refuses 2 'takes one file' lib.so lib.so
  refuses 2 'not both' --strip-debug --debug-dir debug lib.so
  refuses 2 'not a GPU architecture' --arch vega lib.so
  refuses 2 'not a compression mode' --compress 23 lib.so
  refuses 2 '--jobs takes a number' -j 0 lib.so
  refuses 2 'must be a regular file' -o /dev/null lib.so
  run -2 repack lib.so
}

@test "a bundle that would unpack past the limit is refused before it is unpacked" {
  refuses 2 '(see --max-size)' --compress off --max-size 1000 first.ccob
  repack -o out --compress off --max-size 100000 first.ccob
  perl -0777 -pe 's/^CCOB..(..)(....)..../pack "a4 v a2 Q< Q<", "CCOB", 3, $1, unpack("V", $2) + 8, 1 << 40/se' first.ccob >bomb
  refuses 2 'over the limit of 4294967296' bomb
  refuses 2 'too short for the size it declares' --max-size 2000000000000 bomb

  perl -e 'print "__CLANG_OFFLOAD_BUNDLE__", pack("Q< Q< Q< Q</a", 1, 64, 1 << 24, "zeros"), "\0" x (1 << 25)' >zeros
  repack -o one zeros
  cat one one one one >four
  refuses 2 'together unpack to more than the limit' --max-size 20M four
}

@test "a bundle past 4 GiB names the limit, and can be cut down" {
  perl -e 'print "__CLANG_OFFLOAD_BUNDLE__", pack "Q< (Q< Q< Q</a)2", 2, 4096, 5, "$ARGV[0]-gfx900", 8192, 1 << 32, "$ARGV[0]-gfx906"' \
    "$DEVICE" >large
  poke large 4096 a5 small
  truncate -s $((8192 + (1 << 32))) large
  refuses 2 'more than the limit of 4294967296 bytes (see --max-size)' large
  repack -o thin --max-size 5000000000 --arch gfx900 large
  unbundle thin gfx900 found
  [[ $(<found) == small ]]
}

@test "permissions are kept, and a link that is repacked in place stays one" {
  chmod 4751 lib.so
  (umask 077 && repack -o small.so lib.so)
  [[ $(stat -c %a small.so) == 4751 ]]
  cp lib.so original.so
  ln -s lib.so link.so
  repack -o link.so lib.so
  [[ ! -L link.so ]]
  cmp lib.so original.so
  ln -sf lib.so link.so
  repack -o link.so link.so
  [[ -L link.so ]]
  cmp lib.so small.so
}

@test "a kill or a full disk harms neither the input nor an earlier output" {
  cp lib.so original.so
  echo earlier >out.so
  ls -A >listing
  local out
  for out in lib.so out.so; do
    run -137 with_fault kill 9000 -o "$out" lib.so
    run -1 with_fault full 9000 -o "$out" lib.so
    [[ $output == *"$out: cannot write: No space left on device"* ]]
    FAULT_NAMED=1 run -1 with_fault full 9000 -o "$out" lib.so
    run -1 with_fault full 100 -o "$out" --debug-dir debug lib.so
    rmdir debug
    run -1 prlimit --fsize=8192 offcut-bundle repack -o "$out" lib.so
    [[ $output == *'File too large'* ]]
  done
  cmp lib.so original.so
  [[ $(<out.so) == earlier ]]
  # shellcheck disable=SC2012  # the names are ours
  ls -A | diff - listing
  FAULT_NAMED=1 with_fault none 999999999 -o out.so lib.so
  assert_starts out.so "${PACKED[@]}"
}

@test "an output that does not read back right is not given its name" {
  repack -o good.so lib.so
  repack -o plain.so --arch gfx1030 lib.so
  local file section at flags finding
  while IFS='|' read -r file section at flags finding; do
    [[ -z $section ]] || at=$(($(section_offset "$file" "$section") + at))
    run -1 with_fault flip $((at)) -o out.so "$flags" lib.so
    [[ $output == *'failed its check when read back: '*"$finding"* && ! -e out.so ]]
  done <<'END'
plain.so|.hip_fatbin|6000|--arch=gfx1030|its device code differs
good.so|.hip_fatbin|12|--compress=fast|it cannot be unpacked
good.so|.hip_fatbin|17|--compress=fast|does not hold the bytes that were written
good.so|.eh_frame|9|--compress=fast|other bytes have changed in .eh_frame
good.so|.hipFatBinSegment|33|--compress=fast|the number of wrappers has changed
good.so||64 + 3 * 56 + 9|--compress=fast|the loader would not map .eh_frame_hdr
END
}

@test "a progress bar is shown on a terminal only" {
  need script
  TERM=xterm script -qec 'offcut-bundle repack -o out first.hipfb' /dev/null >shown </dev/null
  grep -q 'repacking \[#*\] 100%' shown
  run -0 --separate-stderr repack -o out first.hipfb
  [[ -z $stderr ]]
}

@test "CUDA objects, archives and libraries keep the same SASS for the architectures that stay" {
  need nvcc cuobjdump nvdisasm
  cuda_source >k.cu
  nvcc -c -Xcompiler -fPIC k.cu -gencode 'arch=compute_80,code=[sm_80,compute_80]' -gencode arch=compute_90,code=sm_90
  ar rc k.a k.o
  link_with bfd library k.so k.o
  sass k.o -arch sm_90 >wanted
  local file codec
  for file in k.o k.a k.so; do
    repack -o "thin-$file" --arch sm_90 --compress max "$file"
    [[ $(images "thin-$file") == sm_90.cubin ]]
    sass "thin-$file" | cmp - wanted
    (($(size "thin-$file") < $(size "$file")))
    repack -o again --arch sm_90 --compress max "thin-$file"
    cmp again "thin-$file"
  done
  start k.so | grep ^kernel >kernels
  assert_starts thin-k.so seen/0
  sass seen/0 | cmp - wanted

  for codec in lz4 zstd; do
    run -0 repack -o packed.so --compress fast --codec "$codec" --arch sm_90 k.so
    [[ $output == *"needs driver $(offcut-check --json packed.so | jq -r '.files[0].min_driver.version') or later"* ]]
    sass packed.so | cmp - wanted
  done
  repack -o plain.so --compress off k.so
  start plain.so
  grep -qa '\.entry scale' seen/0
  assert_same_text <(cuobjdump -ptx k.so | sed -n '/^.version/,$p' | grep -v '^compressed') \
    <(cuobjdump -ptx plain.so | sed -n '/^.version/,$p' | grep -v '^compressed')

  local list wanted
  while IFS='|' read -r list wanted; do
    repack -o out.o --arch "$list" k.o
    [[ $(images out.o) == "$wanted" ]]
  done <<'END'
sm_86|sm_80.cubin
sm_120|sm_80.ptx
compute_90|sm_80.ptx
9.0+PTX|sm_80.ptx sm_90.cubin
80-real;90-real|sm_80.cubin sm_90.cubin
END
  refuses 1 'no code for sm_75, only for ' --arch sm_75 k.o
  repack -o parts --per-arch k.so
  [[ $(images parts/sm_80/k.so) == sm_80.cubin && $(images parts/sm_90/k.so) == sm_90.cubin ]]
}

@test "relocatable CUDA code is repacked and stripped before and after the device link" {
  need nvcc cuobjdump nvdisasm
  cuda_source >k.cu
  nvcc -dc -lineinfo -Xcompiler -fPIC -arch=sm_90 k.cu
  repack -o small.o --strip-debug --compress max k.o
  nvcc -dlink -Xcompiler -fPIC -arch=sm_90 small.o -o linked.o
  link_with lld library k.so small.o linked.o
  nvcc -dlink -cubin -arch=sm_90 k.o -o wanted.cubin
  repack -o plain.so --compress off k.so
  start plain.so | grep -qx 'kernel scale'
  assert_same_text <(sass wanted.cubin) <(sass seen/0)
}

@test "cubins and PTX lose their debug information, and keep their code" {
  need nvcc cuobjdump nvdisasm
  cuda_source >k.cu
  nvcc -ptx -lineinfo -arch=sm_80 k.cu -o lines.ptx
  nvcc -ptx -G -arch=sm_80 k.cu -o debug.ptx
  ptxas -lineinfo -arch=sm_80 lines.ptx -o lines.cubin
  ptxas -g -arch=sm_100 debug.ptx -o debug.cubin
  local name
  for name in lines debug; do
    repack -o stripped.cubin --debug-dir "$name" "$name.cubin"
    cmp "$name"/sm_*.debug "$name.cubin"
    (($(size stripped.cubin) < $(size "$name.cubin") - 500))
    assert_same_text <(sass "$name.cubin") <(sass stripped.cubin)
    assert_same_text <(cuobjdump -res-usage "$name.cubin") <(cuobjdump -res-usage stripped.cubin)
    nvdisasm -g "$name.cubin" | grep -q 'k.cu", line'
    nvdisasm -g stripped.cubin >text
    run -1 grep 'k.cu", line' text
  done
  repack -o stripped.ptx --strip-debug lines.ptx
  run -1 grep -E '\.(loc|file)\s|debug_str' stripped.ptx
  ptxas -arch=sm_80 lines.ptx -o wanted.cubin
  ptxas -arch=sm_80 stripped.ptx -o found.cubin
  assert_same_text <(sass wanted.cubin) <(sass found.cubin)
  warns 'PTX from -G keep' -o same.ptx --strip-debug debug.ptx
  cmp debug.ptx same.ptx
}

@test "the empty module of nvcc's link is not asked for an architecture" {
  need nvcc
  echo '__global__ void k() {} int main() { k<<<1, 1>>>(); }' >k.cu
  nvcc -c k.cu -gencode=arch={'compute_80,code=sm_80','compute_90,code=sm_90'}
  nvcc k.o -o program
  offcut-bundle repack --per-arch -o parts program
  [[ $(echo parts/*) == "parts/sm_80 parts/sm_90" ]]
  offcut-check --arch sm_90 parts/sm_90/program
  run -1 offcut-check --arch sm_80 parts/sm_90/program
  run -1 offcut-bundle repack --arch sm_75 -o none program
}
