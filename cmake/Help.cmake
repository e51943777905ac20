# Installs the man page and the shell completions under `share`. The program writes them itself, so
# a cross build has none.
function(linnet_install_help share)
  if(CMAKE_CROSSCOMPILING)
    return()
  endif()
  set(requests "manual" "completion bash" "completion zsh" "completion fish")
  set(files man/man1/linnet.1 bash-completion/completions/linnet zsh/site-functions/_linnet
            fish/vendor_completions.d/linnet.fish)
  foreach(request file IN ZIP_LISTS requests files)
    cmake_path(GET file PARENT_PATH folder)
    set(written ${PROJECT_BINARY_DIR}/help/${file})
    file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/help/${folder})
    install(CODE "execute_process(COMMAND \"$<TARGET_FILE:linnet>\" ${request}
                                  OUTPUT_FILE \"${written}\" COMMAND_ERROR_IS_FATAL ANY)")
    install(FILES ${written} DESTINATION ${share}/${folder})
  endforeach()
endfunction()
