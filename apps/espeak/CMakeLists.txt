# espeak-ng is GPL. This program is the only one that links it, and shares no code with the rest.
find_library(ESPEAK_LIBRARY espeak-ng REQUIRED)
add_executable(linnet-espeak main.cpp ending.cpp)
target_link_libraries(linnet-espeak PRIVATE ${ESPEAK_LIBRARY} ${CMAKE_DL_LIBS})
