linnet_test(text linnet_text GTest::gmock)
