# LinnetKit: a framework on Apple's systems, and a shared library under GNUstep. Its name differs
# from linnet's by more than case, which Apple's file systems ignore.
if(NOT APPLE AND NOT DEFINED ENV{OBJC})
  find_program(CMAKE_OBJC_COMPILER NAMES clang-19 clang REQUIRED)
endif()
enable_language(OBJC)
if(NOT CMAKE_OBJC_COMPILER_ID MATCHES Clang)
  message(FATAL_ERROR "LINNET_OBJC needs clang: GCC's Objective-C has no nullability or generics")
endif()

file(GLOB sources CONFIGURE_DEPENDS src/*.m)
file(GLOB headers CONFIGURE_DEPENDS include/LinnetKit/*.h)
add_library(linnet_objc SHARED ${sources} ${headers})
target_include_directories(linnet_objc PUBLIC include)
target_compile_options(linnet_objc PRIVATE -fvisibility=default)
target_link_libraries(linnet_objc PRIVATE Linnet::linnet)
set_target_properties(linnet_objc PROPERTIES
                      OUTPUT_NAME LinnetKit
                      LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}
                      PUBLIC_HEADER "${headers}")

if(APPLE)
  target_sources(linnet_objc PRIVATE module.modulemap)
  set_source_files_properties(module.modulemap PROPERTIES MACOSX_PACKAGE_LOCATION Modules)
  target_compile_options(linnet_objc PRIVATE -fobjc-arc -fobjc-arc-exceptions)
  target_link_libraries(linnet_objc PUBLIC "-framework Foundation")
  set_target_properties(linnet_objc PROPERTIES
                        FRAMEWORK ON
                        MACOSX_FRAMEWORK_IDENTIFIER linnet.LinnetKit
                        MACOSX_FRAMEWORK_BUNDLE_VERSION ${PROJECT_VERSION}
                        MACOSX_FRAMEWORK_SHORT_VERSION_STRING ${PROJECT_VERSION}
                        XCODE_ATTRIBUTE_PRODUCT_BUNDLE_IDENTIFIER linnet.LinnetKit
                        INSTALL_NAME_DIR @rpath
                        BUILD_WITH_INSTALL_NAME_DIR ON)
  if(CMAKE_SYSTEM_NAME STREQUAL Darwin)
    # Only macOS has versions in a framework, and CMake does not link this folder of theirs.
    add_custom_command(TARGET linnet_objc POST_BUILD VERBATIM
                       COMMAND ${CMAKE_COMMAND} -E create_symlink Versions/Current/Modules
                               $<TARGET_BUNDLE_DIR:linnet_objc>/Modules)
  endif()
else()
  include(GNUstep.cmake)
  target_link_libraries(linnet_objc PUBLIC linnet_gnustep)
  # Outside Apple's systems, CMake gives what Objective-C links no run-time path.
  set_target_properties(linnet_objc PROPERTIES LINKER_LANGUAGE CXX INSTALL_RPATH $ORIGIN)
  if(LINNET_TESTS)
    add_subdirectory(tests EXCLUDE_FROM_ALL)
  endif()
endif()

install(TARGETS linnet_objc
        FRAMEWORK DESTINATION Frameworks COMPONENT objc EXCLUDE_FROM_ALL
        LIBRARY DESTINATION ${CMAKE_INSTALL_LIBDIR} COMPONENT objc EXCLUDE_FROM_ALL
        PUBLIC_HEADER DESTINATION ${CMAKE_INSTALL_INCLUDEDIR}/LinnetKit COMPONENT objc EXCLUDE_FROM_ALL)
