find_package(simdjson REQUIRED)
find_library(PCRE2_LIBRARY pcre2-8 REQUIRED)
find_library(UTF8PROC_LIBRARY utf8proc REQUIRED)

linnet_layer(text linnet_base)
target_link_libraries(linnet_text PRIVATE simdjson::simdjson ${PCRE2_LIBRARY} ${UTF8PROC_LIBRARY})
