# shellcheck shell=bash
# Host code that registers kernels and variables, and faults to plant in it. Load after check.

# assert_differs ID TEXT REFERENCE... NEW: every error has that ID, and one has the text.
assert_differs() {
  assert_check 1 "$1" --against "${@:3}"
  jq -e --arg text "$2" 'any(.findings[]; .severity == "error" and (.message | contains($text)))' result.json \
    >/dev/null && return
  echo "no error has '$2': $(jq -c '[.findings[].message]' result.json)" >&2
  return 1
}

# Prints a source for either vendor. With -DFEWER or -DLARGER, only its host code changes.
registering_source() {
  cat <<'END'
#if defined __HIP_DEVICE_COMPILE__ || defined __CUDA_ARCH__
#undef FEWER
#undef LARGER
#endif
extern "C" __global__ void kernel1(int *p) { *p = 1; }
extern "C" __global__ void kernel2(int *p) { *p = 2; }
#ifndef FEWER
extern "C" __global__ void kernel3(int *p) { *p = 3; }
#endif
__device__ int variable1[2], variable2[2];
#ifdef LARGER
__managed__ int managed[4];
#else
__managed__ int managed[3];
#endif
int main() {}
END
}

# swap_names OBJECT OUT STEM [SECTION]: the host code has STEM1 where it had STEM2, and the reverse.
swap_names() {
  plant "$1" "$2" "[replace(b'$3%d\\0' % a, b'$3%d\\0' % b, contents('${4:-.rodata.str1.1}')) for a, b in ((1, 0), (2, 1), (0, 2))]"
}
