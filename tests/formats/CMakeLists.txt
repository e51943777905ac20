linnet_test(formats linnet_test_support)
set_source_files_properties(lef_graph_test.cpp PROPERTIES
  COMPILE_DEFINITIONS LINNET_LEF_SPECIFICATION="${PROJECT_SOURCE_DIR}/docs/lef.md")
