# pip builds from source without ./dev, and cannot install system packages. So name all that are
# missing at once, from ./dev's own list.
find_program(LINNET_DPKG_QUERY dpkg-query)
if(LINNET_DPKG_QUERY)
  execute_process(
    COMMAND bash -c [[source scripts/packages.sh && missing_packages "${library_packages[@]}" | xargs]]
    WORKING_DIRECTORY ${PROJECT_SOURCE_DIR}
    OUTPUT_VARIABLE missing OUTPUT_STRIP_TRAILING_WHITESPACE)
  if(missing)
    message(WARNING "Building Linnet needs these. As root, run:\n apt-get install ${missing}")
  endif()
endif()
