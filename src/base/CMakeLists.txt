find_package(nlohmann_json REQUIRED)
find_library(UTF8PROC_LIBRARY utf8proc REQUIRED)

linnet_layer(base fmt::fmt Threads::Threads)
target_link_libraries(linnet_base PRIVATE nlohmann_json::nlohmann_json ${UTF8PROC_LIBRARY} ${CMAKE_DL_LIBS})
