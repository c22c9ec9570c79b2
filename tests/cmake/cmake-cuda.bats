#!/usr/bin/env bats
# The installed CMake package, with nvcc. Enabling the CUDA language is slow, so each project tests much.
# needs: cmake-3.21 cuobjdump hipcc jq nvcc12 python3
# shellcheck disable=SC2016 # ${...} and $<...> in single quotes are CMake's.
load ../helpers/common
load ../helpers/package
load ../helpers/cuda

setup_file() {
  install_package
}

setup() {
  package_setup nvcc
  mkdir "my src"
}

# check_project LANGUAGES NVCC CODEC OPTION...: separable compilation through a static library, and a fat binary;
# then the rebuilds that an edit must cause.
check_project() {
  local languages=$1
  shift
  need cuobjdump nvdisasm python3
  mkdir "my src/my include"
  echo '#define FACTOR 3' >"my src/my include/device only.h"
  printf '#ifdef __CUDA_ARCH__\n#include "device only.h"\n#else\n#define FACTOR 0\n#endif\n' >"my src/my include/factor.h"
  printf '#include "factor.h"\n__device__ float factor() { return FACTOR; }\n' >"my src/the library.cu"
  { echo '__device__ float factor();' && kernel one 'factor()' && kernel two && finder; } >"my src/find.cu"
  { echo '#include "factor.h"' && kernel three 'FACTOR + BASE + EXTRA'; } >"my src/one file.cu"
  kernel four >"my src/two.cpp"
  project "$languages" <<'END'
set(CMAKE_CUDA_SEPARABLE_COMPILATION ON)
add_library(library STATIC "the library.cu")
target_include_directories(library PRIVATE "my include")
offcut_enable(library)
add_executable(find find.cu)
target_link_libraries(find PRIVATE library my-kernels)
offcut_enable(find COMPRESS off)
offcut_enable(find COMPRESS ${MODE})

set(CMAKE_CUDA_FLAGS -DBASE=2)
set(CMAKE_CUDA_FLAGS_RELEASE -DEXTRA=5)
offcut_add_fatbin(my-kernels SOURCES "one file.cu" two.cpp INCLUDE_DIRECTORIES "my include" COMPRESS ${MODE}
  OUTPUT_DIRECTORY "out put" EMBED)
END
  local fatbin="out put/my-kernels.fatbin"
  export OFFCUT_PARTS=2
  configure "-DCMAKE_CUDA_COMPILER=$1" -DCMAKE_CUDA_ARCHITECTURES=80-real -DCMAKE_BUILD_TYPE=Release -DMODE=max "${@:3}"
  build
  assert_splits 'map(.parts) | sort == [1, 2, 2]'
  assert_fatbin "my build/find" .nv_fatbin "sm_80=2:$2"
  assert_fatbin "my build/$fatbin" "sm_80=2:$2"
  assert_finds sm_86 "$fatbin"
  cuobjdump -sass "my build/find" >before

  build
  [[ ! -s $OFFCUT_REPORT ]]

  echo '#define FACTOR 9' >"my src/my include/device only.h"
  build
  assert_splits 'length == 2'
  run -1 cmp before <(cuobjdump -sass "my build/find")
  assert_finds sm_80 "$fatbin"
  { kernel three 16 && kernel four; } >stock.cu
  "$1" -fatbin -gencode=arch=compute_80,code=sm_80 stock.cu -o stock.fatbin
  assert_same_sass stock.fatbin found
}

# assert_architectures EXPECTED CODE: the code defines the fat binary k.
assert_architectures() {
  touch "my src/k.cu"
  project NONE <<END
$2
get_target_property(found k OFFCUT_FATBIN_ARCHITECTURES)
file(WRITE "\${PROJECT_BINARY_DIR}/found" "\${found}")
END
  configure
  diff <(echo "$1") <(echo "$(<"my build/found")")
}

@test "a CUDA project follows its sources with Ninja" {
  check_project "C CUDA" nvcc zstd
}

@test "a CUDA project follows its sources with Make, CMake 3.21 and CUDA 12" {
  need_nvcc12
  use_oldest_cmake
  check_project CUDA "$NVCC" lz4 -G "Unix Makefiles"

  configure -DMODE=off
  build
  assert_fatbin "my build/find" .nv_fatbin sm_80=2:plain
  assert_fatbin "my build/out put/my-kernels.fatbin" sm_80=2:plain
}

@test "one project, and one target, has both HIP and CUDA" {
  need hipcc cuobjdump
  launchable_kernel one >"my src/amd.cpp"
  kernel two >"my src/k.cu"
  project "CXX CUDA" <<'END'
string(APPEND CMAKE_CUDA_FLAGS " -rdc=true")
add_library(both STATIC amd.cpp k.cu)
target_compile_options(both PRIVATE "$<$<COMPILE_LANGUAGE:CXX>:${bare};-xhip>")
offcut_enable(both COMPRESS fast)
set(GPU_TARGETS gfx90a)
offcut_add_fatbin(amd SOURCES k.cu COMPILE_OPTIONS ${bare} COMPRESS off)
offcut_add_fatbin(nvidia SOURCES k.cu ARCHITECTURES 90a-real COMPRESS off)
END
  configure -DCMAKE_CXX_COMPILER=hipcc -DCMAKE_CXX_FLAGS=--offload-arch=gfx90a -DCMAKE_CUDA_ARCHITECTURES=OFF \
    "-DCMAKE_CUDA_FLAGS=-gencode arch=compute_80,code=sm_80"
  build
  assert_splits 'length == 4'
  assert_bundle "my build/CMakeFiles/both.dir/amd.cpp.o" zstd gfx90a=1
  assert_fatbin "my build/CMakeFiles/both.dir/k.cu.o" sm_80=1:zstd
  assert_bundle "my build/amd.hipfb" plain gfx90a=1
  assert_fatbin "my build/nvidia.fatbin" sm_90a=1:plain
  [[ $(cuobjdump -elf "my build/nvidia.fatbin") == *ET_EXEC* ]]
}

