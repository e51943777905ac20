linnet_layer(cpu linnet_runtime linnet_kernels)
