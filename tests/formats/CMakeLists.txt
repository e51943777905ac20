linnet_test(formats linnet_formats linnet_ops)
target_include_directories(formats_test SYSTEM PRIVATE ${PROTOZERO_INCLUDE_DIR})
