linnet_layer(image linnet_kernels)

# Only their headers: each library is opened when it is first needed.
foreach(header jpeglib.h png.h webp/demux.h)
  string(MAKE_C_IDENTIFIER "FOLDER_OF_${header}" folder)
  find_path(${folder} ${header} REQUIRED)
  target_include_directories(linnet_image SYSTEM PRIVATE ${${folder}})
endforeach()
