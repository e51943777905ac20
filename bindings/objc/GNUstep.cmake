# Defines linnet_gnustep, which has GNUstep's Foundation and the flags that it was built for.
find_program(LINNET_GNUSTEP_CONFIG gnustep-config REQUIRED)

function(linnet_ask_gnustep result question)
  execute_process(COMMAND ${LINNET_GNUSTEP_CONFIG} ${question} OUTPUT_VARIABLE answer
                  COMMAND_ERROR_IS_FATAL ANY)
  separate_arguments(answer UNIX_COMMAND "${answer}")
  set(${result} ${answer} PARENT_SCOPE)
endfunction()

linnet_ask_gnustep(gnustep_flags --objc-flags)
linnet_ask_gnustep(gnustep_libraries --base-libs)
set(gnustep_folders ${gnustep_flags})
list(FILTER gnustep_folders INCLUDE REGEX "^-I/")
list(TRANSFORM gnustep_folders REPLACE "^-I" "")
list(FILTER gnustep_flags INCLUDE REGEX "^-(D|f|pthread)")
list(FILTER gnustep_libraries INCLUDE REGEX "^-(L|l|pthread)")

# Debian's GNUstep is built on GCC's runtime, whose headers lie among the compiler's own.
if("-DGNU_RUNTIME=1" IN_LIST gnustep_flags)
  execute_process(COMMAND gcc -print-file-name=include OUTPUT_VARIABLE gcc_headers
                  OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
  list(APPEND gnustep_flags -fobjc-runtime=gcc -idirafter${gcc_headers})
endif()

add_library(linnet_gnustep INTERFACE)
target_include_directories(linnet_gnustep SYSTEM INTERFACE ${gnustep_folders})
target_compile_options(linnet_gnustep INTERFACE ${gnustep_flags})
target_link_libraries(linnet_gnustep INTERFACE ${gnustep_libraries})
