# Only the headers of Highway and xxHash are used.
find_path(HIGHWAY_INCLUDE_DIR hwy/highway.h REQUIRED)
find_path(XXHASH_INCLUDE_DIR xxhash.h REQUIRED)

linnet_layer(kernels linnet_base)
set(variants linnet_kernels)
set(targets "HWY_AVX3|HWY_AVX2|HWY_SSE4|HWY_NEON|HWY_EMU128|HWY_SCALAR")
file(GLOB_RECURSE sources *.cpp)
if(EMSCRIPTEN)
  # WebAssembly cannot choose at run time. These objects take the library's place in a second module.
  add_library(linnet_relaxed_kernels OBJECT ${sources})
  target_link_libraries(linnet_relaxed_kernels PRIVATE linnet_base)
  target_compile_options(linnet_relaxed_kernels PRIVATE -mrelaxed-simd)
  list(APPEND variants linnet_relaxed_kernels)
  set(targets HWY_WASM)
  set_source_files_properties(${sources} PROPERTIES SKIP_PRECOMPILE_HEADERS ON)
  foreach(variant IN LISTS variants)
    target_compile_options(${variant} PRIVATE -O2 -fno-lto)
  endforeach()
endif()
if(LINNET_FUZZ)
  # One kind of vector is quicker to compile, and tracing a kernel's loops would only slow it.
  set(targets "HWY_AVX2|HWY_NEON|HWY_EMU128|HWY_SCALAR")
  target_compile_options(linnet_kernels PRIVATE -fno-sanitize=fuzzer-no-link)
  set_target_properties(linnet_kernels PROPERTIES DISABLE_PRECOMPILE_HEADERS ON)
endif()
foreach(variant IN LISTS variants)
  target_include_directories(${variant} SYSTEM PRIVATE ${HIGHWAY_INCLUDE_DIR} ${XXHASH_INCLUDE_DIR})
  target_compile_definitions(${variant} PRIVATE HWY_COMPILE_ALL_ATTAINABLE
                                                "HWY_DISABLED_TARGETS=~(${targets})")
endforeach()

# These have plain loops, which GCC vectorises only at -O3 and without traps.
# Unoptimised, they would leave copies of inline functions in instructions that others may lack.
file(GLOB target_sources compact/*.cpp integer/*.cpp)
set_source_files_properties(
  ${target_sources} PROPERTIES SKIP_PRECOMPILE_HEADERS ON
                                COMPILE_OPTIONS "$<IF:$<CONFIG:Release>,-O3,-O1>;-fno-trapping-math")
function(compile_for source)
  set_property(SOURCE compact/${source} integer/${source} APPEND PROPERTY COMPILE_OPTIONS ${ARGN})
endfunction()
if(CMAKE_SYSTEM_PROCESSOR STREQUAL "x86_64")
  set_source_files_properties(
    checksum/avx2.cpp PROPERTIES SKIP_PRECOMPILE_HEADERS ON COMPILE_OPTIONS "-O3;-mavx2")
  compile_for(avx2.cpp -mavx2 -mfma -mf16c)
  compile_for(avx_vnni.cpp -mavx2 -mfma -mf16c -mavxvnni)
  compile_for(avx512.cpp -mavx512f -mavx512bw -mavx512vl -mavx512dq -mfma -mf16c)
  compile_for(vnni.cpp -mavx512f -mavx512bw -mavx512vl -mavx512dq -mavx512vnni -mfma -mf16c)
elseif(CMAKE_SYSTEM_PROCESSOR MATCHES "^(aarch64|arm64)$" AND CMAKE_SIZEOF_VOID_P EQUAL 8)
  compile_for(neon_dot.cpp -march=armv8.2-a+dotprod)
endif()
