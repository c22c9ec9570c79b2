#!/usr/bin/env bats
# offcut_offload(), the example and pkg-config, against the installed package; and the programs of
# tests/gpu/offload.bats as far as they go without a GPU.
# needs: cmake-3.21 hipcc jq libclang pocl
load ../helpers/common
load ../helpers/package
load ../helpers/runtime

setup_file() {
  install_package
}

setup() {
  package_setup
  opencl_setup
  unset OFFCUT_DEVICE
  mkdir "my src"
}

need_extract() {
  uses libclang
  [[ -e $PREFIX/bin/offcut-extract ]] || skip "offcut-extract was not built"
}

# marked NAME EXPRESSION: a function that sets a[i].
marked() {
  printf '#include <offcut/offload.h>\nOFFCUT_OFFLOAD void %s(int n, int *a)\n' "$1"
  printf '{\n    for (int i = 0; i < n; i++)\n        a[i] = %s;\n}\n' "$2"
}

# caller_of NAME...: a program that prints a[9] and the device after each.
caller_of() {
  local name
  printf '#include <stdio.h>\nconst char *offcut_last_device(void);\nint main(void)\n{\n    int a[10];\n'
  for name; do
    printf '    void %s(int, int *);\n    %s(10, a);\n' "$name" "$name"
    printf '    printf("%%d %%s;", a[9], offcut_last_device());\n'
  done
  echo '}'
}

# assert_modules DEVICE ARCHITECTURE EXTENSION: the modules were split and pass the checker, and the program hands
# its own to the driver.
assert_modules() {
  assert_splits 'length == 2'
  offcut-check --arch "$2" "my build"/{kernels,example/offloaded-loops-"$1"}."$3"
  offcut-bundle list --json "my build/example/offloaded-loops-$1.$3" |
    jq -e '[.files[0].containers[].entries[].kernel_count | select(. > 0)] | unique == [2]'
  build_driver "$1" driver
  OFFCUT_DEVICE=$1 LD_LIBRARY_PATH=driver "my build/scenarios" "$1" vector reductions
  MOCK_IMAGE=image OFFCUT_DEVICE=$1 LD_LIBRARY_PATH=driver run -0 "my build/example/offloaded"
  [[ $output == *"$1: cannot find the kernel"* ]]
  cmp image <(head -c 4 "my build/example/offloaded-loops-$1.$3")
}

@test "the example gives the plain results on OpenCL, on host threads and left to itself" {
  need_extract
  need_pocl
  build_device_programs opencl
  run_device_programs opencl vector
  run_example host
  "my build/example/offloaded" | diff plain.txt -
}

