# The driver is plain C. The engine links it, and each compiled model gets a copy of its text.
file(GLOB sources CONFIGURE_DEPENDS *.c)
if(NOT CMAKE_SYSTEM_NAME STREQUAL "Linux")
  list(FILTER sources EXCLUDE REGEX "/npu_board\\.c$")
endif()
add_library(linnet_npu_driver STATIC ${sources})
target_link_libraries(linnet_npu_driver PUBLIC m)
target_compile_options(linnet_npu_driver PRIVATE $<$<CONFIG:Release>:-O3>)  # to vectorise its sums

# Only so that warnings and the linter see it.
add_library(linnet_npu_program_check OBJECT program/model.c)
if(NOT CMAKE_SYSTEM_NAME STREQUAL "Linux")
  set_target_properties(linnet_npu_program_check PROPERTIES EXCLUDE_FROM_ALL ON)
endif()
target_include_directories(linnet_npu_program_check PRIVATE .)

foreach(target linnet_npu_driver linnet_npu_program_check)
  set_target_properties(${target} PROPERTIES C_STANDARD 11 C_EXTENSIONS OFF)
  target_compile_definitions(${target} PRIVATE _DEFAULT_SOURCE _FILE_OFFSET_BITS=64)
endforeach()
