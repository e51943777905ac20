linnet_layer(audio linnet_base)
