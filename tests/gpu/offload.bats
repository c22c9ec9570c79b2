#!/usr/bin/env bats
# Offloaded loops on a real GPU. tests/cmake/offload.bats builds the same programs without one, and runs them on PoCL.
# needs: hipcc jq libclang
load ../helpers/common
load ../helpers/package
load ../helpers/runtime

# run_on_gpu DEVICE DRIVER_FILE COMPILER
run_on_gpu() {
  [[ -e $2 ]] || skip "no usable GPU ($2 does not exist)"
  [[ -e $BUILD/bin/offcut-extract ]] || skip "offcut-extract was not built"
  install_package
  package_setup "$3"
  # The drivers map memory where ASan wants a gap, and keep it.
  export ASAN_OPTIONS=${ASAN_OPTIONS:-}:protect_shadow_gap=0:detect_leaks=0
  build_device_programs "$1"
  run_device_programs "$1" vector stencil sizes boxes conditional reductions overlap chain long_gather long_mix \
    threads forked
}

@test "offloaded loops give the plain results on an NVIDIA GPU" {
  run_on_gpu cuda /dev/nvidiactl nvcc
}

@test "offloaded loops give the plain results on an AMD GPU" {
  run_on_gpu hip /dev/kfd hipcc
}
