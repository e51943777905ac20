# shellcheck shell=bash
# Configures and builds the presets of CMakePresets.json.

folder_of() {
  if [[ $1 == release ]]; then echo "$root/build"; else echo "$root/build-$1"; fi
}

# configure PRESET [NAME=VALUE...]: runs CMake, unless the folder has those settings already.
configure() {
  local preset=$1 folder setting current=true
  shift
  folder=$(folder_of "$preset")
  [[ -z ${LINNET_WERROR:-} ]] || set -- "$@" "LINNET_WERROR=$LINNET_WERROR"

  # A folder that was moved or copied with its checkout would build the old sources.
  local settings=$folder/CMakeCache.txt
  if ! grep -qsxF "CMAKE_HOME_DIRECTORY:INTERNAL=$root" "$settings"; then
    rm -rf "$settings" "$folder/CMakeFiles" "$folder/build.ninja"
  fi
  [[ $folder/build.ninja -nt $root/CMakePresets.json ]] || current=false
  for setting; do
    grep -qsx "${setting%%=*}:[A-Z]*=${setting#*=}" "$settings" || current=false
  done
  $current || quietly cmake -S "$root" --preset "$preset" "${@/#/-D}" ||
    die "CMake could not configure the preset $preset"
}

# Passes on the compiler's messages. Ninja's steps become one line that is redrawn on a terminal.
show_progress() {
  local line started=false erase=
  [[ ! -t 2 ]] || erase=$'\r\e[K'
  while IFS= read -r line; do
    case $line in
      "ninja: Entering"* | "ninja: no work"* | "-- "*) ;;
      "step "*"Re-checking glob"* | "step "*"Re-running CMake"*) ;;
      "step "*)
        $started || say "building $1"
        started=true
        [[ -z $erase ]] || printf '%s%.79s' "$erase" "$line" >&2
        ;;
      *) echo "$erase$line" >&2 ;;
    esac
  done
  printf '%s' "$erase" >&2
}

# compile PRESET [TARGET...]: silent if there is nothing to do.
compile() {
  local preset=$1 jobs memory_kb
  shift
  # A compiler can take a gigabyte, which small boards do not have for every core.
  read -r _ memory_kb _ </proc/meminfo
  jobs=$(nproc)
  jobs=$((jobs <= memory_kb / 1000000 ? jobs : memory_kb / 1000000 + 1))
  NINJA_STATUS="step %f of %t: " ninja -C "$(folder_of "$preset")" \
    -j "${CMAKE_BUILD_PARALLEL_LEVEL:-$jobs}" "$@" 2>&1 | show_progress "$preset" ||
    die "the build failed"
}

make_linnet() {
  configure release
  compile release linnet linnet-espeak
}

build_linnet() {
  need_packages "${core_packages[@]}"
  locked "$root/build" make_linnet
}

make_library() {
  configure release
  compile release linnet_library
}

build_library() {
  build_linnet
  locked "$root/build" make_library
}

make_tests() {
  configure "$1" LINNET_TESTS=ON
  compile "$1" "$2"
}

# build_tests PRESET [TARGET]
build_tests() {
  need_packages "${core_packages[@]}" "${test_packages[@]}"
  locked "$(folder_of "$1")" make_tests "$1" "${2:-unit_tests}"
}

make_examples() {
  configure release LINNET_TESTS=ON
  compile release linnet_examples
}

build_examples() {
  build_library
  need_packages "${test_packages[@]}"
  locked "$root/build" make_examples
}

# build/python then serves as PYTHONPATH.
build_python() {
  build_library
  need_python
  need_python_headers
  locked "$root/build" make_python
}

make_python() {
  configure release LINNET_PYTHON=ON "Python_EXECUTABLE=$python"
  compile release linnet_python
}

build_compiler() {
  build_linnet
  need_packages "${compiler_packages[@]}"
  locked "$root/build" make_compiler
}

make_compiler() {
  configure release LINNET_COMPILER=ON
  compile release linnet_compiler
}

build_npu() {
  build_linnet
  need_packages "${npu_packages[@]}"
  locked "$root/build" make_npu
}

make_npu() {
  configure release LINNET_NPU=ON
  compile release linnet_npu_simulator
}

build_packages() {
  build_library
  need_packages dpkg-dev git
  need_python package
  need_python_headers
  locked "$root/build" "$python" -u "$root/scripts/package.py" "$@"
}

build_parts() {
  local part parts=(gpu compiler npu python web java objc arm64 armv7 sources)
  for part; do
    [[ " ${parts[*]} " == *" $part "* ]] ||
      wrong_usage "this version has no part '$part', only ${parts[*]}"
  done
  build_library
  for part; do "build_$part"; done
}
