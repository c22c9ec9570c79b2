# shellcheck shell=bash
# For the suites in which the linker compiles device code. Load after launcher.

# use_driver old|new: CC becomes the selected clang with that offload driver, and LINK the same for a link.
use_driver() {
  local flags=(-fPIC -O2 -Wno-unused-command-line-argument -no-hip-rt)
  [[ $1 == old ]] || flags+=(--offload-new-driver)
  [[ $1 == new ]] || ((MAJOR < 19)) || flags+=(--no-offload-new-driver)
  use_bare
  CC+=("${flags[@]}")
  # shellcheck disable=SC2034 # The suites use it.
  LINK=("$LLVM/clang++" -B "$LLVM" -nogpulib "${flags[@]}" --offload-arch=gfx90a --hip-link -fgpu-rdc -shared
    "-Wl,-z,noexecstack")
  echo "with the $1 driver"
}

# in_folder NAME COMMAND...: with a cache of its own.
in_folder() {
  mkdir "$BATS_TEST_TMPDIR/$1"
  cd "$BATS_TEST_TMPDIR/$1" || return
  export OFFCUT_CACHE_DIR=$PWD/cache
  "${@:2}"
}

# Calls a function for the selected clang's old driver, and for its new one if Offcut splits its links.
both_drivers() {
  local driver
  for driver in old new; do
    [[ $driver == old ]] || ((MAJOR >= 21)) || continue
    use_driver "$driver"
    in_folder "$MAJOR-$driver" "$@"
  done
}

# The same for each installed clang.
each_driver() {
  local dir
  uses older-llvm
  for dir in "${COMPILERS[@]}"; do
    use_compiler "$dir"
    both_drivers "$@"
  done
}

# same_outcome COMMAND...: the launcher's status and messages are those of the command itself.
same_outcome() {
  local expected=0 found=0
  "$@" 2>expected || expected=$?
  offcut "$@" 2>found || found=$?
  diff expected found
  ((expected == found))
}

# Prints what a library registers when it is loaded, without the IDs of its units; saves LIBRARY.hipfb.
registrations() {
  "$BUILD/tools/hip-registry" "$PWD/$1" "$1.hipfb" | sed -E 's/(intern|static)[._]+[0-9a-f]+/\1/' | sort
}

# assert_same_library STOCK OTHER
assert_same_library() {
  assert_same_code "$1" "$2"
  registrations "$1" >stock.list
  grep -q '^kernel ' stock.list
  registrations "$2" | diff stock.list -
}

# code_in FILE OUT: takes out the code object of a file with one bundle, for one architecture.
code_in() {
  rm -rf extracted
  offcut-bundle extract -o extracted "$1" >/dev/null
  mv extracted/* "$2"
}

compression_of() {
  offcut-bundle list --json "$1" | jq -r '.files[0].containers[] | .compression.method // "plain"'
}
