linnet_layer(passes linnet_ir)

# GCC vectorises a loop of unknown length only at -O3, and this one reads every weight.
set_source_files_properties(exact_products.cpp PROPERTIES COMPILE_OPTIONS $<$<CONFIG:Release>:-O3> SKIP_PRECOMPILE_HEADERS ${linnet_strict_pch})
