#!/usr/bin/env bats
# Objects that `ld -r` has joined: one source file's architectures must not stand in for another's.
# needs: jq llvm python3
load ../helpers/common
load ../helpers/format
load ../helpers/bundle
load ../helpers/check

setup() {
  check_setup
  find_compilers
  need_llvm 22
}

# compile NAME ARCHITECTURES FLAG...: an object with one device variable, and no kernel that could be missed.
compile() {
  echo "__attribute__((device)) int $1 = 1;" >"$1.hip"
  "$LLVM/clang++" -nogpuinc -nogpulib -B "$LLVM" "--offload-arch=$2" "${@:3}" -c "$1.hip"
}

@test "an architecture that one source file lacks is found, with either driver and linker" {
  local flags linker source
  for flags in -fno-gpu-rdc "-fgpu-rdc --no-offload-new-driver" "-fgpu-rdc --offload-new-driver"; do
    for source in a:gfx1030 b:gfx90a {c,d}:gfx1030,gfx90a; do
      # shellcheck disable=SC2086  # a list
      compile "${source%:*}" "${source#*:}" $flags
    done
    for linker in ld "$LLVM/ld.lld"; do
      "$linker" -r a.o b.o -o apart.o
      "$linker" -r a.o c.o -o partly.o
      "$linker" -r c.o d.o -o whole.o
      strip -g apart.o partly.o whole.o
      assert_check 1 missing-architecture --ignore not-examined --arch gfx90a apart.o
      assert_check 1 missing-architecture --ignore not-examined --arch gfx90a partly.o
      assert_clean --ignore not-examined --arch gfx1030 partly.o
      assert_clean --ignore not-examined --arch gfx1030,gfx90a whole.o
      run -1 offcut-bundle repack -o out.o --arch gfx90a apart.o
      run -1 offcut-bundle repack -o out.o --arch gfx90a partly.o
      offcut-bundle repack -o out.o --arch gfx90a whole.o
      assert_listing out.o '[.targets[].target] == ["gfx90a"] and .not_examined == []'
    done
  done
}

@test "members of an archive that have one name are two source files" {
  mkdir one two
  compile a gfx1030 -fgpu-rdc --no-offload-new-driver -o one/k.o
  compile b gfx90a -fgpu-rdc --no-offload-new-driver -o two/k.o
  ar q lib.a one/k.o two/k.o
  assert_check 1 missing-architecture --ignore not-examined --arch gfx90a lib.a
}

@test "where the seams cannot be told, the object is not examined, and repack drops nothing" {
  need nvcc
  local file cuda=(-x cuda -w "--cuda-path=$(cuda_bin)/.." -fgpu-rdc --offload-new-driver)
  compile a sm_80 "${cuda[@]}"
  compile b sm_86 "${cuda[@]}"
  compile c sm_80,sm_86 "${cuda[@]}"
  compile d sm_80,sm_86 "${cuda[@]}"
  ld -r c.o d.o -o whole.o
  assert_clean --arch sm_80,sm_86 c.o whole.o
  offcut-bundle repack -o out.o --arch sm_86 whole.o
  assert_listing out.o '[.containers[].entries[].target] == ["sm_86", "sm_86"]'

  "$LLVM/ld.lld" -r a.o b.o -o apart.o
  strip -g apart.o -o stripped.o
  ar rc lib.a c.o apart.o
  for file in apart.o stripped.o lib.a; do
    assert_check 1 not-examined --arch sm_80 $file
    assert_listing $file '[.not_examined[].reason] == ["joined"]'
    run -1 offcut-bundle repack -o thin --arch sm_86 $file
    [[ $output == *"may join several objects"* && ! -e thin ]]
    offcut-bundle repack -o out --strip-debug $file
  done
}
