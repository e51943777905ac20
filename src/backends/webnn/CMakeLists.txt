linnet_layer(webnn linnet_runtime)
