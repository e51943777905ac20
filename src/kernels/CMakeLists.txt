# A cross build compiles Highway's few run-time sources itself, and defines the target first.
if(NOT TARGET hwy::hwy)
  find_package(PkgConfig REQUIRED)
  pkg_check_modules(HWY REQUIRED IMPORTED_TARGET libhwy)
  add_library(hwy::hwy ALIAS PkgConfig::HWY)
endif()

linnet_layer(kernels linnet_base)
target_link_libraries(linnet_kernels PRIVATE hwy::hwy)
target_compile_definitions(
  linnet_kernels PRIVATE HWY_COMPILE_ALL_ATTAINABLE
  "HWY_DISABLED_TARGETS=~(HWY_AVX3|HWY_AVX2|HWY_SSE4|HWY_NEON|HWY_EMU128|HWY_SCALAR)")
