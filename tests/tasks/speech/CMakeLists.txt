linnet_test(speech linnet_speech linnet_test_support)
add_dependencies(speech_test linnet-espeak)
