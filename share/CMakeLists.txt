# Installs the manual, man pages, completions and packagers' helpers. See doc/packaging.md.
option(OFFCUT_INSTALL_DEBHELPER "Install the debhelper add-on" OFF)
set(OFFCUT_RPM_MACRO_DIR "" CACHE STRING "Where to install the RPM macros; empty for nowhere")
set(OFFCUT_ZSH_COMPLETION_DIR "${CMAKE_INSTALL_DATADIR}/zsh/site-functions" CACHE STRING "Where zsh looks for completions")

install(DIRECTORY doc/ TYPE DOC)
install(FILES ../LICENSE TYPE DOC)

file(GLOB pages CONFIGURE_DEPENDS man/*.scd)
set(tools offcut offcut-bundle offcut-check offcut-split)
if(TARGET offcut-extract)
  list(APPEND tools offcut-extract)
endif()

# bash-completion loads the file that has the command's name.
foreach(tool IN LISTS tools)
  install(FILES completion/offcut.bash RENAME ${tool} DESTINATION "${CMAKE_INSTALL_DATADIR}/bash-completion/completions")
endforeach()
install(FILES completion/_offcut DESTINATION "${OFFCUT_ZSH_COMPLETION_DIR}")

if(OFFCUT_INSTALL_DEBHELPER)
  foreach(command IN ITEMS dh_offcut_check dh_offcut_repack)
    install(PROGRAMS debhelper/${command} TYPE BIN)
    list(APPEND pages "${CMAKE_CURRENT_SOURCE_DIR}/debhelper/${command}.1.scd")
  endforeach()
  install(FILES debhelper/offcut.pm DESTINATION "${CMAKE_INSTALL_DATADIR}/perl5/Debian/Debhelper/Sequence")
endif()
if(OFFCUT_RPM_MACRO_DIR)
  install(FILES rpm/macros.offcut DESTINATION "${OFFCUT_RPM_MACRO_DIR}")
endif()

# NAME.SECTION.scd becomes manSECTION/NAME.SECTION.
find_program(OFFCUT_SCDOC scdoc)
if(OFFCUT_SCDOC)
  # The tools' pages are made from the manual's reference.
  function(_offcut_render_page name page)
    set(script "${PROJECT_SOURCE_DIR}/cmake/RenderReference.cmake")
    set(page "${CMAKE_CURRENT_SOURCE_DIR}/doc/${page}")
    set(output "${CMAKE_CURRENT_BINARY_DIR}/${name}.scd")
    add_custom_command(OUTPUT "${output}" DEPENDS "${script}" "${page}" VERBATIM
      COMMAND "${CMAKE_COMMAND}" "-DOUTPUT=${output}" "-DPAGE=${page}" -P "${script}")
    set(pages ${pages} "${output}" PARENT_SCOPE)
  endfunction()
  foreach(tool IN LISTS tools)
    _offcut_render_page(${tool}.1 reference/${tool}.md)
  endforeach()
  _offcut_render_page(offcut.conf.5 settings.md)

  set(outputs "")
  foreach(page IN LISTS pages)
    cmake_path(GET page STEM LAST_ONLY name)
    string(REGEX MATCH "[0-9]$" section "${name}")
    add_custom_command(OUTPUT ${name} DEPENDS "${page}" COMMAND "${OFFCUT_SCDOC}" < "${page}" > ${name} VERBATIM)
    install(FILES "${CMAKE_CURRENT_BINARY_DIR}/${name}" DESTINATION "${CMAKE_INSTALL_MANDIR}/man${section}")
    list(APPEND outputs ${name})
  endforeach()
  add_custom_target(offcut-man ALL DEPENDS ${outputs})
else()
  message(STATUS "The man pages are left out: scdoc was not found")
endif()

if(PROJECT_IS_TOP_LEVEL)
  include(cpack.cmake)
endif()
