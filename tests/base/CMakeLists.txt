linnet_test(base linnet_base)

add_executable(child_program child/main.cpp)
add_dependencies(base_test child_program)
