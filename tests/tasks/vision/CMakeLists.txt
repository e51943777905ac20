linnet_test(vision linnet_vision GTest::gmock)
