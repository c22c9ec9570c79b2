#!/usr/bin/env bats
# The installed CMake package. Kernels use no HIP headers, which keeps each compile short.
# needs: ccache cmake-3.21 hipcc jq llvm python3
# shellcheck disable=SC2016 # ${...} and $<...> in single quotes are CMake's.
load ../helpers/common
load ../helpers/package

setup_file() {
  install_package
}

setup() {
  package_setup hipcc
  mkdir "my src"
}

# Several sources, headers, files and embedding, with the rebuilds that each edit must cause.
check_fatbins() {
  mkdir "my src/my include"
  echo '#define FACTOR 3' >"my src/my include/factor.h"
  echo '#define OFFSET 5' >"my src/my include/only gfx1030.h"
  { echo '#include "factor.h"' && kernel one FACTOR; } >"my src/one file.hip"
  { printf '#ifdef __gfx1030__\n#include "only gfx1030.h"\n#else\n#define OFFSET 7\n#endif\n' &&
    kernel two OFFSET; } >"my src/two.cu"
  finder >"my src/find.c"
  project C <<'END'
set(common SOURCES "one file.hip" two.cu ARCHITECTURES gfx1030 gfx90a:xnack-
  INCLUDE_DIRECTORIES "my include" COMPILE_OPTIONS ${bare})
offcut_add_fatbin(whole ${common} COMPRESS ${MODE} OUTPUT_DIRECTORY "out put")
offcut_add_fatbin(my-kernels ${common} PER_ARCHITECTURE EMBED)
add_executable(find find.c)
target_link_libraries(find PRIVATE my-kernels)
get_target_property(files whole OFFCUT_FATBIN_FILES)
install(FILES ${files} DESTINATION .)
END
  configure -DMODE=max "$@"
  build
  assert_splits 'length == 3'
  "$CMAKE" --install "my build" --prefix installed
  assert_bundle installed/whole.hipfb zstd gfx1030=2 gfx90a:xnack-=2
  assert_bundle "my build/my-kernels-gfx1030.hipfb" "$(automatic)" gfx1030=2
  assert_finds gfx90a:sramecc+:xnack- my-kernels-gfx90a-xnack-.hipfb
  assert_finds gfx1030 my-kernels-gfx1030.hipfb
  mv found before

  build
  [[ ! -s $OFFCUT_REPORT ]]

  echo '#define OFFSET 9' >"my src/my include/only gfx1030.h"
  build
  assert_splits 'length == 2'
  assert_finds gfx1030 my-kernels-gfx1030.hipfb
  run -1 cmp found before

  configure -DMODE=off
  build
  assert_bundle "my build/out put/whole.hipfb" plain gfx1030=2 gfx90a:xnack-=2
}

# check_enable LANGUAGE OPTION...
check_enable() {
  need ccache
  export CCACHE_DIR=$PWD/ccache
  launchable_kernel one >"my src/k.cpp"
  project "$1" <<END
add_library(k STATIC k.cpp)
set_source_files_properties(k.cpp PROPERTIES LANGUAGE $1)
target_compile_options(k PRIVATE \${bare} "SHELL:-x hip" --offload-arch=gfx90a)
offcut_enable(k COMPRESS \${MODE})
END
  configure -DMODE=max "-DCMAKE_$1_COMPILER_LAUNCHER=ccache" "${@:2}"
  build
  assert_splits 'length == 1'
  assert_bundle "my build/CMakeFiles/k.dir/k.cpp.o" zstd gfx90a=1
  configure -DMODE=off
  build
  assert_bundle "my build/CMakeFiles/k.dir/k.cpp.o" plain gfx90a=1
}

@test "the package has the tools and the manual, and no path of the build" {
  project NONE <<'END'
add_custom_target(versions ALL
  COMMAND Offcut::offcut --version COMMAND Offcut::split --version COMMAND Offcut::bundle --version)
END
  configure
  build
  [[ -f $PREFIX/share/doc/Offcut/cmake.md ]]
  run -1 grep -rIF -e "$ROOT/" -e "$BUILD/" -e /opt/offcut "$PREFIX"/lib*
  assert_refused 'compatible with requested version "99"' 'find_package(Offcut 99 REQUIRED)'
}

