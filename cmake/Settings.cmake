# Language level, warnings and build tools, the same for every target.
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()
set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG")
if(CMAKE_SYSTEM_PROCESSOR MATCHES "^armv7" OR (CMAKE_SYSTEM_PROCESSOR MATCHES "^(armv8l|aarch64)$"
                                               AND CMAKE_SIZEOF_VOID_P EQUAL 4))
  # NEON with a fused multiply-add: every core since the Cortex-A7 and A15.
  add_compile_options(-march=armv7-a -mfpu=neon-vfpv4 -D_FILE_OFFSET_BITS=64)
  if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
    add_compile_options(-mfp16-format=ieee -Wno-psabi)
  endif()
endif()
if(LINNET_SHARED)
  # One set of objects serves the library and the programs. Hidden functions can still be inlined.
  add_compile_options(-fPIC -fvisibility=hidden)
endif()

# With CI's compiler the code is known to be clean, and using CI's flags shares its ccache. Another
# compiler's new warnings must not stop a user's build.
set(same_as_ci OFF)
if("${CMAKE_CXX_COMPILER_ID} ${CMAKE_CXX_COMPILER_VERSION} ${CMAKE_HOST_SYSTEM_PROCESSOR}"
   STREQUAL "GNU 12.2.0 x86_64")
  set(same_as_ci ON)
endif()
option(LINNET_WERROR "Treat warnings as errors" ${same_as_ci})
add_compile_options(-Wall -Wextra -Wshadow -Wno-missing-field-initializers)
if(LINNET_WERROR)
  add_compile_options(-Werror)
endif()

find_program(LINNET_CCACHE ccache)
if(LINNET_CCACHE AND NOT CMAKE_CXX_COMPILER_LAUNCHER)
  # Relative paths let every checkout share one cache.
  set(CMAKE_CXX_COMPILER_LAUNCHER
      env CCACHE_BASEDIR=${PROJECT_SOURCE_DIR} CCACHE_NOHASHDIR=1 ${LINNET_CCACHE})
  if(LINNET_PRECOMPILE)
    # ccache refuses precompiled headers without this.
    list(INSERT CMAKE_CXX_COMPILER_LAUNCHER 1 CCACHE_SLOPPINESS=pch_defines,time_macros)
  endif()
endif()
