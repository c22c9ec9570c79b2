#!/usr/bin/env bats
# offcut_add_check(), from the installed package.
# needs: cmake-3.21 hipcc jq llvm
# shellcheck disable=SC2030,SC2031  # bats sets output for each run
load ../helpers/common
load ../helpers/format
load ../helpers/package
load ../helpers/check

setup_file() {
  install_package
}

# A project whose libraries hold an object for gfx90a that was compiled beforehand.
setup() {
  package_setup
  find_compilers
  mkdir "my src"
  kernels one >k.hip
  hip -O2 -fPIC --offload-arch=gfx90a -c k.hip -o "my src/k.o"
  echo '* one registers<=256' >"my src/my budget"
  cat >"my src/CMakeLists.txt" <<'END'
cmake_minimum_required(VERSION 3.21)
project(checked C)
find_package(Offcut REQUIRED)
enable_testing()
add_library(shared SHARED k.o)
add_library(static STATIC k.o)
add_library(my::static ALIAS static)
set_target_properties(shared static PROPERTIES LINKER_LANGUAGE C)
include(calls.cmake)
END
}

@test "a test for each call, which passes or fails by the verdict" {
  cat >"my src/calls.cmake" <<'END'
offcut_add_check(shared ARCHITECTURES gfx90a:xnack- GFX90A BUDGET "my budget" AGAINST k.o)
offcut_add_check(shared ARCHITECTURES gfx90a gfx1100)
offcut_add_check(my::static MIN_ROCM 4.0 NAME old)
offcut_add_check(static MIN_ROCM 4.0 OPTIONS --ignore runtime-too-old NAME allowed)
add_library(objects OBJECT host.c device.c)
offcut_add_check(objects ARCHITECTURES gfx90a NAME mixed)
END
  echo 'int host;' >"my src/host.c"
  code_object gfx90a code
  printf '__asm__(".pushsection .hip_fatbin, \\"a\\"; .incbin \\"%s\\"; .popsection");\n' "$PWD/code" >"my src/device.c"
  configure
  build
  run ! ctest --test-dir "my build" --output-on-failure -L offcut
  [[ $output == *"shared.offcut-check .."*Passed*"shared.offcut-check-2 .."*Failed*"[missing-architecture]"*"old .."*Failed*"[runtime-too-old]"*"allowed .."*Passed*"mixed .."*Passed* ]]
}

post_build() {
  echo 'offcut_add_check(static BUDGET "my budget" POST_BUILD)' >"my src/calls.cmake"
  configure "$@"
  run -0 build
  [[ $output == *"passed: 0 errors"* ]]
  run -0 build
  [[ $output != *passed:* ]]
  echo '* one registers<=1' >"my src/my budget"
  run ! build
  [[ $output == *"[over-budget]"* ]]
  run ! build
  [[ $output == *"[over-budget]"* ]]
}

@test "POST_BUILD fails the build until it passes, and follows the budget" {
  post_build
}

@test "the same with Make and the oldest CMake" {
  use_oldest_cmake
  post_build -G "Unix Makefiles"
}

@test "fat binaries for one architecture each are checked as a set, also in a program that embeds them" {
  need hipcc
  echo '#include <hip/hip_runtime.h>
    __global__ void k() {}' >"my src/k.hip"
  echo '#include "kernels_fatbin.h"
    const void *image(const char *device) { return kernels_fatbin_find(device, 0); }' >"my src/user.c"
  sed -i 's/checked C/checked C CXX/' "my src/CMakeLists.txt"
  cat >"my src/calls.cmake" <<'END'
offcut_add_fatbin(kernels SOURCES k.hip ARCHITECTURES gfx90a gfx1030 PER_ARCHITECTURE EMBED)
add_library(user SHARED user.c)
target_link_libraries(user PRIVATE kernels)
offcut_add_check(kernels ARCHITECTURES gfx90a gfx1030 POST_BUILD)
offcut_add_check(user ARCHITECTURES gfx90a gfx1030 POST_BUILD)
offcut_add_check(kernels ARCHITECTURES gfx908)
offcut_add_check(user ARCHITECTURES gfx908)
END
  configure -DCMAKE_CXX_COMPILER=hipcc
  run -0 build
  [[ $output == *"passed: 0 errors"*"passed: 0 errors"* ]]
  run ! ctest --test-dir "my build" --output-on-failure
  [[ $output == *"there is code for gfx90a, gfx1030"*"libuser.so: error"*"there is code for gfx90a, gfx1030"* ]]
}

@test "wrong calls are named" {
  while IFS='|' read -r call message; do
    echo "$call" >"my src/calls.cmake"
    run ! configure
    [[ $(xargs -d '\n' <<<"$output" | tr -s ' ') == *"$message"* ]] || { echo "$output" && false; }
  done <<'END'
offcut_add_check(absent)|there is no such target
offcut_add_check(shared gfx90a)|unknown argument 'gfx90a'
offcut_add_check(shared ARCHITECTURES)|ARCHITECTURES needs a value
offcut_add_check(shared NAME a POST_BUILD)|NAME is for a test
END
}

@test "the modules know the tools' GPUs, installed and in the source tree" {
  local modules
  cat >gpus.cmake <<'END'
include("${modules}/OffcutArchitectures.cmake")
foreach(generic IN ITEMS gfx11-generic gfx11-7-generic gfx12-5-generic gfx13-generic gfx1100)
  _offcut_covered_processors(${generic} covered)
  message("${covered}")
endforeach()
_offcut_parse_architectures(test "GFX1250-strict-sramecc+ gfx1250" names)
message("${names}")
END
  for modules in "$ROOT/cmake" "$(dirname "$(find "$PREFIX" -name OffcutConfig.cmake)")"; do
    diff - <(cmake "-Dmodules=$modules" -P gpus.cmake 2>&1) <<'END'
gfx1100;gfx1101;gfx1102;gfx1103;gfx1150;gfx1151;gfx1152;gfx1153;gfx1154
gfx1170;gfx1171;gfx1172
gfx1250;gfx1251
gfx1310

gfx1250-strict:sramecc+;gfx1250
END
  done
}
