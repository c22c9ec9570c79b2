# shellcheck shell=bash
# clang 23 from conda-forge, which has no lld, packager or linker wrapper of that release. Load after format.

# For setup_file: makes STAND_INS, a bin folder with clang 23, the tools of LLVM 22, and tests/tools/stand-ins.
make_stand_ins() {
  local old=/usr/lib/llvm-22/bin sources=$ROOT/tests/tools/stand-ins name
  uses clang-23 llvm
  [[ -n ${OFFCUT_TEST_CLANG23:-} && -x $old/clang-linker-wrapper ]] || return 0
  export STAND_INS=$BATS_FILE_TMPDIR/bin
  mkdir "$STAND_INS"
  cd "$STAND_INS" || return
  ln -s "$old"/{lld,clang-offload-bundler,llvm-{offload-binary,readelf,objcopy,nm}} .
  cp "$old/clang-linker-wrapper" . # It runs the clang beside its own file.
  for name in clang clang++ clang-23; do
    ln -s "$OFFCUT_TEST_CLANG23" "$name"
  done
  cc "$sources/start.c" -o ld.lld
  cp "$sources"/{ld.lld,clang-24}.bash .
  for name in clang-24 {llvm-offload-binary,clang-linker-wrapper}-24; do
    cp ld.lld "$name"
    [[ -e $name.bash ]] || cp "$sources/tool-24.bash" "$name.bash"
  done
}

# Selects that folder's clang 23.
use_stand_ins() {
  [[ -n ${STAND_INS:-} ]] || skip "clang 23 or LLVM 22 is not installed"
  use_compiler "$STAND_INS"
  PATH=$STAND_INS:$PATH # The driver looks there for lld when the wrapper runs it.
}
