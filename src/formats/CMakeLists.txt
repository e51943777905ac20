find_path(PROTOZERO_INCLUDE_DIR protozero/pbf_reader.hpp REQUIRED)

linnet_layer(formats linnet_ir)
target_include_directories(linnet_formats SYSTEM PRIVATE ${PROTOZERO_INCLUDE_DIR})
