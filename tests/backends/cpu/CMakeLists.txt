linnet_test(cpu linnet_test_support)
