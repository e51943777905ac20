# Builds the libraries from the folder that `./dev build sources` fills, and answers the layers'
# find_package, find_path and find_library with them.
if(NOT EXISTS ${LINNET_SOURCES}/unpacked)
  message(FATAL_ERROR "LINNET_SOURCES is '${LINNET_SOURCES}', which `./dev build sources` has not filled")
endif()
set(headers ${LINNET_SOURCES}/include)
set(generated ${PROJECT_BINARY_DIR}/from-sources)

# linnet_from_sources(NAME HEADERS SOURCE...): the static library linnet_with_NAME.
function(linnet_from_sources name folder)
  add_library(linnet_with_${name} STATIC EXCLUDE_FROM_ALL ${ARGN})
  target_include_directories(linnet_with_${name} SYSTEM PUBLIC ${folder})
  target_compile_options(linnet_with_${name} PRIVATE -w)
endfunction()

function(linnet_answer_package package alias)
  add_library(${alias} ALIAS linnet_with_${package})
  file(CONFIGURE OUTPUT ${generated}/${package}Config.cmake CONTENT "")
  set(${package}_DIR ${generated} CACHE PATH "" FORCE)
endfunction()

# Compiled once, where FMT_HEADER_ONLY would repeat it in every file.
file(CONFIGURE OUTPUT ${generated}/fmt.cpp CONTENT [[
#include <fmt/format-inl.h>
namespace fmt::detail {
template auto dragonbox::to_decimal(float) noexcept -> dragonbox::decimal_fp<float>;
template auto dragonbox::to_decimal(double) noexcept -> dragonbox::decimal_fp<double>;
template auto thousands_sep_impl(locale_ref) -> thousands_sep_result<char>;
template auto decimal_point_impl(locale_ref) -> char;
template void vformat_to(buffer<char>&, string_view, format_args, locale_ref);
}
]])
linnet_from_sources(fmt ${headers} ${generated}/fmt.cpp)
target_compile_definitions(linnet_with_fmt PUBLIC FMT_STATIC_THOUSANDS_SEPARATOR=','
                                                  FMT_USE_LONG_DOUBLE=0 FMT_USE_INT128=0)
linnet_answer_package(fmt fmt::fmt)

add_library(linnet_with_nlohmann_json INTERFACE)
linnet_answer_package(nlohmann_json nlohmann_json::nlohmann_json)

set(folder ${LINNET_SOURCES}/simdjson)
linnet_from_sources(simdjson ${folder}/include ${folder}/src/simdjson.cpp)
target_include_directories(linnet_with_simdjson PRIVATE ${folder}/src)
target_compile_definitions(linnet_with_simdjson PUBLIC SIMDJSON_NO_PORTABILITY_WARNING)
linnet_answer_package(simdjson simdjson::simdjson)

set(folder ${LINNET_SOURCES}/pugixml/src)
linnet_from_sources(pugixml ${folder} ${folder}/pugixml.cpp)
linnet_answer_package(pugixml pugixml::pugixml)

set(folder ${LINNET_SOURCES}/utf8proc)
linnet_from_sources(utf8proc ${folder} ${folder}/utf8proc.c)
target_compile_definitions(linnet_with_utf8proc PUBLIC UTF8PROC_STATIC)
set(UTF8PROC_LIBRARY linnet_with_utf8proc)

set(folder ${LINNET_SOURCES}/libzstd/lib)
file(GLOB files ${folder}/common/*.c ${folder}/compress/*.c ${folder}/decompress/*.c)
linnet_from_sources(zstd ${folder} ${files})
target_compile_definitions(linnet_with_zstd PRIVATE ZSTD_DISABLE_ASM ZSTD_NO_INLINE
                           HUF_FORCE_DECOMPRESS_X1 ZSTD_FORCE_DECOMPRESS_SEQUENCES_SHORT)

set(folder ${LINNET_SOURCES}/libdeflate)
file(GLOB files ${folder}/lib/*.c ${folder}/lib/*/cpu_features.c)
linnet_from_sources(deflate ${folder} ${files})
foreach(name zstd deflate)
  set(${name}_SHARED linnet_with_${name})
  set(${name}_ARCHIVE linnet_with_${name})
endforeach()

# Without its compiler to machine code, which neither the web nor iOS allows.
set(folder ${LINNET_SOURCES}/pcre2/src)
configure_file(${folder}/pcre2.h.generic ${generated}/pcre2/pcre2.h COPYONLY)
configure_file(${folder}/config.h.generic ${generated}/pcre2/private/config.h COPYONLY)
configure_file(${folder}/pcre2_chartables.c.dist ${generated}/pcre2/chartables.c COPYONLY)
file(GLOB files ${folder}/pcre2_*.c)
list(FILTER files EXCLUDE REGEX "_(dftables|fuzzsupport|jit_match|jit_misc|jit_test|printint|ucptables)\\.c$")
linnet_from_sources(pcre2 ${generated}/pcre2 ${files} ${generated}/pcre2/chartables.c)
target_include_directories(linnet_with_pcre2 PRIVATE ${generated}/pcre2/private ${folder})
target_compile_definitions(linnet_with_pcre2 PUBLIC PCRE2_STATIC
                           PRIVATE HAVE_CONFIG_H PCRE2_CODE_UNIT_WIDTH=8 SUPPORT_UNICODE)
set(PCRE2_LIBRARY linnet_with_pcre2)

foreach(name HIGHWAY_INCLUDE_DIR PROTOZERO_INCLUDE_DIR XXHASH_INCLUDE_DIR CURL_HEADERS
             OPENSSL_HEADERS FOLDER_OF_jpeglib_h FOLDER_OF_png_h FOLDER_OF_webp_demux_h
             FOLDER_OF_mpg123_h FOLDER_OF_sndfile_h FOLDER_OF_soxr_h)
  set(${name} ${headers})
endforeach()
