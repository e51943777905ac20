# linnet_layer(NAME [LIBRARIES...]): the static library linnet_NAME, from every source below the
# current folder.
function(linnet_layer name)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
  add_library(linnet_${name} STATIC ${sources})
  target_include_directories(linnet_${name} PUBLIC ${PROJECT_SOURCE_DIR}/src)
  target_link_libraries(linnet_${name} PUBLIC ${ARGN})
endfunction()

# linnet_test(NAME [LIBRARIES...]): the GoogleTest program NAME_test, from the current folder.
function(linnet_test name)
  file(GLOB sources CONFIGURE_DEPENDS *.cpp)
  add_executable(${name}_test ${sources})
  target_include_directories(${name}_test PRIVATE ${PROJECT_SOURCE_DIR}/tests)
  target_link_libraries(${name}_test PRIVATE ${ARGN} GTest::gtest_main)
  add_test(NAME ${name} COMMAND ${name}_test)
endfunction()
