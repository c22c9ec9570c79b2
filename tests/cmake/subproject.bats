#!/usr/bin/env bats
# Offcut built inside another project. Every test builds it unoptimised at the same paths, so that ccache
# compiles it only once.
# needs: ccache cmake-3.21 git hipcc jq libclang
load ../helpers/common
load ../helpers/package

setup_file() {
  export CCACHE_DIR=$BATS_FILE_TMPDIR/ccache CCACHE_DEPEND=1 CCACHE_SLOPPINESS=include_file_ctime,include_file_mtime,time_macros
}

setup() {
  PREFIX=/nonexistent package_setup hipcc ccache git
  PATH=${PATH//"$BUILD/bin:"/}
  mkdir "$BATS_FILE_TMPDIR/work"
  cd "$BATS_FILE_TMPDIR/work" || return
  export CMAKE_C_COMPILER_LAUNCHER=ccache
}

teardown() {
  rm -rf "$BATS_FILE_TMPDIR/work"
}

# What a checkout holds, uncommitted changes included.
copy_offcut() {
  mkdir "$1"
  cp -r "$ROOT"/{CMakeLists.txt,LICENSE,bin,cmake,lib,share} "$1"
}

assert_own_bundle() {
  PATH=$BUILD/bin:$PATH assert_bundle "$@"
}

@test "add_subdirectory gives every function, builds its programs first, and leaks nothing" {
  cp -r "$ROOT/examples/subdirectory" "my src"
  copy_offcut "my src/offcut"
  # Settings that are meant for the parent's own code.
  sed -i 's/^add_subdirectory(offcut)/add_compile_options(--offload-arch=gfx90a)\nlink_libraries(absent)\n&\
set_directory_properties(PROPERTIES COMPILE_OPTIONS "" LINK_LIBRARIES "")/' "my src/CMakeLists.txt"
  local compiler=()
  has_hip_release 600 || compiler=(-DCMAKE_CXX_COMPILER=hipcc)
  configure "${compiler[@]}" -DGPU_TARGETS=gfx90a -DCMAKE_UNITY_BUILD=ON
  run -1 grep -E '^(OFFCUT_[A-Z_]*:BOOL|CMAKE_INSTALL_LIBDIR|CMAKE_PROJECT_VERSION|CPACK_|CMAKE_BUILD_TYPE:.*=.)' \
    "my build/CMakeCache.txt"

  # From nothing, each target by itself reaches the program that it runs.
  ninja -C "my build" -t commands scale | grep -e '-o offcut/bin/offcut '
  ninja -C "my build" -t commands module.hipfb | grep -e '-o offcut/bin/offcut '
  ninja -C "my build" -t commands module.offcut-check | grep -e '-o offcut/bin/offcut-check '
  build
  assert_splits 'length == 2'
  assert_own_bundle "my build/libscale.a" "$(automatic)" gfx90a=1
  assert_own_bundle "my build/module.hipfb" "$(automatic)" gfx90a=1
  [[ ! -e "my build/offcut/bin/offcut-split" ]]
  if [[ -e $BUILD/bin/offcut-extract ]]; then
    OFFCUT_DEVICE=host run -0 "my build/loops"
    [[ $output == "144 on host" ]]
  fi
  run -0 ctest --test-dir "my build"
  [[ $output == *"0 tests failed out of 1"* ]]
  "$CMAKE" --install "my build" --prefix "$PWD/installed"
  [[ $(find installed ! -type d) == installed/lib/libscale.a ]]
  run -0 build
  [[ $output == *"no work to do"* ]]

  configure -DOFFCUT_INSTALL=ON
  grep -rq OffcutConfig.cmake "my build/offcut" --include cmake_install.cmake
  ninja -C "my build" -t commands all | grep -e '-o offcut/bin/offcut-split '
}

@test "FetchContent clones it, under Make, the oldest CMake and a parent without C" {
  use_oldest_cmake
  cp -r "$ROOT/examples/fetchcontent" "my src"
  copy_offcut repository
  export GIT_CONFIG_GLOBAL=/dev/null GIT_CONFIG_NOSYSTEM=1
  git -C repository init -q -b main
  git -C repository add .
  git -C repository -c user.name=test -c user.email=test@example.invalid commit -q -m Import
  # Only so that ccache sees the paths of the other test.
  sed -i "s|^FetchContent_Declare(Offcut|& SOURCE_DIR \"$PWD/my src/offcut\" BINARY_DIR \"$PWD/my build/offcut\"|" \
    "my src/CMakeLists.txt"
  configure -DGPU_TARGETS=gfx90a -G "Unix Makefiles" -DCMAKE_RULE_MESSAGES=OFF "-DOFFCUT_URL=file://$PWD/repository"
  ccache --zero-stats
  build --target kernels
  assert_splits 'length == 1'
  assert_own_bundle "my build/kernels.hipfb" "$(automatic)" gfx90a=1
  build
  run -0 "${CMAKE%/*}/ctest" --test-dir "my build"
  [[ $output == *"0 tests failed out of 1"* ]]
}

@test "a build that could not run its programs is refused" {
  mkdir "my src"
  printf '%s\n' 'cmake_minimum_required(VERSION 3.21)' 'project(Parent NONE)' "add_subdirectory(\"$ROOT\" offcut)" \
    >"my src/CMakeLists.txt"
  run -1 configure -G "Ninja Multi-Config" -DCMAKE_CROSS_CONFIGS=all
  [[ $output == *"CMAKE_CROSS_CONFIGS; install"* ]]
  rm -r "my build"
  run -1 configure -DCMAKE_SYSTEM_NAME=Linux -DCMAKE_SYSTEM_PROCESSOR=other
  [[ $output == *"programs run during the build"* ]]
}
