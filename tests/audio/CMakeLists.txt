linnet_test(audio linnet_audio)
