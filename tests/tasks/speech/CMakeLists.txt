linnet_test(speech linnet_speech linnet_test_support)
if(LINNET_PROGRAMS)
  add_dependencies(speech_test linnet-espeak)
endif()
set_property(SOURCE front_end_test.cpp PROPERTY COMPILE_DEFINITIONS
             LINNET_READINGS="${CMAKE_CURRENT_SOURCE_DIR}/readings.txt")
set_property(SOURCE score_test.cpp PROPERTY COMPILE_DEFINITIONS
             LINNET_SONGS="${PROJECT_SOURCE_DIR}/examples/songs")
