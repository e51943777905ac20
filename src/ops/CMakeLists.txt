linnet_layer(ops linnet_ir)

# Each family/stem.cpp defines define_stem(OpSet&). The list that calls them is generated, because
# the linker drops self-registering objects from a static library.
file(GLOB operator_files CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} */*.cpp)
list(FILTER operator_files EXCLUDE REGEX "^common/")
set(declarations "")
set(calls "")
foreach(file IN LISTS operator_files)
  cmake_path(GET file STEM stem)
  string(APPEND declarations "void define_${stem}(OpSet& ops);\n")
  string(APPEND calls "    ops::define_${stem}(set);\n")
endforeach()
configure_file(registry.cpp.in registry.cpp @ONLY)
target_sources(linnet_ops PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/registry.cpp)

# GCC vectorises a loop of unknown length only at -O3.
set_source_files_properties(common/products.cpp quantized/quantize_linear.cpp
                            PROPERTIES COMPILE_OPTIONS $<$<CONFIG:Release>:-O3> SKIP_PRECOMPILE_HEADERS ${linnet_strict_pch})
