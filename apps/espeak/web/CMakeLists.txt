# espeak-ng as a module of its own, which shares neither code nor memory with the engine.
set(LINNET_ESPEAK_SOURCES "" CACHE PATH "espeak-ng's sources, with its compiled data in compiled/")
set(folder ${LINNET_ESPEAK_SOURCES}/src)
set_directory_properties(PROPERTIES COMPILE_OPTIONS "" LINK_OPTIONS "")  # no threads, no SIMD

set(PROJECT_VERSION 1.52.0)
set(HAVE_MKSTEMP ON)
configure_file(${folder}/libespeak-ng/config.h.in config.h)

file(GLOB sources ${folder}/libespeak-ng/*.c ${folder}/ucd-tools/src/*.c)
list(FILTER sources EXCLUDE REGEX "(mbro[a-z]*|espeak_command|event|fifo|klatt|sPlayer)\\.c$")
add_library(web-espeak-ng STATIC ${sources})
target_include_directories(web-espeak-ng SYSTEM PUBLIC ${folder}/include
                           PRIVATE ${folder}/ucd-tools/src/include ${CMAKE_CURRENT_BINARY_DIR})
target_include_directories(web-espeak-ng PRIVATE ${folder}/include/compat)
target_compile_definitions(web-espeak-ng PRIVATE PATH_ESPEAK_DATA="/data")
# Its wctype.h must follow the system's declarations, which it renames.
target_compile_options(web-espeak-ng PRIVATE -w -fwrapv "SHELL:-include wchar.h")

add_executable(web-espeak module.cpp ../clauses.cpp ../ending.cpp)
target_include_directories(web-espeak PRIVATE ..)
target_link_libraries(web-espeak PRIVATE web-espeak-ng)
target_link_options(web-espeak PRIVATE --no-entry -sMODULARIZE -sEXPORT_ES6 -sALLOW_MEMORY_GROWTH
                    -sENVIRONMENT=web,worker,node -sDYNAMIC_EXECUTION=0 -sSTACK_SIZE=1MB
                    -sEXPORTED_RUNTIME_METHODS=FS,ccall -Wno-version-check)
# Dictionaries are fetched as they are needed.
foreach(name intonations lang phondata phonindex phontab)
  target_link_options(web-espeak PRIVATE --embed-file=${LINNET_ESPEAK_SOURCES}/compiled/${name}@/data/${name})
endforeach()
set_target_properties(web-espeak PROPERTIES OUTPUT_NAME espeak SUFFIX .mjs)
