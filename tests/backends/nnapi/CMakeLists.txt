# The double is built once for each feature level, since a level is a set of functions. It links
# nothing of Linnet's.
add_library(nnapi_double_parts OBJECT double/level_27.cpp double/bookkeeping.cpp
                                      double/operations.cpp)
add_library(nnapi_double_27 MODULE)
add_library(nnapi_double_28 MODULE double/level_28.cpp)
add_library(nnapi_double_29 MODULE double/level_28.cpp double/level_29.cpp)
set_source_files_properties(double/operations.cpp PROPERTIES COMPILE_OPTIONS -O3)  # for real models

add_custom_target(nnapi_doubles)
foreach(level 27 28 29)
  target_link_libraries(nnapi_double_${level} PRIVATE nnapi_double_parts Threads::Threads)
  add_dependencies(nnapi_doubles nnapi_double_${level})
endforeach()
set_target_properties(nnapi_double_parts nnapi_double_27 nnapi_double_28 nnapi_double_29 PROPERTIES
                      POSITION_INDEPENDENT_CODE ON CXX_VISIBILITY_PRESET hidden
                      LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

linnet_test(nnapi linnet_test_support)
add_dependencies(nnapi_test nnapi_doubles)
