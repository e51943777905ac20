linnet_layer(nnapi linnet_runtime)
