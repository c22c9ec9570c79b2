pkg_check_modules(OFFCUT_CMOCKA REQUIRED IMPORTED_TARGET cmocka)

# unit/NAME.c becomes unit/NAME, a cmocka program.
file(GLOB units CONFIGURE_DEPENDS unit/*.c)
foreach(unit IN LISTS units)
  cmake_path(GET unit STEM name)
  add_executable(unit-${name} "${unit}")
  set_target_properties(unit-${name} PROPERTIES
    OUTPUT_NAME ${name} RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/unit")
  target_link_libraries(unit-${name} PRIVATE offcut_core PkgConfig::OFFCUT_CMOCKA)
  add_test(NAME ${name} COMMAND unit-${name})
endforeach()
