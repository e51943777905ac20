find_package(nlohmann_json REQUIRED)
find_library(UTF8PROC_LIBRARY utf8proc REQUIRED)
# Only their headers: the libraries are opened when a download first needs them.
find_path(CURL_HEADERS curl/curl.h REQUIRED)
find_path(OPENSSL_HEADERS openssl/evp.h REQUIRED)

linnet_layer(hub linnet_base)
target_link_libraries(linnet_hub PRIVATE nlohmann_json::nlohmann_json ${UTF8PROC_LIBRARY})
target_include_directories(linnet_hub SYSTEM PRIVATE ${CURL_HEADERS} ${OPENSSL_HEADERS})
target_compile_definitions(linnet_hub PRIVATE LINNET_VERSION="${PROJECT_VERSION}")
