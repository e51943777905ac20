# espeak-ng is GPL. This program is the only one that links it, and shares no code with the rest.
find_library(ESPEAK_LIBRARY espeak-ng REQUIRED)
add_executable(linnet-espeak main.cpp clauses.cpp ending.cpp)
target_link_libraries(linnet-espeak PRIVATE ${ESPEAK_LIBRARY} ${CMAKE_DL_LIBS})

# It needs little but strings, and the shared C++ library would be a fifth of its memory.
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU" AND CMAKE_BUILD_TYPE STREQUAL "Release")
  target_link_options(linnet-espeak PRIVATE -static-libstdc++ -static-libgcc LINKER:--gc-sections)
endif()
