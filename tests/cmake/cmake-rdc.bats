#!/usr/bin/env bats
# offcut_enable and the link of relocatable device code.
# needs: cmake-3.21 jq llvm
load ../helpers/common
load ../helpers/format
load ../helpers/package

setup_file() {
  install_package
}

setup() {
  package_setup
  find_compilers
  mkdir "my src"
  cp "$ROOT"/tests/fixtures/rdc/* "my src"
}

# check_link LANGUAGE OPTION...: a static library's kernels are split, and compressed, where it is linked.
check_link() {
  rm -rf "my build"
  project "$1" <<END
# Another wrapper of all links must stay.
set_property(GLOBAL PROPERTY RULE_LAUNCH_LINK "env OFFCUT_PARTS=2")
set_source_files_properties(caller.hip callee.hip PROPERTIES LANGUAGE $1)
add_compile_options(\${bare} -fgpu-rdc -fPIC -fhip-new-launch-api "SHELL:-x hip" "-I$ROOT/tests/fixtures/bare")
add_library(callee STATIC callee.hip)
add_library(caller SHARED caller.hip)
target_link_libraries(caller PRIVATE callee)
target_link_options(caller PRIVATE -fgpu-rdc --hip-link -no-hip-rt)
offcut_enable(callee)
offcut_enable(caller COMPRESS off)
offcut_enable(caller COMPRESS \${MODE})
END
  local flags="-B$LLVM --offload-arch=gfx90a -nogpuinc -nogpulib -Wno-unused-command-line-argument"
  configure -DMODE=max "-DCMAKE_$1_COMPILER=$LLVM/clang++" "-DCMAKE_$1_FLAGS=$flags" "${@:2}"
  OFFCUT_PARTS=2 build
  assert_splits 'length == 3 and .[2].output == "libcaller.so" and .[2].parts == 2'
  assert_bundle "my build/libcaller.so" zstd gfx90a=9
}

# CMake's HIP language asks for ROCm's package, of which these sources need nothing.
check_hip_link() {
  mkdir -p rocm/lib/cmake/hip-lang
  echo 'set(_CMAKE_HIP_DEVICE_RUNTIME_TARGET "")' >rocm/lib/cmake/hip-lang/hip-lang-config.cmake
  check_link HIP "-DCMAKE_HIP_COMPILER_ROCM_ROOT=$PWD/rocm" -DCMAKE_HIP_PLATFORM=amd \
    -DCMAKE_HIP_ARCHITECTURES=gfx90a "$@"
}

@test "the link is split with clang as the C++ compiler" {
  need_llvm 16
  check_link CXX
}

@test "and in the HIP language" {
  need_llvm 16
  check_hip_link -G "Unix Makefiles"
}

@test "and with CMake 3.21, which has no linker launcher for HIP" {
  need_llvm 16
  use_oldest_cmake
  check_hip_link
}
