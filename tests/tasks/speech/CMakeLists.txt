linnet_test(speech linnet_speech)
add_dependencies(speech_test linnet-espeak)
