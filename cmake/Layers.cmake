# linnet_layer(NAME [LIBRARIES...]): the static library linnet_NAME, from every source below the
# current folder.
function(linnet_layer name)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
  add_library(linnet_${name} STATIC ${sources})
  target_include_directories(linnet_${name} PUBLIC ${PROJECT_SOURCE_DIR}/src)
  target_link_libraries(linnet_${name} PUBLIC ${ARGN})
  linnet_precompile(linnet_${name} standard)
endfunction()

if(LINNET_TESTS)
  add_custom_target(unit_tests)
  add_custom_target(core_tests)  # those of the engine and below, which a quick run sanitizes
  add_custom_target(simd_tests)  # those that are worth running for another CPU, under qemu
  add_custom_target(thread_tests)  # those that are worth running under ThreadSanitizer
endif()

# Gives the test a label, and makes a target build it, if it lies in one of these folders.
function(linnet_test_group name label target folders)
  file(RELATIVE_PATH folder ${PROJECT_SOURCE_DIR} ${CMAKE_CURRENT_SOURCE_DIR})
  if(folder MATCHES "^tests/(${folders})(/|$)")
    add_dependencies(${target} ${name}_test)
    set_property(TEST ${name} APPEND PROPERTY LABELS ${label})
  endif()
endfunction()

# linnet_test(NAME [LIBRARIES...]): the GoogleTest program NAME_test, from the current folder.
function(linnet_test name)
  file(GLOB sources CONFIGURE_DEPENDS *.cpp)
  add_executable(${name}_test ${sources})
  target_include_directories(${name}_test PRIVATE ${PROJECT_SOURCE_DIR}/tests)
  target_link_libraries(${name}_test PRIVATE ${ARGN} GTest::gtest_main)
  linnet_precompile(${name}_test testing)
  add_test(NAME ${name} COMMAND ${name}_test)
  add_dependencies(unit_tests ${name}_test)

  linnet_test_group(${name} core core_tests
                    "base|ir|ops|formats|passes|runtime|kernels|backends/cpu|engine")
  linnet_test_group(${name} simd simd_tests "kernels|backends/cpu")
  linnet_test_group(${name} threads thread_tests "base|runtime|api")
endfunction()
