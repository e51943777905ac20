# Only Highway's headers are used.
find_path(HIGHWAY_INCLUDE_DIR hwy/highway.h REQUIRED)

linnet_layer(kernels linnet_base)
target_include_directories(linnet_kernels SYSTEM PRIVATE ${HIGHWAY_INCLUDE_DIR})
target_compile_definitions(
  linnet_kernels PRIVATE HWY_COMPILE_ALL_ATTAINABLE
  "HWY_DISABLED_TARGETS=~(HWY_AVX3|HWY_AVX2|HWY_SSE4|HWY_NEON|HWY_EMU128|HWY_SCALAR)")
