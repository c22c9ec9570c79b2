# shellcheck shell=bash
# Mocks of the HIP runtime's reader of compressed bundles. Load after common.

# make_comgr PREFIX sound|faulty|crashing: builds PREFIX/lib/libamd_comgr.so.3. Each use adds a line to PREFIX/uses.
make_comgr() {
  mkdir -p "$1/lib"
  cc -shared -fPIC "-D${2^^}" "-DLOG=\"$(realpath "$1")/uses\"" "$ROOT/tests/fixtures/comgr.c" -lzstd \
    -o "$1/lib/libamd_comgr.so.3"
}

# use_comgr sound|faulty|crashing: makes that this machine's comgr, for tools that have no toolchain with its own.
use_comgr() {
  make_comgr "$BATS_TEST_TMPDIR/comgr-$1" "$1"
  export LD_LIBRARY_PATH=$BATS_TEST_TMPDIR/comgr-$1/lib
}
