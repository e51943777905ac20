linnet_layer(models linnet_formats linnet_ops)
