#!/usr/bin/env bats
# What the report records of nvcc's steps and kernels.
# needs: jq
# shellcheck disable=SC2016  # the dollars are jq's
load ../helpers/common
load ../helpers/cuda

@test "nvcc's kernels have shares of cicc's time, and a reused module saves all of that" {
  common_setup
  need nvcc jq
  { small_cuda_source && echo 'int host_only() { return 1234; }'; } >k.cu
  offcut nvcc -arch=sm_80 -c k.cu
  assert_parts '(.slowest_kernels | length == 4 and all(.architecture == "compute_80" and (.measured | not))) and
    (.cpu_seconds_by_kind | .cicc > 0 and .ptxas > 0 and .preprocess > 0 and .host_front_end > 0 and .host_whole > 0)'
  sed -i 's/1234/4321/' k.cu
  offcut nvcc -arch=sm_80 -c k.cu
  assert_parts '.cpu_seconds_by_kind.cicc == null and .slowest_kernels == []'
  offcut nvcc -arch=sm_80 -c k.cu
  jq -es '.[0].cpu_seconds_by_kind as $cold | .[1].saved_cpu_seconds >= $cold.cicc + $cold.ptxas - 0.001 and
    .[2].saved_cpu_seconds > .[1].saved_cpu_seconds + .[1].cpu_seconds_by_kind.preprocess' "$OFFCUT_REPORT"
  offcut --summary "$OFFCUT_REPORT" | grep -E '^ +~[0-9.]+ m?s  scale\(float\*\)  in k.cu$'
}
