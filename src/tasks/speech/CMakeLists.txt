find_package(nlohmann_json REQUIRED)

linnet_layer(speech linnet_audio linnet_engine)
target_link_libraries(linnet_speech PRIVATE nlohmann_json::nlohmann_json)
