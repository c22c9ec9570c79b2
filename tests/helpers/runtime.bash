# shellcheck shell=bash
# For suites that build programs against liboffcut-rt.

RUNTIME_FIXTURES=$ROOT/tests/fixtures/runtime

# Prints the flags that a program needs if the library was built with sanitizers.
sanitizer_flags() {
  ! grep -q '^OFFCUT_SANITIZE:BOOL=ON' "$BUILD/CMakeCache.txt" ||
    echo -fsanitize=address,undefined -fno-sanitize-recover=all
}

# build_scenarios OUTPUT FLAG...: the flags must find the runtime.
build_scenarios() {
  sed 's/.*/"&\\n",/' "$RUNTIME_FIXTURES/kernels.h" >"${1%/*}/kernels.inc"
  cc -std=c11 -O1 -g -Wall -Wextra -Werror -pthread -I "${1%/*}" "$RUNTIME_FIXTURES"/{scenarios,loops}.c -o "$@" -lm -ldl
}

cuda_include() {
  nvcc --dryrun -c -x cu /dev/null 2>&1 | sed -n 's/^#\$ INCLUDES="-I\([^"]*\)".*/\1/p'
}

# build_driver cuda|hip FOLDER FLAG...: the mock of the vendor's library.
build_driver() {
  mkdir -p "$2"
  local command=(cc -O1 -g -shared -fPIC "$RUNTIME_FIXTURES/driver.c" "${@:3}")
  if [[ $1 == cuda ]]; then
    "${command[@]}" -DCUDA -isystem "$(cuda_include)" -o "$2/libcuda.so.1"
  else
    "${command[@]}" -idirafter "$(hipconfig --path)/include" -o "$2/libamdhip64.so"
  fi
}

# PoCL compiles each kernel once for the file, and leaks inside LLVM.
opencl_setup() {
  export POCL_CACHE_DIR=$BATS_FILE_TMPDIR/pocl
  printf 'leak:%s\n' libpocl libLLVM libclang-cpp libOpenCL >"$BATS_TEST_TMPDIR/leaks"
  export LSAN_OPTIONS=suppressions=$BATS_TEST_TMPDIR/leaks:print_suppressions=0
}

need_pocl() {
  uses pocl
  [[ -e /etc/OpenCL/vendors/pocl.icd ]] || skip "PoCL is not installed"
  export OCL_ICD_VENDORS=pocl.icd
}

# assert_trace FILTER JSON: `launches`, `fallbacks` and `bytes(name)` may be used in the filter.
assert_trace() {
  local found
  # shellcheck disable=SC2016 # jq's variable
  found=$(jq -c 'def of($cat): map(select(.cat == $cat)); def launches: of("launch") | map(.args.device);
    def fallbacks: of("fallback") | map(.args.reason);
    def bytes($name): of("copy") | map(select(.name == $name).args.bytes) | add // 0; '"$1" "$OFFCUT_TRACE")
  [[ $found == "$2" ]] && return
  echo "$1: expected $2, found $found" >&2
  return 1
}

# build_device_programs DEVICE CMAKE_OPTION...: tests/gpu/offload, into "my build", against the package in $PREFIX.
build_device_programs() {
  cmake -Werror=dev -G Ninja -S "$ROOT/tests/gpu/offload" -B "my build" "-DCMAKE_PREFIX_PATH=$PREFIX" \
    "-DCMAKE_C_FLAGS=$(sanitizer_flags)" "-DDEVICES=$1" "${@:2}"
  cmake --build "my build"
}

# run_example DEVICE: all its loops must run there, and give the plain program's results to the last bit.
run_example() {
  rm -f trace.json
  export OFFCUT_TRACE=trace.json
  "my build/example/plain" >plain.txt
  OFFCUT_DEVICE=$1 "my build/example/offloaded" >offloaded.txt
  diff plain.txt offloaded.txt
  assert_trace '[(launches | unique, length), fallbacks]' "[[\"$1\"],101,[]]"
}

run_device_programs() {
  run_example "$1"
  # A hundred steps copy each plate in and out at most once; then comes the product's result.
  assert_trace "bytes(\"in\") <= $((2 * 4 * 256 * 256)) and bytes(\"out\") <= $((3 * 4 * 256 * 256))" true
  OFFCUT_DEVICE=$1 "my build/scenarios" "$1" "${@:2}"
}
