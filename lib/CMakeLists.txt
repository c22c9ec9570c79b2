# A folder per subject, with its subfolders. Each uses only those on earlier lines.
file(GLOB_RECURSE sources CONFIGURE_DEPENDS
  base/*.c target/*.c
  format/*.c ptx/*.c
  split/*.c
  config/*.c
  cache/*.c
  exec/*.c
  repack/*.c check/*.c
  driver/*.c
  launch/*.c)

# The parts of pages, each as the bytes of an array.
file(GLOB_RECURSE pages CONFIGURE_DEPENDS RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}" *.html)
foreach(page IN LISTS pages)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${page})
  file(READ ${page} bytes HEX)
  string(REGEX REPLACE "(..)" "0x\\1," bytes "${bytes}")
  file(CONFIGURE OUTPUT generated/${page}.inc CONTENT "${bytes}\n")
endforeach()

add_library(offcut_core STATIC ${sources})
# liboffcut links these objects too. Hidden, they call each other as directly as in a program.
set_target_properties(offcut_core PROPERTIES POSITION_INDEPENDENT_CODE ON C_VISIBILITY_PRESET hidden)
target_include_directories(offcut_core PUBLIC "${CMAKE_CURRENT_SOURCE_DIR}"
  PRIVATE "${CMAKE_CURRENT_BINARY_DIR}/generated")
target_compile_definitions(offcut_core PUBLIC _GNU_SOURCE "OFFCUT_VERSION=\"${PROJECT_VERSION}\"")
target_compile_options(offcut_core PRIVATE ${offcut_warnings})
target_link_libraries(offcut_core PUBLIC PkgConfig::OFFCUT_LIBS PkgConfig::OFFCUT_MSGPACK Threads::Threads)
if(NOT OFFCUT_STATIC)
  set_source_files_properties(format/amd/comgr_trial.c PROPERTIES COMPILE_DEFINITIONS OFFCUT_WITH_DLOPEN)
  target_link_libraries(offcut_core PUBLIC ${CMAKE_DL_LIBS})
endif()
add_subdirectory(cache/remote)
add_subdirectory(format/wheel)
