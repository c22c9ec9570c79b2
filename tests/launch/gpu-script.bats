#!/usr/bin/env bats
# tests/gpu/run, as far as it goes without a GPU: all its builds, and its verdicts on mocks of the programs.
# needs: cuobjdump hipcc jq llvm python3
load ../helpers/common
load ../helpers/cuda

GPU=$ROOT/tests/gpu

setup() {
  common_setup
}

assert_all_built() {
  [[ $output == *"# $1 passed, 0 failed, 0 skipped" ]]
}

# Fills programs/nvcc as a build would, with programs that run their kernels on the host.
make_mock_programs() (
  local build=(c++ -std=c++17 -DON_HOST -x c++) variant
  mkdir -p programs/nvcc
  cd programs/nvcc || exit
  "${build[@]}" "$GPU/features.cu" -o features-stock
  "${build[@]}" "$GPU/separable.cu" "$GPU/library.cu" -o separable-stock
  "${build[@]}" "$GPU/loader.cpp" -o loader
  for variant in auto max jit stock-jit; do
    cp features-stock "features-$variant"
  done
  cp separable-stock separable-auto
  touch module-stock module-max
)

# replace VARIANT CODE: the variant becomes a script, in which `real` is the right program.
replace() {
  rm "programs/nvcc/features-$1"
  printf '#!/bin/sh\nreal() { ./right "$@"; }\n%s\n' "$2" >"programs/nvcc/features-$1"
  chmod +x "programs/nvcc/features-$1"
}

# assert_failures NAME...: exactly these checks fail.
assert_failures() {
  run -1 "$GPU/run" --run-only --dir programs
  diff <(printf '%s\n' "$@") <(sed -n 's/^not ok [0-9]* nvcc: //p' <<<"$output")
}

@test "a static Offcut is found in build-static, and builds the programs for nvcc" {
  cuda_setup
  need readelf
  mkdir -p "check out/tests"
  cp -r "$GPU" "check out/tests"
  # Unoptimised, to be quick.
  cmake -S "$ROOT" -B "check out/build-static" -G Ninja -DOFFCUT_STATIC=ON -DCMAKE_BUILD_TYPE=None >/dev/null
  cmake --build "check out/build-static"
  local tool
  for tool in "check out/build-static/bin"/offcut{,-bundle,-split}; do
    run -0 readelf --program-headers --wide "$tool"
    [[ $output == *LOAD* && $output != *INTERP* && $output != *DYNAMIC* ]]
  done

  OFFCUT_TEST_BUILD='' run -0 "check out/tests/gpu/run" --build-only --dir "my programs" nvcc
  [[ ${lines[0]} == "# using $PWD/check out/build-static/bin/offcut" ]]
  assert_all_built 10
  assert_same_sass "my programs"/nvcc/features-{stock,max}
  assert_same_sass "my programs"/nvcc/separable-{stock,auto}
  assert_same_sass "my programs"/nvcc/module-{stock,lz4}
  [[ $(offcut-bundle list --json "my programs"/nvcc/{features,module}-jit |
    jq -c '[.files[].containers[].entries[].target]') == '["compute_80","compute_80"]' ]]
}

@test "the programs build for clang as the CUDA compiler" {
  need nvcc clang++-22
  run -0 "$GPU/run" --build-only clang++-22
  assert_all_built 7
}

@test "the programs build for HIP" {
  need hipcc
  run -0 "$GPU/run" --build-only hipcc
  assert_all_built 7
}

@test "a launcher that does not split fails the build" {
  mkdir -p fake/bin
  printf '#!/bin/sh\n' >nvcc
  # shellcheck disable=SC2016 # The script expands it.
  printf '%s\n' '#!/bin/sh' '[ "$1" = --version ] || echo "{\"parts\":1}" >>"$OFFCUT_REPORT"' >fake/bin/offcut
  chmod +x nvcc fake/bin/offcut
  OFFCUT_TEST_BUILD=fake run -1 "$GPU/run" --build-only ./nvcc
  [[ $output == *"not ok 2 nvcc: build features-auto"$'\n'"#   the launcher made fewer than two parts"* ]]
  run -77 "$GPU/run" no/nvcc
  [[ $output == *"# skip $PWD/no/nvcc is not installed"* ]]
  run -2 "$GPU/run" --run-only --dir empty nvcc
}

@test "the expected values are those of plain C++, and every kind of wrong result fails" {
  need c++
  make_mock_programs
  run -0 "$GPU/run" --run-only --dir programs
  [[ $output == *"# 24 passed, 0 failed, 0 skipped" ]]
  cp programs/nvcc/{features-stock,right}

  # A part with its own copy of a variable; other last bits; a crash after the right output.
  replace auto 'real "$@" | sed "s/^after kernels: 140/after kernels: 100/"'
  replace max 'real "$@" | sed "s/^~ /~ 1/"'
  # shellcheck disable=SC2016 # The script expands them.
  replace jit 'real "$@"; [ "$CUDA_FORCE_PTX_JIT" = 1 ] && [ "$1" != pointers ]'
  assert_failures "variables, auto" "pointers, jit" "arithmetic, max"

  # All builds agree, and are wrong.
  local variant
  rm programs/nvcc/features-*jit
  for variant in stock auto max; do
    replace "$variant" 'real "$@" | sed /pears/d'
  done
  assert_failures "printf, stock" "printf, auto" "printf, max"

  printf '#!/bin/sh\necho "no device" >&2\nexit 1\n' >programs/nvcc/loader
  run -77 "$GPU/run" --run-only --dir programs
  [[ $output == *"# skip no usable GPU (no device)"* ]]
  printf '#!/bin/sh\nexit 139\n' >programs/nvcc/loader
  assert_failures "look for a GPU"
}
