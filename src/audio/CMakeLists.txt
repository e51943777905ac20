linnet_layer(audio linnet_image)
target_include_directories(linnet_audio PRIVATE ${PROJECT_SOURCE_DIR}/include)  # for plugin.h

if(CMAKE_SYSTEM_NAME STREQUAL "Linux")
  set(driver_headers alsa/asoundlib.h pulse/pulseaudio.h)
else()
  set_source_files_properties(alsa.cpp pulse.cpp PROPERTIES HEADER_FILE_ONLY ON)
endif()

# Only their headers: each library is opened when it is first needed.
foreach(header ${driver_headers} mpg123.h sndfile.h soxr.h)
  string(MAKE_C_IDENTIFIER "FOLDER_OF_${header}" folder)
  find_path(${folder} ${header} REQUIRED)
  target_include_directories(linnet_audio SYSTEM PRIVATE ${${folder}})
endforeach()
