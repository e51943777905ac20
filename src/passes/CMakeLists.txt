linnet_layer(passes linnet_ir)
