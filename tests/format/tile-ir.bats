#!/usr/bin/env bats
# Tile IR in fat binaries that the fatbinary of CUDA 13.3 wrote: list, extract, repack and the checker.
# needs: jq nvcc133 python3
load ../helpers/common
load ../helpers/bundle
load ../helpers/check

# fatbinary reads only the header of Tile IR. As in nvcc's objects, the tile kernels have a fat binary of their own.
setup() {
  check_setup
  need_nvcc133
  local bin=${NVCC%/*} arch
  { printf '\177TileIR\0\15\3\0\0' && seq -f 'operation %03g' 50; } >k.tilebc
  printf '.version 8.0\n.target sm_80\n.address_size 64\n.visible .entry k() { ret; }\n' >k.ptx
  for arch in 80 90; do
    "$bin/ptxas" -arch=sm_$arch k.ptx -o $arch.cubin
  done
  local cubins=("--image3=kind=elf,sm="{80\,file=80,90\,file=90}.cubin) tile=--image3=kind=tileir,sm=90,file=k.tilebc
  "$bin/fatbinary" -64 --create=tile.fatbin --embedded-fatbin=tile.c --id-suffix=Alt "${cubins[@]}" "$tile"
  "$bin/fatbinary" -64 --create=plain.fatbin -compress=false "$tile"
}

@test "it is listed by name, and extracted as it went in" {
  assert_listing tile.fatbin ".containers[0].entries[2] |
    [.kind, .target, .size, .compression, .kernel_count] == [\"tile-ir\", \"tile_90\", $(wc -c <k.tilebc), \"zstd\", null]"
  offcut-bundle extract tile.fatbin -o out
  cmp out/tile.tile_90.tilebc k.tilebc
  offcut-bundle extract plain.fatbin --arch sm_90 -o out
  cmp -n "$(wc -c <k.tilebc)" out/plain.tile_90.tilebc k.tilebc
}

@test "repack keeps it whatever the GPU, and does not take it for a cubin" {
  local row
  for row in sm_80:sm_80,tile_90 sm_90:sm_90,tile_90 sm_120:tile_90; do
    offcut-bundle repack tile.fatbin --arch "${row%:*}" --compress max -o new.fatbin
    assert_listing new.fatbin "[.containers[0].entries[].target] | join(\",\") == \"${row#*:}\""
    offcut-bundle extract new.fatbin -o out
    cmp out/new.tile_90.tilebc k.tilebc
  done
  run -1 offcut-bundle repack tile.fatbin --arch sm_75 -o new.fatbin
  [[ $output == *"no code for sm_75, only for sm_80, sm_90, Tile IR"* ]]
  offcut-bundle repack plain.fatbin --compress max --strip-debug -o new.fatbin
  cmp plain.fatbin new.fatbin
}

@test "the checker claims neither that it serves a GPU nor that it does not, except before sm_80" {
  assert_check 1 not-examined tile.fatbin --arch sm_80,sm_90
  assert_result '[.findings[].message] == ["it is Tile IR, which the driver compiles"]'
  assert_check 1 not-examined tile.fatbin --arch sm_120
  assert_result 'any(.findings[]; .architecture == "sm_120")'
  assert_check 1 not-examined plain.fatbin --arch sm_80,sm_90
  assert_result '[.findings[].architecture] | sort == ["sm_80", "sm_90", "tile_90"]'
  assert_check 1 "missing-architecture not-examined" tile.fatbin --arch sm_75
}

@test "the wrapper of a unit's tile kernels is found, in an object and in a library" {
  echo 'const void *wrapper(void) { return &__fatDeviceTextAlt; }' >>tile.c
  "$NVCC" -c -Xcompiler -fPIC tile.c
  cc -shared tile.o -o libtile.so
  local file
  for file in tile.o libtile.so; do
    offcut-bundle repack $file --arch sm_90 -o "new-$file"
    assert_listing "new-$file" '.not_examined == [] and [.containers[].entries[].target] == ["sm_90", "tile_90"]'
  done
  assert_listing new-libtile.so '.containers[0].has_wrapper'
}
