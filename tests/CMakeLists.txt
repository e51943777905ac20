find_package(GTest REQUIRED)

# The time goes on compiling a test, not on its own few loops. What it tests stays optimised.
add_compile_options(-O0)

add_library(linnet_test_support STATIC support/onnx_writer.cpp support/test_graph.cpp)
target_include_directories(linnet_test_support SYSTEM PRIVATE ${PROTOZERO_INCLUDE_DIR})
target_include_directories(linnet_test_support PUBLIC .)
target_link_libraries(linnet_test_support PUBLIC linnet_engine GTest::gmock)
linnet_precompile(linnet_test_support testing)

if(LINNET_APPS)
  add_executable(say EXCLUDE_FROM_ALL arm/say.cpp)
  target_link_libraries(say PRIVATE linnet_speech)
endif()

if(LINNET_APPS AND LINNET_PROGRAMS)
  add_subdirectory(fuzz)
endif()

# tests/ mirrors src/: a layer that is built brings its tests.
foreach(folder IN LISTS folders)
  string(REGEX REPLACE "^src/" "" mirror ${folder})
  if(EXISTS ${CMAKE_CURRENT_SOURCE_DIR}/${mirror}/CMakeLists.txt)
    add_subdirectory(${mirror})
  endif()
endforeach()
