linnet_test(hub linnet_hub)
