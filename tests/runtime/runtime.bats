#!/usr/bin/env bats
# liboffcut-rt, under a host file that was written by hand: on host threads, on PoCL, and on mocks of the CUDA
# and HIP libraries. The program, tests/fixtures/runtime/scenarios.c, checks every result and where it was made.
# needs: hipcc jq pocl python3
load ../helpers/common
load ../helpers/runtime

RESULTS=(vector stencil sizes boxes conditional reductions overlap chain short_gather long_mix misuse)

setup_file() {
  local flags
  read -ra flags < <(sanitizer_flags) || true
  build_scenarios "$BATS_FILE_TMPDIR/scenarios" "${flags[@]}" -DOFFCUT_{CUDA,HIP}_FIND=mock_find \
    "$RUNTIME_FIXTURES/images.c" -I "$ROOT/lib/include" -L "$BUILD/lib" -loffcut-rt "-Wl,-rpath,$BUILD/lib" \
    -Wl,--enable-new-dtags
  ! command -v nvcc >/dev/null || build_driver cuda "$BATS_FILE_TMPDIR/cuda" "${flags[@]}"
  ! command -v hipconfig >/dev/null || build_driver hip "$BATS_FILE_TMPDIR/hip" "${flags[@]}"
}

setup() {
  common_setup
  need jq
  opencl_setup
  unset OFFCUT_DEVICE
  export OFFCUT_TRACE=trace.json OFFCUT_THREADS=3
  PATH=$BATS_FILE_TMPDIR:$PATH
}

# use DEVICE
use() {
  export OFFCUT_DEVICE=$1
  case $1 in
    opencl) need_pocl ;;
    cuda) need nvcc ;;
    hip) need hipconfig ;;
  esac
  [[ ! -d $BATS_FILE_TMPDIR/$1 ]] || export LD_LIBRARY_PATH=$BATS_FILE_TMPDIR/$1
}

# share DEVICE: the program loads that mock too.
share() {
  use "$1"
  OWN_DRIVER=$(echo "$BATS_FILE_TMPDIR/$1"/lib*)
  export OWN_DRIVER
}

# passes DEVICE SCENARIO...: with a new trace, and no error noted.
passes() {
  rm -f trace.json
  run -0 scenarios "$@"
  [[ -z $output ]]
}

# Whichever one call of the driver fails, and whether or not the device is then lost, the results are right.
assert_survives_each_failure() {
  local call calls sticky
  MOCK_COUNT=count scenarios any "$@"
  calls=$(<count)
  ((calls > 30))
  for sticky in 0 1; do
    for ((call = 1; call <= calls; call++)); do
      MOCK_FAIL=$call MOCK_STICKY=$sticky scenarios any "$@" >>errors || { echo "at call $call" && return 1; }
    done
  done
  grep -q "loops.c:[0-9]*: $OFFCUT_DEVICE: cannot run the kernel: MOCK_FAULT" errors
  assert_trace 'map(select(.name == "replay")) | length > 10' true
  assert_trace '[launches, fallbacks | unique]' "$(jq -nc '[([env.OFFCUT_DEVICE, "host"] | sort), ["device"]]')"
}

@test "host threads give the plain loops' results, and copy nothing" {
  use host
  passes host "${RESULTS[@]}" threads forked rounding
  assert_trace '[(launches | unique), bytes("in"), bytes("out")]' '[["host"],0,0]'
}

@test "host threads do each iteration once, whatever the pauses between loops" {
  use host
  OFFCUT_TRACE='' passes host bursts
  OFFCUT_TRACE='' OFFCUT_THREADS=70 passes host sizes reductions
}

@test "OpenCL gives the plain loops' results" {
  use opencl
  passes opencl "${RESULTS[@]}" threads
  assert_trace '[launches, fallbacks | unique]' '[["opencl"],["overlap"]]'
}

@test "the CUDA plugin gives the plain loops' results on a mock driver" {
  use cuda
  passes cuda "${RESULTS[@]}" threads
  assert_trace 'launches | unique' '["cuda"]'
}

