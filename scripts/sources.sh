# shellcheck shell=bash
# Gathers the libraries' sources from Debian, for systems that have no packages of them: the web,
# Android and iOS. cmake/FromSources.cmake builds them.

sources=$cache/sources
source_packages=(utf8proc libzstd libdeflate pcre2 simdjson pugixml)
# Libraries that are only headers, and the headers of those that are opened at run time.
shared_headers=(
  fast_float fmt hwy nlohmann protozero xxhash.h curl openssl webp
  jconfig.h jerror.h jmorecfg.h jpeglib.h png.h pngconf.h pnglibconf.h mpg123.h fmt123.h sndfile.h soxr.h
)

# debian_apt FOLDER SUITE ARGUMENTS...: apt-get for one suite of the system's Debian mirror, with
# lists of its own, so that the system's sources stay as they are.
debian_apt() {
  local work=$1 suite=$2 mirror
  shift 2
  local apt=(
    apt-get -o Dir::Etc::SourceList="$work/$suite.list" -o Dir::Etc::SourceParts=/dev/null
    -o Dir::State::Lists="$work/$suite" -o Dir::State::Status=/dev/null -o Dir::Cache="$work"
    -o Acquire::Languages=none
  )
  if [[ ! -d $work/$suite ]]; then
    # shellcheck disable=SC2016 # the field is apt's, not the shell's
    mirror=$(apt-get indextargets --format '$(REPO_URI)' 'Label: Debian' | sed -n 1p)
    [[ -n $mirror ]] || die "apt knows no Debian mirror; on Debian, run apt-get update"
    mkdir -p "$work/$suite/partial"
    printf '%s %s %s main\n' deb "$mirror" "$suite" deb-src "$mirror" "$suite" >"$work/$suite.list"
    quietly "${apt[@]}" update || die "apt could not read Debian's suite $suite"
  fi
  (cd "$work" && quietly "${apt[@]}" "$@") || die "apt could not fetch from $suite: $*"
}

# unpack_source FOLDER SUITE PACKAGE TARGET: the makers' own archive.
unpack_source() {
  debian_apt "$1" "$2" source --download-only --tar-only "$3"
  mkdir -p "$4"
  tar --extract --strip-components=1 --directory "$4" --file "$1/$3"_*.orig.tar.?z
}

fetch_sources() {
  local work=$sources/downloads wanted="${source_packages[*]} ${shared_headers[*]}" name folder
  grep -qsxF "$wanted" "$sources/unpacked" && return

  say "gathering the sources of ${source_packages[*]} in $sources"
  rm -rf "${sources:?}"/*
  for name in "${source_packages[@]}"; do unpack_source "$work" bookworm "$name" "$sources/$name"; done
  mkdir "$sources/include"
  for name in "${shared_headers[@]}"; do
    for folder in /usr/include "/usr/include/$(g++ -print-multiarch)"; do
      [[ ! -e $folder/$name ]] || cp -rL "$folder/$name" "$sources/include"
    done
  done
  rm -rf "$work"
  echo "$wanted" >"$sources/unpacked"
}

build_sources() {
  need_packages "${core_packages[@]}" libfast-float-dev xz-utils
  locked "$sources" fetch_sources
}
