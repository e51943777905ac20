linnet_test(ir linnet_test_support)
