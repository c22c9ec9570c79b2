# liboffcut-rt and its plugins. They go into users' programs, so they need nothing but the C library. The build
# folder has the layout of an installation: the library finds its plugins from its own path.
set(plugin_folder offcut/plugins-1)
set(headers "${PROJECT_SOURCE_DIR}/lib/include")

function(offcut_runtime_part target)
  target_include_directories(${target} PRIVATE "${PROJECT_SOURCE_DIR}/lib" "${headers}")
  target_compile_definitions(${target} PRIVATE _GNU_SOURCE)
  target_compile_options(${target} PRIVATE ${offcut_warnings})
  target_link_libraries(${target} PRIVATE Threads::Threads ${CMAKE_DL_LIBS} m)
  # Threads and fork handlers outlive a dlclose().
  target_link_options(${target} PRIVATE LINKER:-z,nodelete)
endfunction()

file(GLOB sources CONFIGURE_DEPENDS *.c memory/*.c)
add_library(offcut-rt SHARED ${sources} ../base/arena.c ../base/buf.c ../base/error.c)
add_library(Offcut::rt ALIAS offcut-rt)
offcut_runtime_part(offcut-rt)
target_include_directories(offcut-rt INTERFACE "$<BUILD_INTERFACE:${headers}>")
target_link_options(offcut-rt PRIVATE "-Wl,--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map")
set_target_properties(offcut-rt PROPERTIES EXPORT_NAME rt VERSION 1.0.0 SOVERSION 1
  LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/lib" LINK_DEPENDS "${CMAKE_CURRENT_SOURCE_DIR}/exports.map")
install(TARGETS offcut-rt EXPORT OffcutTargets INCLUDES DESTINATION "${CMAKE_INSTALL_INCLUDEDIR}")
install(DIRECTORY "${headers}/" TYPE INCLUDE)

function(offcut_plugin name)
  add_library(offcut-plugin-${name} MODULE plugins/${name}.c ${ARGN})
  offcut_runtime_part(offcut-plugin-${name})
  set_target_properties(offcut-plugin-${name} PROPERTIES PREFIX "" OUTPUT_NAME ${name} C_VISIBILITY_PRESET hidden
    LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/lib/$<$<BOOL:${CMAKE_CONFIGURATION_TYPES}>:$<CONFIG>/>${plugin_folder}")
  add_dependencies(offcut-rt offcut-plugin-${name})
  install(TARGETS offcut-plugin-${name} DESTINATION "${CMAKE_INSTALL_LIBDIR}/${plugin_folder}")
endfunction()

offcut_plugin(host)
# The archive alone, without the libraries that it lists: the plugin takes only the reader of resource limits.
target_link_libraries(offcut-plugin-host PRIVATE "$<TARGET_FILE:offcut_core>")
add_dependencies(offcut-plugin-host offcut_core)
offcut_plugin(opencl plugins/vendor.c ../base/error.c)
offcut_plugin(cuda plugins/gpu.c plugins/vendor.c ../base/error.c)
offcut_plugin(hip plugins/gpu.c plugins/vendor.c ../base/error.c)

file(RELATIVE_PATH include_from_lib "${CMAKE_INSTALL_FULL_LIBDIR}" "${CMAKE_INSTALL_FULL_INCLUDEDIR}")
configure_file(offcut-rt.pc.in offcut-rt.pc @ONLY)
install(FILES "${CMAKE_CURRENT_BINARY_DIR}/offcut-rt.pc" DESTINATION "${CMAKE_INSTALL_LIBDIR}/pkgconfig")
