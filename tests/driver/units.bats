#!/usr/bin/env bats
# Generated programs of several units, built with the stock compiler and with Offcut, cold and warm. A mock of
# the runtime shows that each launch and each variable reaches its own unit's device code.
# needs: jq llvm nvcc12 older-llvm python3
# shellcheck disable=SC2034  # the generated script uses RELOCATABLE

load ../helpers/common
load ../helpers/format
load ../helpers/launcher
load ../helpers/drivers

setup() {
  common_setup
  need jq python3 c++
}

# seeds COUNT: prints the first few, or ten times as many if thorough.
seeds() {
  if thorough; then seq "$(($1 * 10))"; else seq "$1"; fi
}

# compile FOLDER ARG...
compile() {
  (cd "$1" && "${LAUNCHER[@]}" "${CC[@]}" "${@:2}")
  ((${#LAUNCHER[@]} == 0)) || assert_split
}

# library plain|relocatable OUT OBJECT...
library() {
  if [[ $1 == plain ]]; then
    c++ -shared -o "${@:2}"
  elif [[ $COMPILER == nvcc ]]; then
    "${LAUNCHER[@]}" "${CC[@]}" -dlink -cudadevrt none "${@:3}" -o linked.dlink
    c++ -shared -o "${@:2}" linked.dlink
  else
    "${LAUNCHER[@]}" "${LINK[@]}" -o "${@:2}"
    ((${#LAUNCHER[@]} == 0)) || assert_split
  fi
}

# build_and_run NAME [LAUNCHER]: leaves the libraries in the folder NAME.
build_and_run() {
  echo "$1 build"
  LAUNCHER=("${@:2}")
  # shellcheck disable=SC1091  # it is generated
  source ./build.bash
  c++ -shared -fPIC main.cpp -Wl,--no-as-needed "$PWD"/lib*.so -o main.so
  "$BUILD/tools/run-units" "$PWD/main.so" >printed
  LC_ALL=C sort printed | diff expected -
  mkdir "$1"
  mv lib*.so "$1"
  rm ./*.o
}

# check_programs nvcc|hip|cuda SEED...: all use one cache.
check_programs() {
  local seed
  COMPILER=$1
  for seed in "${@:2}"; do
    echo "seed $seed"
    cd "$(mktemp -d "$BATS_TEST_TMPDIR/seed-$seed-XXXX")" || return
    "$ROOT/tests/tools/generate-units" "$seed" "$COMPILER"
    build_and_run stock
    build_and_run cold offcut
    : >"$OFFCUT_REPORT"
    build_and_run warm offcut
    jq -es 'map(select(.parts_cached > 0 or .steps_cached > 0)) | length >= 4' "$OFFCUT_REPORT"
    offcut-check --against stock cold
    offcut-check --against stock warm
    # clang itself orders the static variables that the host uses by chance.
    [[ $COMPILER != nvcc ]] || diff -r cold warm
  done
}

use_nvcc() {
  CC=("$1" -gencode 'arch=compute_80,code=sm_80' -Xcompiler -fPIC)
  RELOCATABLE=(-rdc=true)
}

@test "each launch reaches its own unit's code with nvcc" {
  need nvcc
  use_nvcc nvcc
  # shellcheck disable=SC2046
  check_programs nvcc $(seeds 2)
}

@test "each launch reaches its own unit's code with nvcc 12" {
  need_nvcc12
  use_nvcc "$NVCC"
  if thorough; then check_programs nvcc 1 2 3 4; else check_programs nvcc 1; fi
}

check_hip() {
  CC+=(--offload-arch=gfx90a -include hip/hip_runtime.h)
  RELOCATABLE=(-fgpu-rdc)
  # shellcheck disable=SC2046
  check_programs hip $(seeds 1)
}

@test "each launch reaches its own unit's code with clang's HIP" {
  find_compilers
  if thorough; then each_driver check_hip; else both_drivers check_hip; fi
}

@test "each launch reaches its own unit's code with clang's CUDA" {
  need nvcc
  find_compilers
  need_llvm 22 # Older ones do not know CUDA 13's fatbinary.
  CC=("$LLVM/clang++" -x cuda -fPIC -Wno-unknown-cuda-version "--cuda-path=$(dirname "$(cuda_bin)")"
    --cuda-gpu-arch=sm_80 -nocudainc -nocudalib -include "$FIXTURES/bare/cuda_bare.h")
  # shellcheck disable=SC2046
  check_programs cuda $(seeds 1)
}
