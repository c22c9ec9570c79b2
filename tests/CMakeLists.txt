pkg_check_modules(OFFCUT_CMOCKA REQUIRED IMPORTED_TARGET cmocka)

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
# stand in for a runtime that a library it loads expects.
file(GLOB tools CONFIGURE_DEPENDS tools/*.c)
foreach(tool IN LISTS tools)
  cmake_path(GET tool STEM name)
  add_executable(tool-${name} "${tool}")
  set_target_properties(tool-${name} PROPERTIES
    OUTPUT_NAME ${name} RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/tools" ENABLE_EXPORTS ON)
  target_link_libraries(tool-${name} PRIVATE offcut_core ${CMAKE_DL_LIBS})
endforeach()

# fuzz/NAME.c becomes fuzz/NAME. It fuzzes in the build that fuzz/run makes, and elsewhere replays files.
option(OFFCUT_LIBFUZZER "Link the fuzz targets with libFuzzer" OFF)
mark_as_advanced(OFFCUT_LIBFUZZER)
file(GLOB fuzzers CONFIGURE_DEPENDS fuzz/*.c)
list(FILTER fuzzers EXCLUDE REGEX "/replay\\.c$")
foreach(fuzzer IN LISTS fuzzers)
  cmake_path(GET fuzzer STEM name)
  add_executable(fuzz-${name} "${fuzzer}" $<$<NOT:$<BOOL:${OFFCUT_LIBFUZZER}>>:fuzz/replay.c>)
  set_target_properties(fuzz-${name} PROPERTIES
    OUTPUT_NAME ${name} RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/fuzz")
  target_link_libraries(fuzz-${name} PRIVATE offcut_core)
  target_link_options(fuzz-${name} PRIVATE $<$<BOOL:${OFFCUT_LIBFUZZER}>:-fsanitize=fuzzer>)
endforeach()
