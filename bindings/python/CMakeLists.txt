# ./dev keeps its Python in a cache, whose loss must not stop the rest from building.
if(IS_ABSOLUTE "${Python_EXECUTABLE}" AND NOT EXISTS "${Python_EXECUTABLE}")
  message(WARNING "${Python_EXECUTABLE} is gone, so the Python package is left out")
  set_property(CACHE LINNET_PYTHON PROPERTY VALUE OFF)
  return()
endif()

find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
                OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE)
find_package(nanobind CONFIG REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS native/*.cpp)
nanobind_add_module(linnet_python NB_DOMAIN linnet NB_SUPPRESS_WARNINGS NOMINSIZE PROTECT_STACK
                    ${sources})
target_link_libraries(linnet_python PRIVATE Linnet::linnet)
get_directory_property(others BUILDSYSTEM_TARGETS)
list(REMOVE_ITEM others linnet_python)
target_compile_options(${others} PRIVATE -w)  # nanobind's own library

set(package ${PROJECT_BINARY_DIR}/python/linnet)
set_target_properties(linnet_python PROPERTIES
                      OUTPUT_NAME _native
                      LIBRARY_OUTPUT_DIRECTORY ${package}
                      INSTALL_RPATH $ORIGIN/_bin)
add_dependencies(linnet_python linnet)

if(SKBUILD)
  # A wheel holds no links, so the library goes in once, under the name that the module asks for.
  set_target_properties(linnet_library PROPERTIES VERSION ${PROJECT_VERSION_MAJOR})
  install(TARGETS linnet_python DESTINATION linnet)
  install(TARGETS linnet linnet-espeak linnet_library
          RUNTIME DESTINATION linnet/_bin
          LIBRARY DESTINATION linnet/_bin NAMELINK_SKIP)
  install(FILES _linnet_command.py DESTINATION .)
  linnet_install_help(${SKBUILD_DATA_DIR}/share)
  return()
endif()

# In a checkout, links make build/python a folder for PYTHONPATH, in which edits show at once.
file(GLOB entries CONFIGURE_DEPENDS linnet/[!_]* linnet/_*.py linnet/_*.pyi)
file(MAKE_DIRECTORY ${package}/_bin)
file(CREATE_LINK ${PROJECT_BINARY_DIR}/linnet ${package}/_bin/linnet SYMBOLIC)
foreach(entry IN LISTS entries)
  cmake_path(GET entry FILENAME name)
  file(CREATE_LINK ${entry} ${package}/${name} SYMBOLIC)
endforeach()
file(WRITE ${PROJECT_BINARY_DIR}/python/linnet_runtime.egg-info/PKG-INFO
     "Name: linnet-runtime\nVersion: ${PROJECT_VERSION}\n")
file(WRITE ${PROJECT_BINARY_DIR}/python/linnet_runtime.egg-info/entry_points.txt
     "[torch_dynamo_backends]\nlinnet = linnet.torch.backend:compile_graph\n")