@test "the look-up takes machine code before PTX, and follows the rules of each suffix" {
  mkdir "my src/a, b"
  echo 'static_assert(sizeof TEXT == sizeof "a, b" && PAIR == 2, "");' >"my src/a, b/commas.h"
  { echo '#include "commas.h"' && kernel one; } >"my src/k.cu"
  finder >"my src/find.c"
  project C <<'END'
add_compile_options(-Wall -Wextra -Wpedantic -Wconversion -Werror)
offcut_add_fatbin(my-kernels SOURCES k.cu PER_ARCHITECTURE EMBED
  ARCHITECTURES sm_80 86 sm_87 90a-real 100f 100a-real COMPILE_DEFINITIONS "TEXT=\"a, b\"" "PAIR=(1,2)"
  INCLUDE_DIRECTORIES "a, b" COMPILE_OPTIONS -w)
add_executable(find find.c)
target_link_libraries(find PRIVATE my-kernels)
END
  configure
  build
  assert_fatbin "my build/my-kernels-100f.fatbin" compute_100f=1:zstd sm_100f=1:zstd
  local pair device
  for pair in 80:sm_80 86:86 87:sm_87 88:86 89:86 90:sm_90a 100:sm_100a 103:100f 107:100f 110:86 121:86; do
    assert_finds "sm_${pair%:*}" "my-kernels-${pair#*:}.fatbin"
  done
  for device in sm_75 sm_ sm_90x 90 gfx90a sm_4294967386 ""; do
    assert_finds_nothing "$device"
  done
  assert_finds_nothing
}

@test "the look-up gives a Tegra no desktop GPU's cubin" {
  kernel one >"my src/k.cu"
  finder >"my src/find.c"
  project C <<'END'
offcut_add_fatbin(my-kernels SOURCES k.cu EMBED ARCHITECTURES sm_80)
add_executable(find find.c)
target_link_libraries(find PRIVATE my-kernels)
END
  configure
  build
  assert_finds sm_89 my-kernels.fatbin
  assert_finds_nothing sm_87
  assert_finds_nothing sm_88
}

@test "NVIDIA architectures are understood in every spelling" {
  local start='offcut_add_fatbin(k SOURCES k.cu' codes
  assert_architectures "sm_90a;sm_100f;compute_121;80;sm_86;89;sm_75;120a;compute_103" \
    "$start"' ARCHITECTURES "90a-real;100f-real;121-virtual" "80, SM86 8.9+PTX" 7.5 sm_120a compute_120a
      Compute_103 sm_80)'
  assert_architectures "sm_80;90" $'set(CMAKE_CUDA_ARCHITECTURES 80-real 90)\n'"$start)"
  assert_architectures "sm_80;compute_90" 'set(CMAKE_CUDA_ARCHITECTURES OFF)
    set(CMAKE_CUDA_FLAGS "-gencode arch=compute_80,code=sm_80 -gencode=arch=compute_90,code=compute_90")'$'\n'"$start)"
  # The oldest one and each major release, with PTX for the newest of those.
  codes=$(nvcc --list-gpu-code | sort -V | sed -n '1p;1!{/0$/p}' | sed '$s/sm_//' | paste -sd ';')
  assert_architectures "$codes" "$start ARCHITECTURES all-major)"
}

@test "wrong CUDA calls are refused with their reason" {
  touch "my src/k.cu"
  local start='offcut_add_fatbin(k SOURCES k.cu ARCHITECTURES'
  assert_refused "'80a': the suffix a exists only from sm_90 on" "$start 80a)"
  assert_refused "'90f-real': the suffix f exists only from sm_100 on" "$start 90f-real)"
  assert_refused "'EMBEDD' is not an NVIDIA architecture" "$start 80 EMBEDD)"
  assert_refused "'9' is not an NVIDIA architecture" "$start 9)"
  assert_refused "'sm_90-real' is not an NVIDIA architecture" "$start sm_90-real)"
  assert_refused "each vendor needs a fat binary of its own" "$start sm_80 gfx90a)"
  assert_refused "'sm_80' is not an AMD architecture" "$start gfx90a sm_80)"
  assert_refused "cannot hold -gencode" "$start 80 COMPILE_OPTIONS -gencode arch=compute_90,code=sm_90)"
  assert_refused "cannot hold -rdc" "$start 80 COMPILE_OPTIONS -rdc=true)"
  assert_refused "names no architectures" $'set(OFFCUT_CUDA_COMPILER /no/nvcc)\n'"$start all)"
  CUDA_VISIBLE_DEVICES='' assert_refused "nvcc finds no GPU" "$start native)"
}