@test "the programs for an NVIDIA GPU build, and pass offcut-check" {
  need_extract
  need nvcc
  build_device_programs cuda -DCMAKE_CUDA_ARCHITECTURES=80
  assert_modules cuda sm_86 fatbin
  offcut-bundle extract -o code "my build/example/offloaded-loops-cuda.fatbin"
  grep -q 'mul\.rn\.f32' code/*.ptx
  run -1 grep 'fma\.' code/*.ptx
}

@test "the programs for an AMD GPU build, and pass offcut-check" {
  need_extract
  need hipcc
  build_device_programs hip -DGPU_TARGETS=gfx90a
  assert_modules hip gfx90a hipfb
}

@test "a source is read with its target's flags, and again when a header changes" {
  need_extract
  need_pocl
  mkdir "my src"/{one,two,"in c"}
  { echo '#include "near.h"' && echo '#include <far.h>' && marked first 'i * NEAR + FAR + A + B + C + D + E + F'; } \
    >"my src/one/my loops.c"
  marked second '-i' | sed 's/OFFCUT_OFFLOAD//' >"my src/two/my loops.c"
  echo '#define NEAR 1' >"my src/one/near.h"
  echo '#define FAR (__STDC_VERSION__ == 199901 ? 10 : 0)' >"my src/in c/far.h"
  caller_of first second >"my src/main.c"
  project C <<'END'
add_compile_definitions(A=100)
string(APPEND CMAKE_C_FLAGS_RELEASE " -DB=1000")
string(APPEND CMAKE_C_FLAGS_DEBUG " -DB=0")
add_library(settings INTERFACE)
target_include_directories(settings INTERFACE "in c")
target_compile_definitions(settings INTERFACE "C=(2 > 1 ? 10000 : 0)")
add_library(loops STATIC "one/my loops.c")
target_link_libraries(loops settings)
set_source_files_properties("one/my loops.c" PROPERTIES COMPILE_DEFINITIONS D=100000)
offcut_offload(loops SOURCES "one/my loops.c" TARGETS OpenCL)
offcut_offload(loops SOURCES "two/my loops.c" TARGETS host AUTO)
set_property(TARGET loops PROPERTY C_STANDARD 99)
target_compile_options(loops PRIVATE "$<$<COMPILE_LANGUAGE:C>:SHELL:-D E=1000000>" $<$<COMPILE_LANGUAGE:CXX>:-DE=0>
  -Wall -Wextra -Werror)
add_executable(app main.c)
target_link_libraries(app loops)
END
  configure -G "Unix Makefiles" -DCMAKE_BUILD_TYPE=Release "-DCMAKE_C_FLAGS=-DF=10000000 $(sanitizer_flags)"
  build -j 2
  [[ $(OFFCUT_DEVICE=opencl "my build/app") == "11111119 opencl;-9 host;" ]]
  run -0 build
  [[ $output != *Extracting* ]]
  echo '#define NEAR 0' >"my src/one/near.h"
  build
  [[ $(OFFCUT_DEVICE=opencl "my build/app") == "11111110 opencl;-9 host;" ]]
}

@test "with the oldest CMake, a shared library of another folder gets all three targets" {
  need_extract
  need nvcc hipcc
  use_oldest_cmake
  mkdir "my src/sub"
  marked first 'i * i' >"my src/loops.c"
  caller_of first >"my src/main.c"
  touch "my src/sub/empty.c"
  echo 'add_library(loops SHARED empty.c)' >"my src/sub/CMakeLists.txt"
  project C <<'END'
add_subdirectory(sub)
offcut_offload(loops SOURCES loops.c TARGETS opencl cuda hip CUDA_ARCHITECTURES 80 HIP_ARCHITECTURES gfx90a)
add_executable(app main.c)
target_link_libraries(app loops Offcut::rt)
offcut_add_check(loops ARCHITECTURES sm_80 gfx90a POST_BUILD)
END
  configure "-DCMAKE_C_FLAGS=$(sanitizer_flags)"
  run -0 build
  [[ $output == *'libloops.so: 3 kernels in 2 bundles'* ]] # The whole library, which could have more code than its modules.
  [[ $(OFFCUT_DEVICE=host "my build/app") == "81 host;" ]]
  assert_fatbin "my build/loops-loops-cuda.fatbin" compute_80=1:zstd sm_80=1:zstd
  assert_bundle "my build/loops-loops-hip.hipfb" "$(automatic)" gfx90a=1
}

@test "without architectures, the usual ones that the compiler takes are chosen" {
  need_extract
  need hipcc
  touch "my src/loops.c"
  project C <<'END'
add_library(loops)
offcut_offload(loops SOURCES loops.c TARGETS hip)
get_target_property(found loops-loops-hip OFFCUT_FATBIN_ARCHITECTURES)
message(STATUS "found ${found}.")
END
  run -0 configure
  [[ $output == *"found gfx906;gfx908;gfx90a;"*gfx1030* ]]
  has_hip_release 600 || [[ $output != *gfx942* ]]
}

@test "C that does not parse fails the build with clang's diagnostics" {
  need_extract
  marked first 'undeclared' >"my src/loops.c"
  project C <<<$'add_library(loops)\noffcut_offload(loops SOURCES loops.c)'
  configure
  run ! build
  [[ $output == *"loops.c:5:16: error: use of undeclared identifier"* ]]
  [[ ! -e "my build/loops-loops.offcut/loops.host.c" ]]
}

@test "wrong calls of offcut_offload() are refused, with the cause" {
  touch "my src"/{a.c,b.cpp}
  local app='add_executable(app a.c)'$'\n'
  assert_refused "'app' is not a library or executable" 'offcut_offload(app SOURCES a.c)'
  assert_refused "SOURCES is required" "${app}offcut_offload(app TARGETS hip)"
  assert_refused "unknown argument 'a.c'" "${app}offcut_offload(app a.c)"
  assert_refused "TARGETS has 'metal'" "${app}offcut_offload(app SOURCES a.c TARGETS hip metal)"
  assert_refused "b.cpp is not a C source" "${app}offcut_offload(app SOURCES b.cpp)"
  assert_refused "the C language is not enabled" "${app}offcut_offload(app SOURCES a.c)"
}

@test "without offcut-extract, the package says what is missing" {
  cp -r "$PREFIX" prefix
  rm -r prefix/lib*/cmake/Offcut/extract prefix/bin/offcut-extract
  touch "my src/a.c"
  PREFIX=$PWD/prefix assert_refused "was built without offcut-extract" 'find_package(Offcut REQUIRED COMPONENTS offload)'
  PREFIX=$PWD/prefix assert_refused "was built without offcut-extract" \
    $'enable_language(C)\nadd_executable(app)\noffcut_offload(app SOURCES a.c)'
}

@test "pkg-config finds the moved runtime, and that finds its plugins" {
  need pkg-config
  local flags libraries=("$PREFIX"/lib*/pkgconfig)
  # shellcheck disable=SC2162 # pkg-config escapes the space.
  read -a flags <<<"$(PKG_CONFIG_PATH=${libraries[0]} pkg-config --cflags --libs offcut-rt) $(sanitizer_flags)"
  build_scenarios ./scenarios "${flags[@]}"
  LD_LIBRARY_PATH=${libraries[0]%/*} OFFCUT_DEVICE=host ./scenarios host vector
}
