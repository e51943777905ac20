# Parsing the standard library takes a quarter of the time of a typical file, and more of a test, so
# it can be done once. Only system headers go in, which no edit makes stale. clang-tidy works without
# them, and so still finds a missing #include.
option(LINNET_PRECOMPILE "Precompile the system's headers, with g++ or Emscripten" OFF)

# clang refuses headers that were precompiled at another level of optimisation.
string(COMPARE NOTEQUAL "${CMAKE_CXX_COMPILER_ID}" GNU linnet_strict_pch)

set(linnet_standard_headers
    algorithm array charconv chrono cmath cstring filesystem functional limits list map memory
    numeric optional ranges span string string_view unordered_map variant vector fmt/core.h)
set(linnet_standard_packages fmt::fmt Threads::Threads)
set(linnet_testing_headers ${linnet_standard_headers} random gtest/gtest.h gmock/gmock.h)
set(linnet_testing_packages ${linnet_standard_packages} GTest::gmock)

# linnet_precompile(TARGET standard|testing)
function(linnet_precompile target kind)
  if(NOT LINNET_PRECOMPILE OR NOT (CMAKE_CXX_COMPILER_ID STREQUAL "GNU" OR EMSCRIPTEN
                                   OR LINNET_FUZZ))
    return()
  endif()
  set(owner linnet_${kind}_headers)
  if(NOT TARGET ${owner})
    # CMake precompiles for a target, and a target needs a source.
    set(source ${CMAKE_CURRENT_BINARY_DIR}/${owner}.cpp)
    file(CONFIGURE OUTPUT ${source} CONTENT "")
    add_library(${owner} OBJECT ${source})
    target_link_libraries(${owner} PRIVATE ${linnet_${kind}_packages})
    list(TRANSFORM linnet_${kind}_headers REPLACE ".+" "<\\0>" OUTPUT_VARIABLE headers)
    target_precompile_headers(${owner} PRIVATE ${headers})
  endif()
  target_precompile_headers(${target} REUSE_FROM ${owner})
  # Where flags differ too much, g++ reads the headers as text, which is only slower.
  target_compile_options(${target} PRIVATE -Wno-error=invalid-pch)
endfunction()
