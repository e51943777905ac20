# No unit test: tests/web/test_webnn.py runs it.
add_executable(webnn_runner webnn_runner.cpp)
target_link_libraries(webnn_runner PRIVATE linnet_engine linnet_webnn)
