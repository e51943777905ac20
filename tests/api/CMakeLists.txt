linnet_test(api Linnet::linnet linnet_test_support)
