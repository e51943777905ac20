find_library(UTF8PROC_LIBRARY utf8proc REQUIRED)

linnet_layer(text linnet_base)
target_link_libraries(linnet_text PRIVATE ${UTF8PROC_LIBRARY})
