# Settings for WebAssembly, under Emscripten.

# One binary serves every page: shared memory can be made anywhere, and only starting a thread needs
# an isolated page. WebAssembly's own exceptions let a call wait for a promise (JSPI).
set(web_features -pthread -msimd128 -fwasm-exceptions)
add_compile_options(${web_features} -fvisibility=hidden)
add_compile_options("SHELL:-Xclang -fno-pch-timestamp")  # or ccache misses in another checkout
add_link_options(${web_features})

add_compile_options("$<$<COMPILE_LANGUAGE:CXX>:SHELL:-include ${CMAKE_CURRENT_LIST_DIR}/web_prelude.inc>")

# A page downloads all of it, so only src/kernels is compiled for speed.
set(CMAKE_C_FLAGS_RELEASE "-Oz -DNDEBUG -flto")
set(CMAKE_CXX_FLAGS_RELEASE "-Oz -DNDEBUG -flto")

# What the package has no use for is not compiled.
set(unused_folders src/tasks/embedding src/tasks/transcription src/tasks/packing src/tasks/npu)
foreach(layer embedding transcription packing npu_compiler)
  add_library(linnet_${layer} INTERFACE)
endforeach()
set(unused_api audio device_tensor embedding extension graph lef npu packing page song sound
               transcription vocoder)
