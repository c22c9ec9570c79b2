# shellcheck shell=bash
# Builds fixtures with the stock compiler and through the launcher. Load after common and format.

FIXTURES=$ROOT/tests/fixtures
ARCH=gfx90a # of split, stock and code_object_of

# Sets CC to a command for the selected clang (see use_compiler) that needs no ROCm headers or libraries.
use_bare() {
  CC=("$LLVM/clang++" -x hip -nogpuinc -nogpulib -std=c++17 -fhip-new-launch-api -B "$LLVM" -I "$FIXTURES/bare")
}

use_hipcc() {
  need hipcc
  CC=(hipcc -std=c++17)
  MAJOR=$(hipcc --offload-arch=gfx90a -dumpversion 2>/dev/null)
  MAJOR=${MAJOR%%.*}
  echo "with hipcc, clang $MAJOR"
}

# Selects the newest clang, without headers.
launcher_setup() {
  common_setup
  need jq python3
  find_compilers
  use_bare
  NEWEST=$LLVM
}

# The fixtures are too cheap to be split unasked.
ask_for_parts() {
  export OFFCUT_PARTS=4
}

# Calls a function for hipcc and, if that is another, for the newest clang, each time in a new folder. If thorough,
# for every clang.
each_toolchain() {
  local dir own=''
  if command -v hipcc >/dev/null; then
    use_hipcc
    own=/usr/lib/llvm-$MAJOR/bin
  fi
  for dir in "${COMPILERS[@]}"; do
    thorough || [[ $dir == "${COMPILERS[-1]}" && $dir != "$own" ]] || continue
    use_compiler "$dir"
    use_bare
    mkdir "$BATS_TEST_TMPDIR/clang-$MAJOR"
    cd "$BATS_TEST_TMPDIR/clang-$MAJOR" || return
    "$@"
  done
  if command -v hipcc >/dev/null; then
    use_hipcc
    mkdir "$BATS_TEST_TMPDIR/hipcc"
    cd "$BATS_TEST_TMPDIR/hipcc" || return
    "$@"
  fi
}

# The launcher's latest command was split, and met the jq condition if one is given. HIP code did not stay in one piece.
# shellcheck disable=SC2120  # the suites pass one
assert_split() {
  assert_report ".result == \"split\" and .fallback == null and .parts > 0 and (${1:-true})" &&
    assert_report '.whole == null or (.whole | startswith("relocatable")) or (.source | endswith(".cu"))'
}

# split ARG...: compiles through the launcher.
split() {
  offcut "${CC[@]}" --offload-arch="$ARCH" "$@" && assert_split
}

stock() {
  "${CC[@]}" --offload-arch="$ARCH" "$@"
}

# Compares two builds' device code into comparison.json, and fails unless the jq condition holds for it.
assert_comparison() {
  "$ROOT/tests/tools/compare-code" "$1" "$2" >comparison.json
  jq -e ".notes == 1 and .entries + .symbols + .interfaces + .less_occupancy == [] and ($3)" comparison.json \
    >/dev/null && return
  cat comparison.json >&2
  return 1
}

assert_same_code() {
  assert_comparison "$1" "$2" '.kernels > 0 and .resources + .instructions == []'
}

# build_both ARG...: makes stock.o, and split.o with every kernel that may stand alone in a part of its own.
build_both() {
  stock -fPIC -c "$@" -o stock.o
  OFFCUT_PARTS=1000 split -fPIC -c "$@" -o split.o
}

# code_object_of OBJECT OUT: takes out the code object.
code_object_of() {
  "$NEWEST/llvm-objcopy" --dump-section=.hip_fatbin="$2.hipfb" "$1" "$2.rest"
  "$NEWEST/clang-offload-bundler" --unbundle --type=o --input="$2.hipfb" --output="$2" \
    --targets="hipv4-amdgcn-amd-amdhsa--$ARCH"
}

# Prints how many symbols of a code object's .symtab match the extended regular expression.
count_symbols() {
  count_lines "$2" "$NEWEST/llvm-nm" --format=just-symbols "$1"
}

# assert_same_cuid OBJECT CODE-OBJECT: host and device carry one unit ID, if this clang defines one.
assert_same_cuid() {
  "$NEWEST/llvm-nm" -j "$1" >host.symbols
  "$NEWEST/llvm-nm" -j "$2" >device.symbols
  ((MAJOR < 19)) || assert_same_text <(grep __hip_cuid_ host.symbols) <(grep __hip_cuid_ device.symbols)
}

# kernel_field CODE-OBJECT KERNEL KEY
kernel_field() {
  "$NEWEST/llvm-readelf" --notes "$1" |
    awk -v name="$2" -v key=".$3:" '/^  - \./ { if (found) exit; value = "" }
      /^    \.name:/ && $2 == name { found = 1 } /^    \./ && $1 == key { value = $2 } END { print value }'
}

# Links an object into a library, loads it, and prints what it registers; saves its fat binary as OBJECT.hipfb.
registered_by() {
  "$NEWEST/clang++" -shared -o "$1.so" "$1"
  "$BUILD/tools/hip-registry" "$PWD/$1.so" "$1.hipfb"
}

assert_same_registration() {
  registered_by stock.o >stock.list
  registered_by split.o >split.list
  grep -q '^kernel ' stock.list
  diff stock.list split.list
}

# wrap_jobs PROGRAM: puts a driver into CC whose plan runs PROGRAM in place of each cc1 job.
wrap_jobs() {
  mkdir -p wrapped
  cat >wrapped/clang++ <<EOF
#!/bin/bash
"${CC[0]}" "\$@" 2>&1 | sed 's|^ "[^"]*" "-cc1"| "$1" "-cc1"|' >&2
exit "\${PIPESTATUS[0]}"
EOF
  chmod +x wrapped/clang++ "$1"
  CC[0]=$PWD/wrapped/clang++
}
