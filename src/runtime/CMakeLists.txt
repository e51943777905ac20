linnet_layer(runtime linnet_ir)
