# Installs the package that find_package(Offcut) loads. Every Offcut*.cmake here is one of its modules.
include(CMakePackageConfigHelpers)

set(destination "${CMAKE_INSTALL_LIBDIR}/cmake/Offcut")
write_basic_package_version_file(OffcutConfigVersion.cmake COMPATIBILITY SameMajorVersion ARCH_INDEPENDENT)
file(GLOB modules CONFIGURE_DEPENDS Offcut*.cmake *.in)
install(FILES ${modules} ../lib/target/gpus.in "${CMAKE_CURRENT_BINARY_DIR}/OffcutConfigVersion.cmake"
  DESTINATION "${destination}")
install(EXPORT OffcutTargets NAMESPACE Offcut:: DESTINATION "${destination}")
# By itself, so that a distribution can keep the tool, and with it libclang, in another package.
if(TARGET offcut-extract)
  install(EXPORT OffcutExtractTargets NAMESPACE Offcut:: DESTINATION "${destination}/extract")
endif()
