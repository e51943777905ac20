# The native half of the Java binding. Maven builds the other half: see pom.xml.
file(GLOB sources CONFIGURE_DEPENDS native/*.cpp)
add_library(linnet_jni SHARED ${sources})
target_link_libraries(linnet_jni PRIVATE Linnet::linnet Threads::Threads)

# The NDK has jni.h in its sysroot. Elsewhere only the headers are needed, while FindJNI before
# CMake 3.24 insists on AWT, which a headless JDK lacks.
if(NOT ANDROID)
  find_program(LINNET_JAVAC javac)
  if(LINNET_JAVAC AND NOT APPLE AND NOT JAVA_HOME AND NOT DEFINED ENV{JAVA_HOME})
    file(REAL_PATH ${LINNET_JAVAC} javac)  # FindJNI does not follow the PATH
    get_filename_component(JAVA_HOME ${javac}/../.. ABSOLUTE)
  endif()
  find_package(JNI QUIET)
  if(NOT JAVA_INCLUDE_PATH OR NOT JAVA_INCLUDE_PATH2)
    message(FATAL_ERROR "LINNET_JAVA needs the headers of a JDK: install one, or set JAVA_HOME")
  endif()
  target_include_directories(linnet_jni SYSTEM PRIVATE ${JAVA_INCLUDE_PATH} ${JAVA_INCLUDE_PATH2})
endif()

set_target_properties(linnet_jni PROPERTIES
                      LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}
                      CXX_VISIBILITY_PRESET hidden)
if(APPLE)
  set_target_properties(linnet_jni PROPERTIES INSTALL_RPATH @loader_path)
else()
  set_target_properties(linnet_jni PROPERTIES INSTALL_RPATH $ORIGIN)
  set(exports ${CMAKE_CURRENT_SOURCE_DIR}/native/exports.map)
  target_link_options(linnet_jni PRIVATE LINKER:--version-script=${exports} LINKER:-z,defs)
  set_target_properties(linnet_jni PROPERTIES LINK_DEPENDS ${exports})
endif()
install(TARGETS linnet_jni LIBRARY COMPONENT java EXCLUDE_FROM_ALL)
