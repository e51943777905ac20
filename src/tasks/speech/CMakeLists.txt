find_package(pugixml REQUIRED)

linnet_layer(speech linnet_audio linnet_engine linnet_hub)
target_link_libraries(linnet_speech PRIVATE pugixml::pugixml)

file(RELATIVE_PATH from_bindir ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBEXECDIR}/linnet)
file(RELATIVE_PATH from_libdir ${CMAKE_INSTALL_FULL_LIBDIR} ${CMAKE_INSTALL_FULL_LIBEXECDIR}/linnet)
set_property(SOURCE espeak_process.cpp PROPERTY COMPILE_DEFINITIONS
             LINNET_HELPERS_FROM_BINDIR="${from_bindir}" LINNET_HELPERS_FROM_LIBDIR="${from_libdir}")
