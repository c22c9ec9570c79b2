# A tool is one file here, or a folder if it has several. What they share is in common/.
add_library(offcut_cli STATIC common/cli.c common/demangle.c)
target_compile_options(offcut_cli PRIVATE ${offcut_warnings})
target_include_directories(offcut_cli PUBLIC .)
target_link_libraries(offcut_cli PUBLIC offcut_core)
if(OFFCUT_STATIC)
  add_link_options(-static -s)
endif()

# offcut-NAME is known to CMake as Offcut::NAME, and the launcher as Offcut::offcut.
function(_offcut_add_tool tool pattern)
  file(GLOB sources CONFIGURE_DEPENDS ${pattern})
  string(REPLACE "offcut-" "" name "${tool}")
  add_executable(${tool} ${sources})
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
target_link_libraries(offcut-bundle PRIVATE stdc++) # for its demangler
target_link_libraries(offcut-check PRIVATE stdc++)
