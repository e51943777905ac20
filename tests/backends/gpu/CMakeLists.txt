linnet_test(gpu linnet_test_support)
# The drivers keep memory until the process ends.
set_property(TEST gpu APPEND PROPERTY ENVIRONMENT ASAN_OPTIONS=detect_leaks=0)
