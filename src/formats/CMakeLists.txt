find_path(PROTOZERO_INCLUDE_DIR protozero/pbf_reader.hpp REQUIRED)
find_path(XXHASH_INCLUDE_DIR xxhash.h REQUIRED)
find_package(nlohmann_json REQUIRED)

linnet_layer(formats linnet_ops)
target_link_libraries(linnet_formats PRIVATE nlohmann_json::nlohmann_json)
target_include_directories(linnet_formats SYSTEM PRIVATE ${PROTOZERO_INCLUDE_DIR} ${XXHASH_INCLUDE_DIR})

# Each shared library delays a program's start, so programs take the archives. Those need not be
# position-independent, so the C API's library takes the shared ones.
foreach(name zstd deflate)
  find_library(${name}_SHARED ${name} REQUIRED)
  find_library(${name}_ARCHIVE NAMES lib${name}.a ${name} REQUIRED)
  target_link_libraries(linnet_formats INTERFACE
    $<IF:$<STREQUAL:$<TARGET_PROPERTY:TYPE>,EXECUTABLE>,${${name}_ARCHIVE},${${name}_SHARED}>)
  if(TARGET ${${name}_SHARED})
    target_link_libraries(linnet_formats PRIVATE ${${name}_SHARED})  # for its headers
  endif()
endforeach()
