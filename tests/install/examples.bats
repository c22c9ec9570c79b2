#!/usr/bin/env bats
# The examples, copied out of the checkout and built against the installed package.
# needs: cuobjdump hipcc jq llvm python3
load ../helpers/common
load ../helpers/package
load ../helpers/cuda

setup_file() {
  install_package
}

setup() {
  package_setup hipcc
}

@test "the CMake example builds" {
  cp -r "$ROOT/examples/cmake" "my src"
  local compiler=()
  has_hip_release 600 || compiler=(-DCMAKE_CXX_COMPILER=hipcc)
  configure "${compiler[@]}"
  build
  assert_splits 'length == 4'
  assert_bundle "my build/saxpy" "$(automatic)" gfx1030=2 gfx90a=2
  assert_bundle "my build/filters.hipfb" "$(automatic)" gfx1030=2 gfx90a=2
  run -0 "my build/load" gfx90a:sramecc+:xnack-
  [[ $output == *": $(stat -c %s "my build/kernels-gfx90a.hipfb") bytes" ]]
  run -1 "my build/load" gfx906
}

@test "the CUDA example builds" {
  need nvcc
  cp -r "$ROOT/examples/cmake-cuda" "my src"
  configure -DCMAKE_CUDA_ARCHITECTURES=80
  build
  assert_splits 'length == 3'
  assert_fatbin "my build/layer" .nv_fatbin sm_80=2:zstd
  assert_fatbin "my build/kernels-80.fatbin" compute_80=1:zstd sm_80=1:zstd
  run -0 "my build/load" sm_90
  [[ $output == "sm_90: $(stat -c %s "my build/kernels-80.fatbin") bytes" ]]
  run -1 "my build/load" sm_75
}

# check_unedited LANGUAGE SOURCE OPTION...: a project that knows nothing of Offcut.
check_unedited() {
  mkdir "my src"
  cp "$ROOT/examples/cmake/saxpy.hip" "my src/$2"
  printf '%s\n' "cmake_minimum_required(VERSION 3.21)" "project(Plain $1)" "add_executable(saxpy $2)" \
    >"my src/CMakeLists.txt"
  configure "-DCMAKE_$1_COMPILER_LAUNCHER=offcut" "${@:3}"
  build
  assert_splits 'length == 1'
  assert_bundle "my build/saxpy" "$(automatic)" gfx90a=2
}

@test "an unedited project needs only CMAKE_CXX_COMPILER_LAUNCHER" {
  check_unedited CXX saxpy.cpp -DCMAKE_CXX_COMPILER=hipcc -DCMAKE_CXX_FLAGS=--offload-arch=gfx90a
}

@test "an unedited project needs only CMAKE_HIP_COMPILER_LAUNCHER" {
  need_hip_language
  check_unedited HIP saxpy.hip -G "Unix Makefiles" -DCMAKE_HIP_ARCHITECTURES=gfx90a
}

@test "an unedited project needs only CMAKE_CUDA_COMPILER_LAUNCHER" {
  need nvcc cuobjdump nvdisasm python3
  mkdir "my src"
  { kernel one && kernel two 'p[1] + 1'; } >"my src/k.cu"
  printf '%s\n' "cmake_minimum_required(VERSION 3.21)" "project(Plain CUDA)" "add_library(k SHARED k.cu)" \
    'set_property(TARGET k PROPERTY CUDA_ARCHITECTURES 90a-real 80-virtual)' >"my src/CMakeLists.txt"
  configure -G "Unix Makefiles" -DCMAKE_CUDA_COMPILER_LAUNCHER=offcut -DCMAKE_CUDA_ARCHITECTURES=80-real
  OFFCUT_PARTS=2 build
  assert_splits 'length == 1 and .[0].parts == 4'
  assert_fatbin "my build/libk.so" compute_80=2:zstd sm_90a=2:zstd
  nvcc -fatbin -gencode=arch=compute_90a,code=sm_90a "my src/k.cu" -o stock.fatbin
  assert_same_sass stock.fatbin "my build/libk.so"
}

@test "the Makefile with the launcher gives the stock compiler's code" {
  cp -r "$ROOT/examples/make-launcher" "my src"
  make -C "my src" -j2
  assert_splits 'length == 1'
  assert_bundle "my src/saxpy" "$(automatic)" gfx1030=2 gfx90a=2
  make -C "my src" -q
  hipcc -O3 --offload-arch=gfx90a --offload-arch=gfx1030 --cuda-device-only -c "my src/saxpy.hip" -o stock.hipfb
  assert_same_code stock.hipfb "my src/saxpy"
}

# Runs make, and sets `compiled` to the number of parts that it compiled.
make_parts() {
  make -j2 "$@" | tee make.log
  ((PIPESTATUS[0] == 0))
  compiled=$(count_lines --compile cat make.log)
}

@test "the Makefile with the helpers recompiles only the parts that changed" {
  cp -r "$ROOT/examples/make-helpers" "my src"
  cd "my src"
  echo '#define LEAK 0.01f' >leak.h
  sed -i -e '1a #include "leak.h"' -e 's/0\.01f/LEAK/' kernels.hip
  make_parts ARCHS="gfx90a-xnack- gfx1030"
  ((compiled == 6))
  assert_bundle kernels.hipfb plain gfx1030=3 gfx90a:xnack-=3

  make_parts ARCHS=gfx1030
  ((compiled == 0))
  assert_bundle kernels.hipfb plain gfx1030=3

  sed -i 's/0\.01f/0.02f/' leak.h
  make_parts ARCHS=gfx1030
  ((compiled == 1))
  hipcc -O3 --offload-arch=gfx1030 --cuda-device-only -c kernels.hip -o stock.hipfb
  assert_same_code stock.hipfb kernels.hipfb

  sed -i '/void histogram/,$d' kernels.hip
  make_parts ARCHS=gfx1030 COMPRESS=fast
  assert_bundle kernels.hipfb zstd gfx1030=2
}

# The real library takes minutes, so the script gets a small one, in a checkout that is otherwise this one.
@test "quickstart measures both builds, and leaves the checkout and the user's cache alone" {
  mkdir -p checkout/examples/tensor
  cp "$ROOT"/examples/{quickstart,packages.bash} checkout/examples
  printf '%s\n' 'cmake_minimum_required(VERSION 3.21)' 'project(Stub NONE)' >checkout/CMakeLists.txt
  echo 'install_packages() { :; }' >>checkout/examples/packages.bash
  { echo '#include <hip/hip_runtime.h>' && echo 'constexpr int threads = 256;' &&
    sed -n '/^__global__ void leaky_relu_kernel/,/^}/p' "$ROOT/examples/tensor/tensor.hip"; } >small.hip
  cp small.hip checkout/examples/tensor/tensor.hip
  XDG_CACHE_HOME=$PWD/xdg run -0 checkout/examples/quickstart
  grep -E '^first build .* s .* s .*x +2 of 2$' <<<"$output"
  grep -E '^one kernel edited .*x +2 of 2$' <<<"$output"
  grep -E '^offcut, OFFCUT_COMPRESS=max +[0-9]+ bytes$' <<<"$output"
  cmp small.hip checkout/examples/tensor/tensor.hip
  [[ ! -e xdg/offcut && ! -e $OFFCUT_CACHE_DIR ]]
}
