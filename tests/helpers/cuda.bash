# shellcheck shell=bash
# Compares CUDA builds through NVIDIA's cuobjdump. Load after common.

# shellcheck disable=SC2034  # the suites use it
CUDA_FIXTURES=$ROOT/tests/fixtures/cuda

cuda_setup() {
  common_setup
  need nvcc cuobjdump nvdisasm jq python3
}

# assert_same_sass STOCK OTHER: both files have the same kernels for the same architectures, at least one, with
# the same instructions and resources.
assert_same_sass() {
  "$ROOT/tests/tools/compare-sass" "$1" "$2" >comparison.json
  jq -e '.kernels > 0 and .missing + .resources + .instructions == []' comparison.json >/dev/null && return
  cat comparison.json >&2
  return 1
}

# The launcher's latest command was built by Offcut in several parts, and met the jq condition if one is given.
# shellcheck disable=SC2120  # the suites pass one
assert_parts() {
  assert_report ".result == \"split\" and .fallback == null and .whole == null and .parts > 1 and (${1:-true})"
}

# assert_whole TEXT: it was built by Offcut with a module in one piece, for a reason that contains the text.
assert_whole() {
  assert_report ".result == \"split\" and .fallback == null and .parts > 0 and (.whole | contains(\"$1\"))"
}

# nvcc_both ARG...: makes stock.out with $NVCC, and split.out through the launcher, and checks that both print the
# same. --keep gives the stock build stable names too.
nvcc_both() {
  mkdir -p kept
  "${NVCC:-nvcc}" --keep --keep-dir kept "$@" -o stock.out >stock.stdout 2>stock.log
  offcut "${NVCC:-nvcc}" "$@" -o split.out >split.stdout 2>split.log || { cat split.log >&2 && return 1; }
  diff stock.stdout split.stdout
  diff stock.log split.log
}

# edited_nvcc SED-SCRIPT: makes bin/nvcc, whose dry run is nvcc's after the script.
edited_nvcc() {
  mkdir -p bin
  printf '%s\n' "$1" >bin/plan.sed
  cat >bin/nvcc <<END
#!/bin/bash
[[ \$1 == --dryrun ]] || exec "$(command -v nvcc)" "\$@"
"$(command -v nvcc)" "\$@" 2>&1 | sed -f "$PWD/bin/plan.sed" >&2
END
  chmod +x bin/nvcc
}

# Prints a unit with two kernels of its own and two instances of a template.
small_cuda_source() {
  cat <<'END'
__device__ int shared_counter;
__global__ void scale(float *p) { p[threadIdx.x] *= 1001.f; }
__global__ void count(int *p) { *p = ++shared_counter; }
template <int N> __global__ void add(int *p) { *p += N; }
void launch(int *p) { add<1><<<1, 1>>>(p); add<2><<<1, 1>>>(p); }
END
}
