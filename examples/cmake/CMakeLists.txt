# cmake -B build -DCMAKE_PREFIX_PATH=<where Offcut is installed>
# Add -DCMAKE_CXX_COMPILER=hipcc where CMake's HIP language does not find the toolchain, as with HIP 5.2.
cmake_minimum_required(VERSION 3.21...4.1)
project(OffcutExample LANGUAGES CXX)

set(GPU_TARGETS "gfx90a;gfx1030" CACHE STRING "GPU architectures")
find_package(Offcut REQUIRED)

if(CMAKE_CXX_COMPILER MATCHES "hipcc$")
  list(TRANSFORM GPU_TARGETS PREPEND --offload-arch= OUTPUT_VARIABLE architecture_flags)
  add_compile_options(${architecture_flags})
  add_link_options(${architecture_flags})
  set_source_files_properties(saxpy.hip load.hip PROPERTIES LANGUAGE CXX COMPILE_OPTIONS "-x;hip")
else()
  set(CMAKE_HIP_ARCHITECTURES ${GPU_TARGETS})
  enable_language(HIP)
endif()

# An ordinary HIP program. One line makes its build parallel and cached per kernel, and compresses where that is safe.
add_executable(saxpy saxpy.hip)
offcut_enable(saxpy)

# Kernels that a program loads itself: as the file filters.hipfb, and inside a library.
offcut_add_fatbin(filters SOURCES scale.hip clamp.hip ARCHITECTURES ${GPU_TARGETS})
get_target_property(files filters OFFCUT_FATBIN_FILES)
install(FILES ${files} DESTINATION share/example)

offcut_add_fatbin(kernels SOURCES scale.hip clamp.hip ARCHITECTURES ${GPU_TARGETS} PER_ARCHITECTURE EMBED)
add_executable(load load.hip)
target_link_libraries(load PRIVATE kernels)
