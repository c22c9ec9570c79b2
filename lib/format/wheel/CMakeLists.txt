# Only the tools that open wheels link offcut_wheels, so that the launcher and liboffcut never load libzip. Static
# tools go without, since distributions have no static libzip.
add_library(offcut_wheels INTERFACE)
target_link_libraries(offcut_wheels INTERFACE offcut_core)
if(NOT OFFCUT_STATIC)
  pkg_check_modules(OFFCUT_ZIP REQUIRED IMPORTED_TARGET libzip>=1.7)
  set_source_files_properties(zip.c TARGET_DIRECTORY offcut_core PROPERTIES
    COMPILE_DEFINITIONS OFFCUT_WITH_ZIP INCLUDE_DIRECTORIES "${OFFCUT_ZIP_INCLUDE_DIRS}")
  target_link_libraries(offcut_wheels INTERFACE PkgConfig::OFFCUT_ZIP)
endif()
