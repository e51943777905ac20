find_package(nlohmann_json REQUIRED)
find_package(simdjson REQUIRED)
find_library(PCRE2_LIBRARY pcre2-8 REQUIRED)
find_library(UTF8PROC_LIBRARY utf8proc REQUIRED)

linnet_layer(text linnet_base)
target_link_libraries(linnet_text PRIVATE nlohmann_json::nlohmann_json simdjson::simdjson
                                          ${PCRE2_LIBRARY} ${UTF8PROC_LIBRARY})
