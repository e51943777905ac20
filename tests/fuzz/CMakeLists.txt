# Objects, because the linker would drop the targets, which register themselves, from an archive.
file(GLOB targets CONFIGURE_DEPENDS targets/*.cpp)
add_library(linnet_fuzz_targets OBJECT ${targets} bundle.cpp checksums.cpp models.cpp scores.cpp
                                       target.cpp)
target_include_directories(linnet_fuzz_targets PUBLIC ..)
target_link_libraries(linnet_fuzz_targets PUBLIC linnet_server)
target_compile_definitions(linnet_fuzz_targets PRIVATE
                           LINNET_FUZZ_VOICE="${PROJECT_SOURCE_DIR}/tests/fixtures/lefx-1/letters.lef")

# Every build knows how to compile it, for clang-tidy's sake.
add_executable(linnet_fuzzer EXCLUDE_FROM_ALL fuzzer.cpp mutators.cpp)
target_link_libraries(linnet_fuzzer PRIVATE linnet_fuzz_targets)
target_link_options(linnet_fuzzer PRIVATE -fsanitize=fuzzer)

if(LINNET_TESTS)
  add_executable(fuzz_test replay_test.cpp)
  target_link_libraries(fuzz_test PRIVATE linnet_fuzz_targets GTest::gtest_main)
  target_compile_definitions(fuzz_test PRIVATE LINNET_FUZZ_CASES="${CMAKE_CURRENT_SOURCE_DIR}/cases")
  add_test(NAME fuzz COMMAND fuzz_test)
  add_dependencies(unit_tests fuzz_test)
endif()
