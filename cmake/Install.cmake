# `cmake --install`. Every file finds the others by relative paths, so the tree can be moved.
include(CMakePackageConfigHelpers)

install(TARGETS linnet)
install(TARGETS linnet-espeak DESTINATION ${CMAKE_INSTALL_LIBEXECDIR}/linnet)
install(FILES LICENSE DESTINATION ${CMAKE_INSTALL_DATAROOTDIR}/doc/linnet)
linnet_install_help(${CMAKE_INSTALL_DATAROOTDIR})

# The exception: systemd wants an absolute path, and the prefix may be chosen when installing.
install(CODE "
  cmake_path(ABSOLUTE_PATH CMAKE_INSTALL_PREFIX OUTPUT_VARIABLE linnet_program)
  cmake_path(APPEND linnet_program \"${CMAKE_INSTALL_BINDIR}\" linnet)
  configure_file(\"${PROJECT_SOURCE_DIR}/apps/server/linnet.service.in\"
                 \"${PROJECT_BINARY_DIR}/linnet.service\" @ONLY)")
install(FILES ${PROJECT_BINARY_DIR}/linnet.service DESTINATION lib/systemd/system)

if(NOT LINNET_SHARED)
  return()
endif()

install(TARGETS linnet_library EXPORT LinnetTargets INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(DIRECTORY include/linnet TYPE INCLUDE FILES_MATCHING PATTERN *.h PATTERN *.hpp)

# The library shows none of its dependencies, so the list of targets is the whole package file.
set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/Linnet)
install(EXPORT LinnetTargets NAMESPACE Linnet:: FILE LinnetConfig.cmake DESTINATION ${package_folder})
write_basic_package_version_file(LinnetConfigVersion.cmake COMPATIBILITY SameMajorVersion)
install(FILES ${PROJECT_BINARY_DIR}/LinnetConfigVersion.cmake DESTINATION ${package_folder})

file(RELATIVE_PATH headers_from_libdir ${CMAKE_INSTALL_FULL_LIBDIR} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
configure_file(cmake/linnet.pc.in linnet.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/linnet.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
