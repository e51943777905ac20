linnet_test(ops linnet_ops)