@test "fat binaries follow their sources with Ninja" {
  check_fatbins
}

@test "fat binaries follow their sources with Make" {
  check_fatbins -G "Unix Makefiles"
}

@test "CMake 3.21 does it all, with Ninja and with Make" {
  use_oldest_cmake
  local generator
  for generator in Ninja "Unix Makefiles"; do
    rm -rf "my build" "my src"/*
    check_fatbins -G "$generator"
  done
  rm -rf "my build"
  check_enable CXX -DCMAKE_CXX_COMPILER=hipcc -DCMAKE_CXX_FLAGS=--offload-arch=gfx90a
}

@test "offcut_enable splits with hipcc as the C++ compiler, behind which ccache stays" {
  check_enable CXX -G "Unix Makefiles" -DCMAKE_CXX_COMPILER=hipcc -DCMAKE_CXX_FLAGS=--offload-arch=gfx90a
}

@test "offcut_enable splits in the HIP language" {
  need_hip_language
  check_enable HIP -DCMAKE_HIP_ARCHITECTURES=gfx90a
}

@test "offcut_enable keeps other launchers, and enables once" {
  touch "my src/k.cpp"
  project CXX <<'END'
add_library(k STATIC k.cpp)
add_library(My::k ALIAS k)
get_target_property(offcut Offcut::offcut LOCATION)
function(expect before after)
  set_property(TARGET k PROPERTY CXX_COMPILER_LAUNCHER "${before}")
  offcut_enable(k ${ARGN})
  offcut_enable(My::k)
  get_target_property(found k CXX_COMPILER_LAUNCHER)
  if(NOT found STREQUAL after)
    message(FATAL_ERROR "'${before}' became '${found}'")
  endif()
endfunction()
expect("" "${offcut}")
expect("offcut" "offcut")
expect("nice;-n;5" "nice;-n;5;${offcut}")
expect("env;CCACHE_DIR=/a/ccache;/usr/bin/sccache" "env;CCACHE_DIR=/a/ccache;${offcut};/usr/bin/sccache")
expect("ccache;offcut" "offcut;ccache")
expect("ccache" "env;OFFCUT_COMPRESS=off;${offcut};ccache" COMPRESS OFF)
expect("nice;env;OFFCUT_COMPRESS=max;offcut" "nice;env;OFFCUT_COMPRESS=9;offcut" COMPRESS 9)
END
  configure -DCMAKE_CXX_COMPILER=hipcc -DCMAKE_CXX_FLAGS=--offload-arch=gfx90a
}

@test "a fat binary has the stock compiler's code, from the project's flags and each configuration's" {
  kernel one '(BASE + EXTRA) * p[1] + p[2]' >"my src/k.hip"
  project CXX <<'END'
set(CMAKE_CXX_FLAGS "--offload-arch=gfx1030 -DBASE=2")
set(CMAKE_CXX_FLAGS_DEBUG "-O1 -DEXTRA=3")
set(CMAKE_CXX_FLAGS_RELEASE "-DEXTRA=5")
set(GPU_TARGETS gfx90a)
offcut_add_fatbin(k SOURCES k.hip COMPILE_OPTIONS ${bare} COMPRESS off EMBED)
END
  configure -G "Ninja Multi-Config" -DCMAKE_CXX_COMPILER=hipcc -DCMAKE_CXX_FLAGS=--offload-arch=gfx90a
  build --config Debug
  build --config Release
  local stock=(hipcc -nogpuinc -nogpulib --offload-arch=gfx90a --cuda-device-only -c "my src/k.hip" -DBASE=2)
  "${stock[@]}" -O1 -DEXTRA=3 -o debug.hipfb
  "${stock[@]}" -O3 -DEXTRA=5 -o release.hipfb
  assert_same_code debug.hipfb "my build/Debug/k.hipfb"
  assert_same_code release.hipfb "my build/Release/k.hipfb"
}

@test "definitions, generator expressions and generated files reach the compiler intact" {
  cat >"my src/k.in" <<'END'
#include "made.h"
static_assert(sizeof TEXT == sizeof "a, b > @c@", "");
static_assert(MADE + A + B + OFF == 8, "");
#ifdef NEVER
#error
#endif
END
  kernel one >>"my src/k.in"
  echo '#define MADE 4' >"my src/made.in"
  project NONE <<'END'
add_custom_command(OUTPUT k.hip COMMAND ${CMAKE_COMMAND} -E copy "${PROJECT_SOURCE_DIR}/k.in" k.hip VERBATIM)
add_custom_command(OUTPUT inc/made.h
  COMMAND ${CMAKE_COMMAND} -E copy "${PROJECT_SOURCE_DIR}/made.in" inc/made.h VERBATIM)
add_library(settings INTERFACE)
target_compile_definitions(settings INTERFACE A=1 B=2)
offcut_add_fatbin(k SOURCES k.hip ARCHITECTURES gfx90a DEPENDS inc/made.h COMPILE_OPTIONS ${bare} $<0:-bad>
  INCLUDE_DIRECTORIES $<0:nowhere> "$<1:${PROJECT_BINARY_DIR}/inc>"
  COMPILE_DEFINITIONS "TEXT=\"a, b > @c@\"" $<TARGET_PROPERTY:settings,INTERFACE_COMPILE_DEFINITIONS>
    $<0:NEVER> -DOFF)
offcut_add_fatbin(unwanted SOURCES made.in ARCHITECTURES gfx90a EXCLUDE_FROM_ALL)
END
  configure
  build
  assert_splits 'length == 1'
}

@test "sources that disagree about a macro are an error" {
  { echo '#define TILE 16' && kernel one TILE; } >"my src/a.hip"
  { echo '#define TILE 32' && kernel two TILE; } >"my src/b.hip"
  project NONE <<<'offcut_add_fatbin(k SOURCES "a.hip;b.hip" ARCHITECTURES gfx90a COMPILE_OPTIONS "${bare}")'
  configure
  run ! build
  [[ $output == *"error: 'TILE' macro redefined"* ]]
}

@test "the look-up follows the runtime's rules for features, in a shared library with LTO and an odd path" {
  kernel one >"my src/k.hip"
  finder >"my src/find.cpp"
  project CXX <<'END'
set(CMAKE_INTERPROCEDURAL_OPTIMIZATION ON)
set(CMAKE_CXX_STANDARD 11)
add_compile_options(-Wall -Wextra -Wpedantic -Werror -trigraphs)
offcut_add_fatbin(my-kernels SOURCES k.hip COMPILE_OPTIONS ${bare} PER_ARCHITECTURE EMBED
  ARCHITECTURES gfx90a:xnack+ gfx90a:xnack- gfx906:sramecc+:xnack- gfx1030 OUTPUT_DIRECTORY "é @name@ ??-")
add_library(shared SHARED find.cpp)
target_link_libraries(shared PRIVATE my-kernels)
add_executable(find find.cpp)
target_link_libraries(find PRIVATE my-kernels)
END
  configure
  build
  local stem="é @name@ ??-/my-kernels"
  assert_finds gfx90a:sramecc+:xnack- "$stem-gfx90a-xnack-.hipfb"
  assert_finds gfx90a:xnack+:sramecc- "$stem-gfx90a-xnack+.hipfb"
  assert_finds gfx906:sramecc+:xnack- "$stem-gfx906-sramecc+-xnack-.hipfb"
  assert_finds gfx1030:later+ "$stem-gfx1030.hipfb"
  local device
  for device in gfx90a gfx90a:xnack gfx906:sramecc-:xnack- gfx906:xnack- gfx1031 gfx103 gfx10300 ""; do
    assert_finds_nothing "$device"
  done
  assert_finds_nothing
}

@test "the look-up prefers a processor's own code to generic code, in a project with only the HIP language" {
  need_hip_language
  kernel one >"my src/k.hip"
  finder >"my src/find.hip"
  project HIP <<'END'
offcut_add_fatbin(my-kernels SOURCES k.hip COMPILE_OPTIONS ${bare} -mcode-object-version=6 PER_ARCHITECTURE EMBED
  ARCHITECTURES gfx11-generic gfx1101 gfx9-4-generic:xnack+)
add_executable(find find.hip)
target_link_libraries(find PRIVATE my-kernels)
END
  configure -DCMAKE_HIP_ARCHITECTURES=gfx90a
  build
  assert_finds gfx1101 my-kernels-gfx1101.hipfb
  assert_finds gfx1151 my-kernels-gfx11-generic.hipfb
  assert_finds gfx950:sramecc+:xnack+ my-kernels-gfx9-4-generic-xnack+.hipfb
  assert_finds_nothing gfx942:sramecc+:xnack-
  assert_finds_nothing gfx1200
}

@test "architectures are understood in every spelling" {
  touch "my src/k.hip"
  project NONE <<'END'
offcut_add_fatbin(k SOURCES k.hip
  ARCHITECTURES "GFX90A-xnack-, gfx90a:xnack+ gfx10-3-generic" "gfx9-4-generic:xnack+;gfx90a:xnack-"
    gfx906-xnack--sramecc+)
get_target_property(found k OFFCUT_FATBIN_ARCHITECTURES)
file(WRITE "${PROJECT_BINARY_DIR}/found" "${found}")
END
  configure
  [[ $(<"my build/found") == \
    "gfx90a:xnack-;gfx90a:xnack+;gfx10-3-generic;gfx9-4-generic:xnack+;gfx906:sramecc+:xnack-" ]]
}

@test "wrong calls are refused with their reason" {
  touch "my src/k.hip"
  local start='offcut_add_fatbin(k SOURCES k.hip ARCHITECTURES'
  assert_refused "unknown argument 'PER_ARCH'" "$start gfx90a EMBED PER_ARCH)"
  assert_refused "'EMBEDD' is not an AMD architecture" "$start gfx90a EMBEDD)"
  assert_refused "'gfx90a:xnack' is not an AMD architecture" "$start gfx90a:xnack)"
  assert_refused "'gfx90a:xnack+:xnack-' is not an AMD" "$start gfx90a:xnack+:xnack-)"
  assert_refused "gfx90a and gfx90a:xnack- cannot be combined" "$start gfx90a gfx90a:xnack-)"
  assert_refused "ARCHITECTURES needs a value" "$start)"
  assert_refused "COMPRESS needs a value" "$start gfx90a COMPRESS)"
  assert_refused "COMPRESS is '23'" "$start gfx90a COMPRESS 23)"
  assert_refused "cannot hold --offload-arch" "$start gfx90a COMPILE_OPTIONS --offload-arch=gfx906)"
  assert_refused "EMBED needs the C, CXX or HIP language" "$start gfx90a EMBED)"
  assert_refused "a_b_fatbin_find() is already defined by the target a-b" \
    "enable_language(C)"$'\n'"${start/(k/(a-b} gfx90a EMBED)"$'\n'"${start/(k/(a_b} gfx90a EMBED)"
  assert_refused "no architecture is named" 'offcut_add_fatbin(k SOURCES k.hip)'
  assert_refused "SOURCES is required" 'offcut_add_fatbin(k ARCHITECTURES gfx90a)'
  assert_refused "'ARCHS' is not a keyword, a file" 'offcut_add_fatbin(k SOURCES k.hip ARCHS gfx90a)'
  assert_refused "the name must be made of" 'offcut_add_fatbin("a b" SOURCES k.hip)'

  assert_refused "no such target" 'offcut_enable(k)'
  assert_refused "unknown argument 'max'" 'offcut_enable(k max)'
  assert_refused "the target compiles nothing" $'add_library(k INTERFACE)\noffcut_enable(k)'
  assert_refused "COMPRESS is 'best'" $'add_library(k k.hip)\noffcut_enable(k COMPRESS best)'
  assert_refused "no compiler of this project builds HIP" $'add_library(k k.hip)\noffcut_enable(k)'
}
