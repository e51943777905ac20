linnet_layer(server linnet_embedding linnet_language linnet_speech linnet_transcription linnet_hub)
target_include_directories(linnet_server PUBLIC ${PROJECT_SOURCE_DIR}/apps)
set_property(SOURCE wyoming.cpp PROPERTY COMPILE_DEFINITIONS LINNET_VERSION="${PROJECT_VERSION}")

# Beast's HTTP parser is only headers, so the other commands load nothing for it.
find_path(FOLDER_OF_BOOST boost/beast/http/parser.hpp REQUIRED)
target_include_directories(linnet_server SYSTEM PRIVATE ${FOLDER_OF_BOOST})

# Only its header: the library is opened when it is first needed.
find_path(FOLDER_OF_ZLIB zlib.h REQUIRED)
target_include_directories(linnet_server SYSTEM PRIVATE ${FOLDER_OF_ZLIB})

# The page is part of the program.
foreach(kind html js css)
  file(READ page/page.${kind} page_${kind})
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS page/page.${kind})
endforeach()
configure_file(page_files.h.in page_files.h @ONLY)
target_include_directories(linnet_server PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
