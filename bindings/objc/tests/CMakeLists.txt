# These are for Debian's GNUstep, which has neither blocks nor ARC.
add_compile_options(-O0 -fblocks)
include_directories(SYSTEM shims)

# The test brings the blocks that the library was built without, and a runtime for them. That does
# not retain what a block captures.
file(GLOB tests CONFIGURE_DEPENDS *.m)
add_executable(objc_test ${tests} ../src/LNTBlocks.m)
target_link_libraries(objc_test PRIVATE BlocksRuntime linnet_objc Linnet::linnet)
set_target_properties(objc_test PROPERTIES LINKER_LANGUAGE CXX)

# As on Apple's systems, the sources must also pass with ARC, which cannot be run here. One line of
# the runtime's header does not.
file(READ ${gcc_headers}/objc/runtime.h runtime)
string(REPLACE "object->class_pointer" "Nil" runtime "${runtime}")
string(REPLACE "#include \"" "#include \"objc/" runtime "${runtime}")
file(WRITE ${CMAKE_CURRENT_BINARY_DIR}/runtime.h "${runtime}")
configure_file(${CMAKE_CURRENT_BINARY_DIR}/runtime.h arc/objc/runtime.h COPYONLY)

add_library(linnet_objc_arc OBJECT ${sources})
target_include_directories(linnet_objc_arc SYSTEM PRIVATE
                           ${CMAKE_CURRENT_BINARY_DIR}/arc ${gnustep_folders})
target_include_directories(linnet_objc_arc PRIVATE ../include)
target_compile_options(linnet_objc_arc PRIVATE ${gnustep_flags} -fobjc-runtime=gnustep-2.0 -fobjc-arc)
target_link_libraries(linnet_objc_arc PRIVATE Linnet::linnet)
add_dependencies(objc_test linnet_objc_arc)
