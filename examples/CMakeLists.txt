# This also builds on its own, against an installed Linnet:
#   cmake -S examples -B build-examples -DCMAKE_PREFIX_PATH=PREFIX && cmake --build build-examples
cmake_minimum_required(VERSION 3.16)
project(LinnetExamples LANGUAGES C CXX)

if(NOT TARGET Linnet::linnet)
  find_package(Linnet 0.1 REQUIRED)
endif()
find_package(Threads REQUIRED)

set(CMAKE_C_STANDARD 99)
set(CMAKE_C_EXTENSIONS OFF)
set(CMAKE_CXX_STANDARD 17)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})

# c/speak.c becomes the program speak_c.
add_custom_target(linnet_examples)
file(GLOB sources CONFIGURE_DEPENDS c/*.c cpp/*.cpp)
foreach(source IN LISTS sources)
  get_filename_component(file ${source} NAME)
  string(REPLACE "." "_" program ${file})
  add_executable(${program} ${source})
  target_link_libraries(${program} PRIVATE Linnet::linnet Threads::Threads)
  add_dependencies(linnet_examples ${program})
endforeach()

# A plug-in needs only the header.
add_library(delay MODULE plugin/delay.c)
target_include_directories(delay PRIVATE $<TARGET_PROPERTY:Linnet::linnet,INTERFACE_INCLUDE_DIRECTORIES>)
set_target_properties(delay PROPERTIES PREFIX "")
add_dependencies(linnet_examples delay)
