# Only libcurl's headers are needed: http.c loads the library when a server is used. A static program cannot.
pkg_check_modules(OFFCUT_CURL QUIET libcurl>=7.66)
if(OFFCUT_CURL_FOUND AND NOT OFFCUT_STATIC)
  set_source_files_properties(http.c TARGET_DIRECTORY offcut_core PROPERTIES
    COMPILE_DEFINITIONS OFFCUT_WITH_CURL INCLUDE_DIRECTORIES "${OFFCUT_CURL_INCLUDE_DIRS}")
  target_link_libraries(offcut_core PUBLIC ${CMAKE_DL_LIBS})
elseif(NOT OFFCUT_STATIC)
  message(STATUS "libcurl was not found: a shared cache can be a folder, but not a server")
endif()
