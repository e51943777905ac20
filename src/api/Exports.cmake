# Writes a module definition file that lists every LINNET_API function of the headers in `folder`.
function(linnet_write_def folder output)
  file(GLOB headers ${folder}/*.h)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${headers})
  set(lines "EXPORTS\n")
  foreach(header IN LISTS headers)
    file(READ ${header} text)
    string(REGEX MATCHALL "\nLINNET_API[^(;]*\\(" declarations "${text}")
    foreach(declaration IN LISTS declarations)
      string(REGEX MATCH "(linnet_[a-z0-9_]+)\\($" name "${declaration}")
      string(APPEND lines "  ${CMAKE_MATCH_1}\n")
    endforeach()
  endforeach()
  file(CONFIGURE OUTPUT ${output} CONTENT "${lines}")
endfunction()

# Tells each linker to show the C API alone, and to leave no symbol undefined. The library's threads
# may outlive a dlclose, so it must also stay loaded.
function(linnet_export_only_the_api target)
  if(WIN32)
    # base/os/windows/self.cpp pins the module.
    linnet_write_def(${PROJECT_SOURCE_DIR}/include/linnet ${CMAKE_CURRENT_BINARY_DIR}/linnet.def)
    target_sources(${target} PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/linnet.def)
  elseif(APPLE)
    # dyld never unloads a library that has thread-local variables, as this one does.
    set(exports ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/exports.list)
    target_link_options(${target} PRIVATE LINKER:-exported_symbols_list,${exports})
  else()
    set(exports ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/exports.map)
    target_link_options(${target} PRIVATE
                        LINKER:--version-script=${exports} LINKER:-z,defs LINKER:-z,nodelete)
  endif()
  if(ANDROID)
    target_link_options(${target} PRIVATE LINKER:-z,max-page-size=16384)  # newer phones' pages
  endif()
  set_target_properties(${target} PROPERTIES LINK_DEPENDS "${exports}")
endfunction()
