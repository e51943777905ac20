linnet_layer(engine linnet_formats linnet_models linnet_ops linnet_passes linnet_reference linnet_cpu
             linnet_gpu linnet_npu linnet_nnapi linnet_webnn)
