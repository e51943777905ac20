linnet_test(api Linnet::linnet linnet_test_support)
set_source_files_properties(lef_test.cpp PROPERTIES
  COMPILE_DEFINITIONS LINNET_LEF_FIXTURES="${PROJECT_SOURCE_DIR}/tests/fixtures/lef")
set_property(SOURCE extension_test.cpp song_test.cpp PROPERTY COMPILE_DEFINITIONS
             LINNET_FIXTURES="${PROJECT_SOURCE_DIR}/tests/fixtures")
# Listing the devices would open GPU drivers, whose leaks and races are not ours.
set_property(TEST api APPEND PROPERTY ENVIRONMENT LINNET_GPU_LIBRARIES= OCL_ICD_VENDORS=none.icd)
