#!/usr/bin/env bats
# Puts tests/gpu/run among the suites. Without a GPU these skip; tests/launch/gpu-script.bats then does the building.
# needs: hipcc llvm

run_on_gpu() {
  run "$BATS_TEST_DIRNAME/run" "$1"
  ((status != 77)) || skip "$(sed -n 's/^ok .* # skip //p' <<<"$output" | head -n 1)"
  echo "$output"
  ((status == 0))
}

@test "split and stock programs agree on an NVIDIA GPU, with nvcc" {
  run_on_gpu nvcc
}

@test "split and stock programs agree on an NVIDIA GPU, with clang" {
  run_on_gpu clang
}

@test "split and stock programs agree on an AMD GPU" {
  run_on_gpu hipcc
}
