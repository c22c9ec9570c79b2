# A tool is one file here, or a folder if it has several. What they share is in common/.
add_library(offcut_cli STATIC common/cli.c)
target_compile_options(offcut_cli PRIVATE ${offcut_warnings})
target_include_directories(offcut_cli PUBLIC .)
target_link_libraries(offcut_cli PUBLIC offcut_core)
if(OFFCUT_STATIC)
  add_link_options(-static -s)
endif()

# Gives a tool its --help, which is made from its page in the manual. See cmake/RenderReference.cmake.
function(_offcut_add_help tool)
  set(script "${PROJECT_SOURCE_DIR}/cmake/RenderReference.cmake")
  set(page "${PROJECT_SOURCE_DIR}/share/doc/reference/${tool}.md")
  set(settings "")
  if(tool STREQUAL "offcut")
    set(settings "${PROJECT_SOURCE_DIR}/share/doc/settings.md")
  endif()
  set(source "${CMAKE_CURRENT_BINARY_DIR}/help/${tool}.c")
  add_custom_command(OUTPUT "${source}" DEPENDS "${script}" "${page}" ${settings} VERBATIM
    COMMAND "${CMAKE_COMMAND}" "-DOUTPUT=${source}" "-DPAGE=${page}" "-DSETTINGS=${settings}" -P "${script}")
  target_sources(${tool} PRIVATE "${source}")
endfunction()

# offcut-NAME is known to CMake as Offcut::NAME, and the launcher as Offcut::offcut.
function(_offcut_add_tool tool pattern)
  file(GLOB sources CONFIGURE_DEPENDS ${pattern})
  string(REPLACE "offcut-" "" name "${tool}")
  add_executable(${tool} ${sources})
  _offcut_add_help(${tool})
  add_executable(Offcut::${name} ALIAS ${tool})
  set_target_properties(${tool} PROPERTIES EXPORT_NAME ${name})
  target_compile_options(${tool} PRIVATE ${offcut_warnings})
  target_link_libraries(${tool} PRIVATE offcut_cli)
  install(TARGETS ${tool} EXPORT OffcutTargets)
endfunction()

# lib/extract builds offcut-extract, if there is a libclang.
_offcut_add_tool(offcut launcher/*.c)
_offcut_add_tool(offcut-bundle bundle/*.c)
_offcut_add_tool(offcut-check offcut-check.c)
_offcut_add_tool(offcut-split offcut-split.c)
target_link_libraries(offcut-bundle PRIVATE offcut_wheels)
target_link_libraries(offcut-check PRIVATE offcut_wheels)

# The demangler is libstdc++'s. The launcher loads that only when it needs it, which a static program cannot.
foreach(tool IN ITEMS offcut offcut-bundle offcut-check)
  target_sources(${tool} PRIVATE common/demangle.c)
  if(tool STREQUAL "offcut" AND NOT OFFCUT_STATIC)
    target_compile_definitions(${tool} PRIVATE OFFCUT_WITH_DLOPEN)
  else()
    target_link_libraries(${tool} PRIVATE stdc++)
  endif()
endforeach()
