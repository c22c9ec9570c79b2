# The programs of tests/gpu/offload.bats: the example, and the runtime's scenarios with their hand-written kernels.
# DEVICES is one of opencl, cuda and hip.
cmake_minimum_required(VERSION 3.21...4.1)
project(OffloadOnDevice LANGUAGES C)
find_package(Offcut REQUIRED COMPONENTS offload)
find_package(Threads REQUIRED)

add_subdirectory(../../../examples/offload example)

set(fixtures "${PROJECT_SOURCE_DIR}/../../fixtures/runtime")
file(READ "${fixtures}/kernels.h" text)
string(REGEX REPLACE "([^\n]*)\n" "\"\\1\\\\n\",\n" text "${text}")
file(WRITE "${PROJECT_BINARY_DIR}/kernels.inc" "${text}")
add_executable(scenarios "${fixtures}/scenarios.c" "${fixtures}/loops.c")
target_include_directories(scenarios PRIVATE "${PROJECT_BINARY_DIR}")
target_compile_options(scenarios PRIVATE -ffp-contract=off)
target_link_libraries(scenarios PRIVATE Offcut::rt Threads::Threads m ${CMAKE_DL_LIBS})

if(NOT DEVICES STREQUAL "opencl")
  set(options_cuda --fmad=false)
  set(options_hip -ffp-contract=off)
  get_target_property(architectures offloaded-loops-${DEVICES} OFFCUT_FATBIN_ARCHITECTURES)
  offcut_add_fatbin(kernels SOURCES "${fixtures}/kernels.cu" ARCHITECTURES ${architectures} EMBED
    COMPILE_OPTIONS ${options_${DEVICES}})
  string(TOUPPER "OFFCUT_${DEVICES}_FIND" macro)
  target_compile_definitions(scenarios PRIVATE ${macro}=kernels_fatbin_find)
  target_link_libraries(scenarios PRIVATE kernels)
endif()
