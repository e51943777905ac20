if(NOT TARGET GTest::gtest_main)
  find_package(GTest REQUIRED)
endif()

# tests/ mirrors src/: a layer that is built brings its tests.
foreach(folder IN LISTS folders)
  string(REGEX REPLACE "^src/" "" mirror ${folder})
  if(EXISTS ${CMAKE_CURRENT_SOURCE_DIR}/${mirror}/CMakeLists.txt)
    add_subdirectory(${mirror})
  endif()
endforeach()
