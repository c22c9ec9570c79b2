#!/usr/bin/env bats
# A few rounds of each fault in tests/bench/faults, which compares every success with a clean build.
# needs: jq llvm older-llvm python3

load ../helpers/common
load ../helpers/format
load ../helpers/launcher
load ../helpers/cuda

setup() {
  launcher_setup
  ask_for_parts
  use_compiler "${COMPILERS[0]}" # the quickest to start
}

# survives FAULT ROUNDS
survives() {
  run -0 "$ROOT/tests/bench/faults" --build "$BUILD" --compiler "$LLVM/clang++ -B $LLVM" --rounds "$2" "$1"
}

@test "32 launchers share one cache while it evicts and is cleared" {
  survives crowd 1
  [[ $output == *"built: 32"* ]]
}

@test "a launcher that is killed at any moment leaves no wrong output or cache entry" {
  survives kill 4
  [[ $output == *"killed: "* ]]
}

@test "whichever program is killed, the build ends as a clean one" {
  [[ -e /proc/thread-self/children ]] || skip "the kernel does not list children"
  survives compiler 3
}

@test "a full disk fails the build or costs time, and never gives wrong bytes" {
  unshare --map-root-user --mount true 2>/dev/null || skip "mount namespaces are not available"
  survives disk 3
  [[ $output == *"failed: "* && $output == *"built: "* ]]
}

@test "a short file from ptxas or fatbinary, which exit with 0 after a failed write, is neither used nor cached" {
  need nvcc prlimit
  local tool fault
  mkdir tools
  for tool in ptxas fatbinary; do
    cat >tools/$tool <<EOF
#!/bin/sh
trap '' XFSZ
exec prlimit --fsize="\$(cat "$PWD/$tool.limit" 2>/dev/null || echo unlimited)" $tool "\$@"
EOF
    chmod +x tools/$tool
  done
  edited_nvcc "s,^#\$ \(ptxas\|fatbinary\) ,#$ $PWD/tools/\1 ,"
  echo '__global__ void k(float *p) { *p += 1; }' >k.cu
  local compile=(offcut bin/nvcc -arch=sm_80 --no-compress -fatbin k.cu)
  for fault in ptxas:0 ptxas:2000 fatbinary:1000; do
    echo "${fault#*:}" >"${fault%:*}.limit"
    run -1 "${compile[@]}"
    assert_report '.fallback == "system-error" and (.fallback_detail | contains("ends early"))'
    rm ./*.limit
  done
  "${compile[@]}"
  OFFCUT_CACHE=off "${compile[@]}" -o clean.fatbin
  cmp k.fatbin clean.fatbin
}

@test "under nvcc, a part that fails for want of disk is not replaced by a whole compile" {
  need nvcc
  mkdir tools
  cat >tools/cicc <<EOF
#!/bin/sh
case "\$*" in *cicc-2/*) [ ! -e "$PWD/full" ] || { echo 'error: No space left on device' >&2 && exit 1; } ;; esac
exec "\$CICC_PATH/cicc" "\$@"
EOF
  chmod +x tools/cicc
  edited_nvcc "s,\"\$CICC_PATH/cicc\",$PWD/tools/cicc,"
  printf '__global__ void %s(float *p) { *p += 1; }\n' a b >k.cu
  touch full
  OFFCUT_STRICT=0 OFFCUT_PARTS=2 offcut bin/nvcc -arch=sm_80 -ptx k.cu
  assert_report '.fallback == "job-failed" and (.fallback_detail | contains("cicc part"))'
  rm full
  OFFCUT_PARTS=2 offcut bin/nvcc -arch=sm_80 -ptx k.cu
  assert_parts
}

@test "a report or trace that does not fit stays readable" {
  kernels a >k.hip
  use_bare
  export OFFCUT_TRACE=$PWD/trace.json
  local compile=(offcut "${CC[@]}" --offload-arch=gfx90a -fno-hip-new-launch-api -c k.hip)
  "${compile[@]}"
  # Padding makes these the largest files, so that only they pass the limit.
  { head -c 102300 /dev/zero | tr '\0' ' ' && echo '{}'; } >"$OFFCUT_REPORT"
  { printf '[' && head -c 102300 /dev/zero | tr '\0' ' ' && printf '{}\n]\n'; } >trace.json
  sha256sum "$OFFCUT_REPORT" trace.json >sums
  (trap '' XFSZ && ulimit -f 100 && "${compile[@]}" 2>err)
  grep -q 'warning: .*trace.json' err
  sha256sum -c sums
}
