pkg_check_modules(OFFCUT_CMOCKA REQUIRED IMPORTED_TARGET cmocka)

# tests/run builds test-tools for the bats suites: Offcut itself, and the programs in tools/.
add_custom_target(test-tools)
set(folders "${PROJECT_SOURCE_DIR}")
while(folders)
  list(POP_FRONT folders folder)
  get_directory_property(below DIRECTORY "${folder}" SUBDIRECTORIES)
  list(REMOVE_ITEM below "${CMAKE_CURRENT_SOURCE_DIR}")
  list(APPEND folders ${below})
  get_directory_property(targets DIRECTORY "${folder}" BUILDSYSTEM_TARGETS)
  if(targets)
    add_dependencies(test-tools ${targets})
  endif()
endwhile()

# unit/FOLDER/NAME.c becomes unit/NAME, a cmocka program.
file(GLOB_RECURSE units CONFIGURE_DEPENDS unit/*.c)
foreach(unit IN LISTS units)
  cmake_path(GET unit STEM name)
  add_executable(unit-${name} "${unit}")
  set_target_properties(unit-${name} PROPERTIES
    OUTPUT_NAME ${name} RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/unit")
  target_link_libraries(unit-${name} PRIVATE offcut_core PkgConfig::OFFCUT_CMOCKA)
  target_include_directories(unit-${name} PRIVATE unit)
  add_test(NAME ${name} COMMAND unit-${name})
endforeach()
# The shared library hides what this one tests.
target_sources(unit-runtime PRIVATE ../lib/runtime/memory/extents.c ../lib/runtime/timing.c ../lib/runtime/reduce.c
  ../lib/runtime/memory/region.c)
target_link_libraries(unit-runtime PRIVATE m)
target_include_directories(unit-runtime PRIVATE ../lib/include)

# tools/NAME.c becomes tools/NAME, a program for the bats suites. Its symbols are exported, so that it can
# be the GPU runtime of a library that it loads.
file(GLOB tools CONFIGURE_DEPENDS tools/*.c)
foreach(tool IN LISTS tools)
  cmake_path(GET tool STEM name)
  add_executable(tool-${name} "${tool}")
  set_target_properties(tool-${name} PROPERTIES
    OUTPUT_NAME ${name} RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/tools" ENABLE_EXPORTS ON)
  target_link_libraries(tool-${name} PRIVATE offcut_core ${CMAKE_DL_LIBS})
  add_dependencies(test-tools tool-${name})
endforeach()
target_include_directories(tool-count-host-threads PRIVATE ../lib/include)

# fuzz/NAME.c becomes fuzz/NAME. It fuzzes in the build that fuzz/run makes, and elsewhere replays files.
option(OFFCUT_LIBFUZZER "Link the fuzz targets with libFuzzer" OFF)
mark_as_advanced(OFFCUT_LIBFUZZER)
file(GLOB fuzzers CONFIGURE_DEPENDS fuzz/*.c)
list(FILTER fuzzers EXCLUDE REGEX "/replay\\.c$")
add_custom_target(fuzz-targets)
foreach(fuzzer IN LISTS fuzzers)
  cmake_path(GET fuzzer STEM name)
  add_executable(fuzz-${name} "${fuzzer}" $<$<NOT:$<BOOL:${OFFCUT_LIBFUZZER}>>:fuzz/replay.c>)
  set_target_properties(fuzz-${name} PROPERTIES
    OUTPUT_NAME ${name} RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/fuzz")
  target_link_libraries(fuzz-${name} PRIVATE offcut_core)
  target_link_options(fuzz-${name} PRIVATE $<$<BOOL:${OFFCUT_LIBFUZZER}>:-fsanitize=fuzzer>)
  add_dependencies(fuzz-targets fuzz-${name})
endforeach()
target_link_libraries(fuzz-wheel PRIVATE offcut_wheels)
