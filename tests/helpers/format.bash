# shellcheck shell=bash
# Makes code objects and host objects with whichever clang is installed, and with no ROCm headers.

# Sets COMPILERS to the LLVM bin folders that can build HIP, oldest first, and selects the newest.
find_compilers() {
  local dir dirs=(/usr/lib/llvm-{15..40}/bin "${ROCM_PATH:-/opt/rocm}/llvm/bin")
  [[ -z ${OFFCUT_TEST_LLVM:-} ]] || IFS=: read -ra dirs <<<"$OFFCUT_TEST_LLVM"
  uses llvm
  COMPILERS=()
  for dir in "${dirs[@]}"; do
    [[ -x $dir/clang++ && -x $dir/ld.lld && -x $dir/clang-offload-bundler && -x $dir/llvm-readelf ]] || continue
    COMPILERS+=("$dir")
  done
  ((${#COMPILERS[@]})) || skip "no LLVM 15 or later with clang, lld and clang-offload-bundler is installed"
  use_compiler "${COMPILERS[-1]}"
}

# Sets LLVM to the folder and MAJOR to its version.
use_compiler() {
  LLVM=$1
  MAJOR=$("$LLVM/clang++" -dumpversion)
  MAJOR=${MAJOR%%.*}
  echo "with $LLVM"
}

need_llvm() {
  ((MAJOR >= $1)) || skip "LLVM $1 or later is not installed"
}

need_comgr() {
  uses comgr
  [[ -n ${OFFCUT_TEST_COMGR:-} ]] || skip "OFFCUT_TEST_COMGR does not name a comgr library, 2.8 or later"
}

# kernels NAME...: prints a HIP source file.
kernels() {
  local name
  cat <<'EOF'
struct dim3 { unsigned x, y, z; };
extern "C" int hipLaunchKernel(const void *, dim3, dim3, void **, unsigned long, void *);
extern "C" int hipSetupArgument(const void *, unsigned long, unsigned long);
EOF
  for name; do
    echo "extern \"C\" __attribute__((global)) void $name(float *p, int n) { while (n--) p[n] *= p[n / 3]; }"
  done
}

hip() {
  "$LLVM/clang++" -x hip -nogpuinc -nogpulib -B "$LLVM" "$@"
}

# device_object SOURCE TARGET OUT [FLAG...]: compiles, but does not link.
device_object() {
  hip -O2 --cuda-device-only --offload-arch="$2" -S -o "$3.s" "${@:4}" "$1"
  "$LLVM/clang++" --target=amdgcn-amd-amdhsa -mcpu="$2" -nogpulib -Qunused-arguments -c -o "$3" "${@:4}" "$3.s"
}

# code_object TARGET OUT [FLAG...]: a linked code object with the kernels one and two.
code_object() {
  kernels one two >k.hip
  hip -O2 --cuda-device-only --no-gpu-bundle-output --offload-arch="$1" -c -o "$2" "${@:3}" k.hip
}

# host_object SOURCE FATBIN OUT [FLAG...]
host_object() {
  hip --cuda-host-only -cuid=fixed -Xclang -fcuda-include-gpubinary -Xclang "$2" -c -o "$3" "${@:4}" "$1"
}