@test "the HIP plugin gives the plain loops' results on a mock runtime" {
  use hip
  passes hip "${RESULTS[@]}" threads
  assert_trace 'launches | unique' '["hip"]'
}

@test "a plugin takes the vendor's library that the program has loaded, under any name, and no second one" {
  local row device name
  mkdir torch.libs
  for row in hip:libamdhip64.so.6 hip:libamdhip64.so.99 hip:libamdhip64-1a2b3c4d.so.6.4 cuda:libcuda.so.580.1; do
    device=${row%:*} name=${row#*:}
    share "$device"
    cp "$OWN_DRIVER" "torch.libs/$name"
    OWN_DRIVER=torch.libs/$name LD_DEBUG=files LD_DEBUG_OUTPUT=$name passes "$device" own_start vector
    [[ $(sed -n 's/.*calling init: \(.*lib\(amdhip64\|cuda\).*\)/\1/p' "$name".[0-9]*) == "torch.libs/$name" ]]
  done
}

@test "a loaded library that is too old keeps loops on the host, and one with a like name is passed over" {
  share hip
  echo 'void mock_start(void) {}' | cc -shared -x c - -o libamdhip64.so.4
  OWN_DRIVER=./libamdhip64.so.4 run -0 scenarios host own_start vector
  [[ $output == *"hip: ./libamdhip64.so.4 has no function hipInit" ]]
  share cuda
  mv libamdhip64.so.4 libcudart.so.13
  OWN_DRIVER=./libcudart.so.13 passes cuda own_start vector
}

@test "loops run on the device while the program captures a graph, and do not spoil it" {
  local device
  for device in cuda hip; do
    share "$device"
    passes "$device" own_capture
  done
}

@test "copies and kernels do not queue behind the program's streams" {
  local device
  for device in cuda hip; do
    share "$device"
    passes "$device" own_kernel
  done
}

@test "after the program resets the device, results are right and its new memory is left alone" {
  local device
  for device in cuda hip; do
    share "$device"
    run -0 scenarios "$device" own_reset
    [[ $output == *"the program has reset the device" ]]
  done
}

@test "hipGetLastError has the program's errors, and none of the plugin's" {
  share hip
  MOCK_MEMORY=100000 run -0 scenarios hip own_error
  [[ $output == *"hip: cannot allocate memory"* ]]
}

@test "a GPU whose kernels lock the host out of managed memory is not shared with the program" {
  share cuda
  MOCK_EXCLUSIVE=1 passes cuda vector
  MOCK_EXCLUSIVE=1 run -0 scenarios host own_start vector
  [[ $output == *"cuda: the program uses this GPU itself"* ]]
}

@test "only the bytes that are read go in, and only those written come back" {
  use opencl
  passes opencl vector
  assert_trace '[bytes("in"), bytes("out")]' '[8000,4000]'
  # 6 rows of 10, out of 8 rows of 12: all but the corners are read.
  passes opencl stencil
  assert_trace '[bytes("in"), bytes("out")]' "[$((4 * (8 * 12 - 4))),$((4 * 6 * 10))]"
}

@test "a chain of loops over registered buffers copies once" {
  use opencl
  passes opencl chain
  assert_trace '[(launches | length), bytes("in"), bytes("out")]' '[6,8000,4000]'
  passes opencl short_gather
  assert_trace '[bytes("in"), bytes("out")]' '[1600,400]'
}

@test "a very long chain is fetched on the way, which bounds the journal" {
  use hip
  passes hip long_gather
  assert_trace '[(launches | length), bytes("in"), bytes("out")]' "[5000,$((5001 * 400)),800]"
}

@test "a failure of any CUDA call leaves the right results" {
  use cuda
  assert_survives_each_failure vector short_gather
}

@test "a failure of any HIP call leaves the right results" {
  use hip
  assert_survives_each_failure short_gather chain
}

@test "a device that is lost amid mixed loops and buffers leaves the right results" {
  use hip
  local call
  for ((call = 10; call < 1000; call += 33)); do
    MOCK_FAIL=$call MOCK_STICKY=1 scenarios any short_mix{,,,,,,,,,,,} >/dev/null
  done
  assert_trace 'map(select(.name == "replay")) | length > 10' true
}

@test "a loop that does not fit the device runs on the host, and the next uses the device again" {
  use hip
  MOCK_MEMORY=100000 run -0 scenarios any large vector
  [[ $output == "loops.c:"*": hip: cannot allocate memory: MOCK_OTHER (2)" ]]
  assert_trace launches '["host","hip"]'
}

@test "a device that the program has no code for is named" {
  use hip
  NO_IMAGE=1 run -0 scenarios host vector
  [[ $output == *"hip: the program has no code for gfx90a:sramecc+:xnack-" ]]
}

@test "a child process has the results that were on the device, and uses host threads" {
  use opencl
  passes opencl forked
  assert_trace '[launches, map(select(.name == "replay").args.detail) | sort]' \
    '[["host","opencl","opencl"],["the device was opened before fork()"]]'
}

@test "a fork while another thread waits for the device does not hang the child" {
  use hip
  MOCK_DELAY=30000 passes hip forked_meanwhile
}

@test "another rounding mode keeps a loop on the host" {
  use opencl
  passes opencl rounding
  assert_trace '[launches, fallbacks]' '[["opencl","host"],["rounding"]]'
}

@test "later versions, wild ranges and modules that do not build are refused, with their reasons" {
  use opencl
  run -0 scenarios any refusals
  [[ $output == *".c:7: opencl: cannot build the module: OpenCL error -11: "*undeclared* ]]
  assert_trace fallbacks '["version","arguments","dependence","target","device"]'
  assert_trace 'last.args.file' '"o\"d\\d\n�é.c"'
  python3 -m json.tool trace.json >/dev/null
}

@test "with no vendor's library, or no plugin, the program still runs" {
  mkdir broken alone
  touch broken/{libcuda.so.1,libOpenCL.so{,.1},libamdhip64.so{,.5,.6,.7}}
  local device
  for device in cuda hip opencl; do
    OFFCUT_DEVICE=$device ROCM_PATH=$PWD LD_LIBRARY_PATH=broken run -0 scenarios host vector chain
    [[ $output == *": $device: broken/lib"* ]]
  done
  ROCM_PATH=$PWD LD_LIBRARY_PATH=broken passes any heavy
  assert_trace launches '["host"]'
  cp "$BUILD/lib/liboffcut-rt.so.1" alone
  OFFCUT_DEVICE=opencl LD_LIBRARY_PATH=alone run -0 scenarios serial vector reductions
  [[ $output == *"/alone/offcut/plugins-1/opencl.so: cannot open"* ]]
}

@test "the real HIP runtime has every function that its plugin asks for" {
  need hipconfig
  [[ ! -e /dev/kfd ]] || skip "this machine has an AMD GPU; see tests/gpu"
  OFFCUT_DEVICE=hip ASAN_OPTIONS=$ASAN_OPTIONS:detect_leaks=0 run -0 scenarios host vector
  [[ $output == *"hip: cannot start the driver: hipError"* ]]
}

@test "the CUDA toolkit's stub of the driver has every function that its plugin asks for" {
  need nvcc
  local stub
  stub=$(cuda_include)/../lib/stubs/libcuda.so
  [[ -e $stub ]] || skip "this toolkit has no stub of the driver"
  ln -s "$stub" libcuda.so.1
  OFFCUT_DEVICE=cuda LD_LIBRARY_PATH=$PWD run -0 scenarios host vector
  [[ $output == *"cuda: cannot start the driver: "*"(34)" ]]
}

@test "left to itself, the runtime keeps small loops serial and opens no device for short ones" {
  use hip
  OFFCUT_DEVICE=auto passes any small
  [[ ! -e trace.json ]]
  OFFCUT_DEVICE='' passes any small large
  assert_trace 'map(.args.device)' '["host"]'
}

@test "the choice of a device follows the work, the bytes to move and the measured times" {
  use hip
  unset OFFCUT_DEVICE
  mkdir others && touch others/libcuda.so.1
  LD_LIBRARY_PATH+=:others
  passes any heavy large
  assert_trace launches '["hip","host"]'
  passes any heavy large_registered
  assert_trace launches '["hip","hip"]'
  MOCK_DELAY=50000 passes any heavy medium medium
  assert_trace launches '["hip","hip","host"]'
}

@test "an OpenCL device on the host's own cores is used only on request" {
  need_pocl
  mkdir others && touch others/{libcuda.so.1,libamdhip64.so{,.5,.6,.7}}
  ROCM_PATH=$PWD LD_LIBRARY_PATH=others passes any heavy
  assert_trace '[launches, map(select(.name == "open" and .args.detail == "").args.device)]' '[["host"],["opencl"]]'
}

@test "settings are read in any case, and a wrong one is named" {
  OFFCUT_DEVICE=$' Host\r' passes host vector
  OFFCUT_DEVICE=serial passes serial vector large
  [[ ! -e trace.json ]]
  OFFCUT_DEVICE=gpu run -0 scenarios serial vector
  [[ $output == "OFFCUT_DEVICE is 'gpu'; expected auto, serial, host, opencl, cuda or hip" ]]
  OFFCUT_THREADS=0 run -0 scenarios serial vector
  [[ $output == "OFFCUT_THREADS is '0'; expected a number from 1 to 1024" ]]
}

@test "a file that is not a trace is left alone" {
  use host
  echo precious >trace.json
  run -0 scenarios host vector
  [[ $output == "$PWD/trace.json: not a trace of Offcut's; it was left as it is" && $(<trace.json) == precious ]]
}

@test "the library exports its interface alone, and neither it nor a plugin needs more than the C library" {
  need readelf nm
  run -0 readelf -d "$BUILD/lib/liboffcut-rt.so"
  [[ $output == *"soname: [liboffcut-rt.so.1]"* ]]
  assert_same_text <(nm -D --defined-only -j "$BUILD/lib/liboffcut-rt.so" |
    sed '/^OFFCUT_RT_/d; s/@@OFFCUT_RT_.*//' | sort) \
    <(sed -n 's/^[a-z][a-z *]*\(offcut_[a-z_]*\)(.*/\1/p' "$ROOT"/lib/include/offcut/{generated,guard,offload}.h | sort)
  local file
  for file in "$BUILD"/lib/{liboffcut-rt,offcut/plugins-1/{host,opencl,cuda,hip}}.so; do
    run -1 grep -Ev '\[(lib(c|m|dl|pthread|asan|ubsan)\.so|ld-linux)' <(readelf -d "$file" | grep NEEDED)
    [[ $file == *liboffcut* ]] || [[ $(nm -D --defined-only -j "$file" | grep -v __odr) == offcut_plugin ]]
  done
}

@test "a marked file builds as C89, C11 and C++, with no library" {
  cat >marked.c <<'END'
#include <offcut/offload.h>
OFFCUT_OFFLOAD OFFCUT_REORDER static int one(void) { return 1; }
OFFCUT_OFFLOAD_TO("opencl, hip") static int two(void) { return 2; }
int main(void)
{
#ifdef OFFCUT_NO_RUNTIME
    static int data[4];
    if (offcut_register(data, sizeof data) || offcut_acquire(data, OFFCUT_READ) || offcut_unregister(data) ||
        offcut_last_error() || *offcut_last_device() != 's')
        return 1;
#endif
    return one() + two() != 3;
}
END
  local language define
  for language in -std=c89 -std=c11 -xc++; do
    for define in -{U,D}OFFCUT_NO_RUNTIME; do
      cc "$language" "$define" -pedantic -Wall -Wextra -Werror -I "$ROOT/lib/include" marked.c
      ./a.out
    done
  done
}
