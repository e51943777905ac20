linnet_layer(ir linnet_base)
