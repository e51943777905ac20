linnet_test(kernels linnet_kernels)
