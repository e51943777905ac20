linnet_test(base linnet_base)
