# src/base and its portable tests, for test_other_systems.py. HEADERS holds links to those of the
# libraries, since this machine's own include folder would hide the other system's.
cmake_minimum_required(VERSION 3.22)
project(OtherSystems LANGUAGES C CXX)
cmake_path(SET PROJECT_SOURCE_DIR NORMALIZE ${CMAKE_CURRENT_SOURCE_DIR}/../../..)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_EXTENSIONS OFF)
add_compile_options(-O0 -g0 -Wall -Wextra -Wshadow -Wno-missing-field-initializers -Werror)
include_directories(SYSTEM ${HEADERS})
# Recent compilers refuse this release of fmt's checks at compile time.
add_compile_definitions(FMT_CONSTEVAL=)

file(CONFIGURE OUTPUT fmt.cpp CONTENT [=[
#define FMT_HEADER_ONLY
#include <fmt/format.h>
[[gnu::used]] std::string (*keep)(fmt::string_view, fmt::format_args) = fmt::vformat;
]=])
add_library(fmt OBJECT ${CMAKE_CURRENT_BINARY_DIR}/fmt.cpp)
foreach(name fmt::fmt Threads::Threads nlohmann_json::nlohmann_json utf8proc)
  add_library(${name} INTERFACE IMPORTED)
endforeach()
set(UTF8PROC_LIBRARY utf8proc)
file(CONFIGURE OUTPUT nlohmann_jsonConfig.cmake CONTENT "")
set(nlohmann_json_DIR ${CMAKE_CURRENT_BINARY_DIR})

set(LINNET_PRECOMPILE ON CACHE BOOL "")
include(${PROJECT_SOURCE_DIR}/cmake/Precompile.cmake)
include(${PROJECT_SOURCE_DIR}/cmake/Layers.cmake)
add_subdirectory(${PROJECT_SOURCE_DIR}/src/base base)

set(googletest /usr/src/googletest/googletest)
add_library(gtest OBJECT ${googletest}/src/gtest-all.cc ${googletest}/src/gtest_main.cc)
target_include_directories(gtest PRIVATE ${googletest})
target_compile_options(gtest PRIVATE -w)

file(GLOB tests ${PROJECT_SOURCE_DIR}/tests/base/os_*_test.cpp)
add_executable(os_test ${tests})
target_include_directories(os_test PRIVATE ${PROJECT_SOURCE_DIR}/tests)
target_compile_options(os_test PRIVATE -Wno-sign-compare)
target_link_libraries(os_test PRIVATE linnet_base fmt gtest)
if(MINGW)
  target_compile_options(os_test PRIVATE -include ${CMAKE_CURRENT_SOURCE_DIR}/mkdtemp.inc)
endif()
add_executable(child_program ${PROJECT_SOURCE_DIR}/tests/base/child/main.cpp)

# API is a C file that defines each of the C API's names, and one that must stay hidden.
if(API)
  add_library(api SHARED ${API})
  include(${PROJECT_SOURCE_DIR}/src/api/Exports.cmake)
  linnet_export_only_the_api(api)
endif()
