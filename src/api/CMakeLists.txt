linnet_layer(api linnet_embedding linnet_engine linnet_hub linnet_language linnet_speech
             linnet_npu_compiler linnet_packing linnet_transcription linnet_vision)
foreach(name IN LISTS unused_api)
  set_source_files_properties(${name}.cpp PROPERTIES HEADER_FILE_ONLY ON)
endforeach()
target_include_directories(linnet_api PUBLIC ${PROJECT_SOURCE_DIR}/include)
target_compile_definitions(linnet_api PRIVATE LINNET_VERSION="${PROJECT_VERSION}")

# Linnet::linnet is what an application links. It shows the public headers alone.
if(LINNET_SHARED)
  add_library(linnet_library SHARED $<TARGET_OBJECTS:linnet_api>)
  target_link_libraries(linnet_library PRIVATE linnet_api)
  include(Exports.cmake)
  linnet_export_only_the_api(linnet_library)
  set_target_properties(linnet_library PROPERTIES
                        OUTPUT_NAME linnet
                        EXPORT_NAME linnet
                        VERSION ${PROJECT_VERSION}
                        SOVERSION ${PROJECT_VERSION_MAJOR}
                        LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
else()
  add_library(linnet_library INTERFACE)
  target_link_libraries(linnet_library INTERFACE $<LINK_ONLY:linnet_api>)
endif()
target_include_directories(linnet_library INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
if(LINNET_PROGRAMS)
  add_dependencies(linnet_library linnet-espeak)
endif()
add_library(Linnet::linnet ALIAS linnet_library)
