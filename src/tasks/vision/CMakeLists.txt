linnet_layer(vision linnet_common linnet_image)

foreach(name imagenet coco)
  file(READ labels/${name}.txt labels_${name})
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS labels/${name}.txt)
endforeach()
configure_file(known_labels.h.in known_labels.h @ONLY)
target_include_directories(linnet_vision PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
