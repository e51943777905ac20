find_library(UTF8PROC_LIBRARY utf8proc REQUIRED)

linnet_layer(base fmt::fmt Threads::Threads)
target_link_libraries(linnet_base PRIVATE ${UTF8PROC_LIBRARY} ${CMAKE_DL_LIBS})
