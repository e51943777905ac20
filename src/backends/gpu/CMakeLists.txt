linnet_layer(gpu linnet_runtime linnet_ops linnet_kernels ${CMAKE_DL_LIBS})
