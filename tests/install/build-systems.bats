#!/usr/bin/env bats
# offcut.mk and Meson, each outside the checkout and against the installed package.
# needs: hipcc jq meson
load ../helpers/common
load ../helpers/package

setup_file() {
  install_package
}

setup() {
  package_setup hipcc pkg-config
  PKG_CONFIG_PATH=$(dirname "$(find "$PREFIX" -name offcut.pc)")
  export PKG_CONFIG_PATH
}

@test "the Makefile with offcut.mk builds, checks and follows headers" {
  cp -r "$ROOT/examples/make-include" "my src"
  cd "my src"
  touch factor.h
  echo '#include "factor.h"' | tee -a saxpy.hip >>scale.hip
  make -n HIP_ARCHS=gfx90a
  [[ ! -e saxpy.o ]]
  PATH=/usr/bin:/bin make -j2 HIP_ARCHS=gfx90a-xnack- all
  assert_splits 'length == 2 and all(.job_source == "jobserver")'
  assert_bundle saxpy "$(automatic)" gfx90a:xnack-=2
  assert_bundle scale.hipfb "$(automatic)" gfx90a:xnack-=1
  run -2 make check HIP_ARCHS=gfx906
  [[ $output == *missing-architecture* && ! -e saxpy.checked ]]
  make check HIP_ARCHS=gfx90a:xnack-
  make -q check all
  run -1 make -q -W factor.h saxpy.o
  run -1 make -q -W factor.h scale.hipfb

  # A pass does not stand for other flags, or for another reference.
  run -0 make check HIP_ARCHS=gfx90a:xnack-
  [[ $output != *offcut-check* ]]
  run -2 make check HIP_ARCHS=gfx906
  [[ $output == *missing-architecture* && ! -e saxpy.checked ]]
  cp saxpy reference
  make saxpy.checked OFFCUT_CHECK_FLAGS=--against=reference
  cp scale.hipfb reference
  run -2 make saxpy.checked OFFCUT_CHECK_FLAGS=--against=reference
}

@test "offcut.mk builds CUDA, for architectures in CMake's spelling" {
  need nvcc
  kernel one >k.cu
  # shellcheck disable=SC2016 # for make
  echo 'include $(shell pkg-config --variable=makefile offcut)' >Makefile
  run -0 make -n k.o 'CUDA_ARCHS=80-real;compute_75,90a'
  [[ $(grep -o ',code=[a-z0-9_]*' <<<"$output" | cut -d = -f 2 | xargs) == "sm_80 compute_75 sm_90a compute_90a" ]]
  make k.fatbin CUDA_ARCHS=sm_80
  assert_splits 'length == 1'
  assert_fatbin k.fatbin sm_80=1:zstd
  grep -q '^k.fatbin *:' k.fatbin.d
}

@test "the Meson example builds and checks" {
  need meson
  cp -r "$ROOT/examples/meson" "my src"
  # With no compiler named, Meson would start any sccache on PATH, whose server outlives the test.
  CC=cc CXX=c++ meson setup -Dgpu_targets=gfx90a "my build" "my src"
  meson test -C "my build"
  assert_splits 'length == 1'
  assert_bundle "my build/saxpy" "$(automatic)" gfx90a=2
  ninja -C "my build" -t deps | grep 'saxpy\.hip'
}
