#!/usr/bin/env bats
# The launcher with the plans and options of CUDA 13.3.
# needs: cuobjdump jq nvcc133 python3

load ../../helpers/common
load ../../helpers/cuda

setup() {
  cuda_setup
  need_nvcc133
  small_cuda_source >k.cu
}

@test "a file is split and cached, and an edit compiles one kernel" {
  local flags=(-c k.cu -gencode 'arch=compute_100,code=sm_100' --no-compress)
  OFFCUT_PARTS=2 nvcc_both "${flags[@]}"
  assert_parts '.kernels_compiled == 4'
  cmp stock.out split.out
  OFFCUT_PARTS=2 offcut "$NVCC" "${flags[@]}" -o split.out
  assert_parts '.kernels_compiled == 0'
  cmp stock.out split.out
  sed -i s/1001/1002/ k.cu
  nvcc_both "${flags[@]}"
  assert_parts '.kernels_compiled == 1 and .kernels_cached == 3'
  assert_same_sass stock.out split.out
}

@test "relocatable code with the new options for ptxas" {
  nvcc_both -dc k.cu -gencode arch=compute_90,code=sm_90 --no-compress --fdevice-sanitize memcheck -Xtileiras -v
  assert_parts
  cmp stock.out split.out
}

@test "tile kernels and a file of controls are left to nvcc, and the option is named" {
  local phase
  for phase in -c --tilebc --tilecubin --tilefatbin '-c --simt-only'; do
    # shellcheck disable=SC2086  # one or two words
    run ! offcut "$NVCC" -std=c++20 -arch=sm_100 --enable-tile $phase k.cu
    [[ $output == *"(unsupported-option): "*" is given --enable-tile" ]]
  done
  run ! offcut "$NVCC" -std=c++20 -arch=sm_100 --tile-only -c k.cu
  [[ $output == *"(unsupported-option): "*" is given --enable-tile" ]]
  # Here only cicc reads it.
  touch controls
  run ! offcut "$NVCC" -arch=compute_100 -dlto -dc --apply-controls controls k.cu
  [[ $output == *"(unsupported-option): the compiler is given --apply-controls" ]]
}

@test "-v2 prints nvcc's own steps" {
  run -0 offcut "$NVCC" -v2 -ptx k.cu
  [[ $output == *'#$ _HERE_='* && -s k.ptx ]]
}
