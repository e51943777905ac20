linnet_layer(audio linnet_image)
target_include_directories(linnet_audio PRIVATE ${PROJECT_SOURCE_DIR}/include)  # for plugin.h

# Only their headers: each library is opened when it is first needed.
foreach(header alsa/asoundlib.h mpg123.h pulse/pulseaudio.h sndfile.h soxr.h)
  string(MAKE_C_IDENTIFIER "FOLDER_OF_${header}" folder)
  find_path(${folder} ${header} REQUIRED)
  target_include_directories(linnet_audio SYSTEM PRIVATE ${${folder}})
endforeach()
