# shellcheck shell=bash
# The cross builds for Arm: the presets arm64 and armv7. Their libraries are unpacked in the cache
# with apt lists of their own, so that the system gains no second architecture.

arm_packages=(
  libhwy-dev libfmt-dev libprotozero-dev libutf8proc-dev nlohmann-json3-dev libgtest-dev libgmock-dev
  libzstd-dev libdeflate-dev libxxhash-dev libpugixml-dev libpcre2-dev libsimdjson-dev
  libcurl4-openssl-dev libssl-dev libpulse-dev libasound2-dev libsndfile1-dev libmpg123-dev
  libsoxr-dev libjpeg62-turbo-dev libpng-dev libwebp-dev
)
declare -A arm_triples=([arm64]=aarch64-linux-gnu [armv7]=arm-linux-gnueabihf)
declare -A arm_architectures=([arm64]=arm64 [armv7]=armhf)

# fetch_arm_libraries PRESET
fetch_arm_libraries() {
  local folder=$cache/$1 architecture=${arm_architectures[$1]} runtime archive wanted
  local work=$folder/downloads
  wanted="${arm_packages[*]} for g++ $("${arm_triples[$1]}-g++" -dumpversion)"
  grep -qsxF "$wanted" "$folder/unpacked" && return

  say "unpacking the $architecture builds of ${arm_packages[*]} in $folder"
  rm -rf "${folder:?}"/*
  mkdir -p "$work/lists/partial"
  local apt=(
    -o APT::Architecture="$architecture" -o APT::Architectures="$architecture"
    -o Dir::State::Lists="$work/lists" -o Dir::State::Status=/dev/null -o Dir::Cache="$work"
    -o Acquire::Languages=none
  )
  cd "$work" || return
  quietly apt-get "${apt[@]}" update || say "apt-get update failed; using the lists at hand"
  # The packages of the shared libraries have versions in their names.
  mapfile -t runtime < <(apt-cache "${apt[@]}" depends --important "${arm_packages[@]}" |
    sed -nE 's/ *Depends: (lib(fmt|utf8proc|zstd|deflate|pugixml|simdjson|pcre2-8-)[0-9v]+)$/\1/p')
  quietly apt-get "${apt[@]}" download "${arm_packages[@]}" "${runtime[@]}" ||
    die "apt found no $architecture packages; on Ubuntu, add its ports archive to apt's sources"
  for archive in *.deb; do dpkg -x "$archive" "$folder"; done
  # The cross compiler looks for an architecture's own headers only in its own folders.
  cp -r "$folder/usr/include/${arm_triples[$1]}"/. "$folder/usr/include"
  rm -rf "$work"
  echo "$wanted" >"$folder/unpacked"
}

make_arm() {
  configure "$1" "LINNET_ARM_ROOT=$cache/$1"
  compile "$@"
}

# build_arm PRESET TARGET...
build_arm() {
  [[ $1 != arm64 || $HOSTTYPE != aarch64 ]] ||
    die "this machine is arm64 already, so leave that part out"
  need_packages "${core_packages[@]}" "g++-${arm_triples[$1]}" qemu-user
  locked "$cache/$1" fetch_arm_libraries "$1"
  locked "$(folder_of "$1")" make_arm "$@"
}

build_arm64() { build_arm arm64 linnet_api; }
build_armv7() { build_arm armv7 linnet_api; }

test_arm() {
  build_linnet
  build_arm "$1" simd_tests say
  run_ctest "$1" --label-regex simd
  need_python
  (cd "$root" && "$python" -m pytest -q tests/arm -k "$1")
}

test_arm64() { test_arm arm64; }
test_armv7() { test_arm armv7; }
