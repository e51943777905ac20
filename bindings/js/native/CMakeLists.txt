# Two modules with the same interface: linnet.wasm has relaxed SIMD, and so a fused multiply-add,
# and linnet-plain.wasm loads where that does not.
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(linnet_web_calls OBJECT ${sources})
target_link_libraries(linnet_web_calls PUBLIC Linnet::linnet)
target_include_directories(linnet_web_calls PRIVATE ${PROJECT_SOURCE_DIR})

set(library ${CMAKE_CURRENT_SOURCE_DIR}/library.js)
set(settings
    MODULARIZE EXPORT_ES6 ENVIRONMENT=web,worker,node DYNAMIC_EXECUTION=0 FORCE_FILESYSTEM
    EXPORTED_RUNTIME_METHODS=FS,wasmTable
    INCOMING_MODULE_JS_API=instantiateWasm,print,printErr,onAbort,wasmMemory
    ALLOW_MEMORY_GROWTH MAXIMUM_MEMORY=4GB STACK_SIZE=8MB DEFAULT_PTHREAD_STACK_SIZE=1MB
    INITIAL_MEMORY=16MB
    # A worker starts only once its parent is idle, so all are started first.
    "PTHREAD_POOL_SIZE=Module.threads-1" PTHREAD_POOL_SIZE_STRICT=2)
list(TRANSFORM settings PREPEND -s)

add_custom_target(linnet_web)
foreach(name linnet linnet-plain)
  add_executable(web-${name})
  target_link_libraries(web-${name} PRIVATE linnet_web_calls)
  target_link_options(web-${name} PRIVATE ${settings} -lembind --no-entry --js-library=${library}
                                          -Wno-pthreads-mem-growth -Wno-version-check)
  set_target_properties(web-${name} PROPERTIES OUTPUT_NAME ${name} SUFFIX .mjs LINK_DEPENDS ${library})
  add_dependencies(linnet_web web-${name})
endforeach()
target_link_libraries(web-linnet PRIVATE linnet_relaxed_kernels)
