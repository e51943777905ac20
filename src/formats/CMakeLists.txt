find_path(PROTOZERO_INCLUDE_DIR protozero/pbf_reader.hpp REQUIRED)
find_package(nlohmann_json REQUIRED)

linnet_layer(formats linnet_ops)
target_link_libraries(linnet_formats PRIVATE nlohmann_json::nlohmann_json)
target_include_directories(linnet_formats SYSTEM PRIVATE ${PROTOZERO_INCLUDE_DIR})
