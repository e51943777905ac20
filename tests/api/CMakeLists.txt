linnet_test(api Linnet::linnet GTest::gmock fmt::fmt Threads::Threads)
