linnet_layer(common linnet_engine linnet_hub linnet_text)
