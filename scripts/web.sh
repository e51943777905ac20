# shellcheck shell=bash
# Builds and tests the JavaScript package, in bindings/js.

package=$root/bindings/js

# need_conda FOLDER PACKAGE=VERSION: installs it from conda-forge in the cache.
need_conda() {
  local prefix=$cache/$1
  compgen -G "$prefix/conda-meta/${2/=/-}-*.json" >/dev/null && return
  command -v micromamba >/dev/null ||
    die "$2 comes from conda-forge; install micromamba, which will fetch it"
  say "installing $2 in $prefix"
  rm -rf "$prefix"
  quietly micromamba create --yes --prefix "$prefix" --channel conda-forge "$2" ||
    die "micromamba could not install $2"
}

# Call it in a subshell: Emscripten brings its own Node, Python and binutils.
use_emscripten() {
  locked "$cache" need_conda emscripten emscripten=4.0.9
  locked "$cache" need_conda binaryen binaryen=121 # the one that comes with it is too old to link
  export PATH=$cache/emscripten/bin:$PATH
  export EMSCRIPTEN_ROOT=$cache/emscripten/lib/emscripten-4.0.9
  export EM_BINARYEN_ROOT=$cache/binaryen EM_CACHE=$cache/emscripten-cache
}

fetch_espeak() {
  local folder=$cache/espeak-ng work=$cache/espeak-ng/downloads
  [[ ! -d $folder/compiled ]] || return 0
  say "unpacking espeak-ng's sources and data in $folder"
  rm -rf "${folder:?}"/*
  unpack_source "$work" bookworm-backports espeak-ng "$folder"
  debian_apt "$work" bookworm-backports download espeak-ng-data
  dpkg -x "$work"/espeak-ng-data_*.deb "$work/data"
  mv "$work"/data/usr/lib/*/espeak-ng-data "$folder/compiled"
  rm -rf "$work"
}

make_wasm() {
  use_emscripten
  configure web "LINNET_SOURCES=$sources" "LINNET_ESPEAK_SOURCES=$cache/espeak-ng"
  compile web linnet_web web-espeak
}

# need_node_modules FOLDER: installs what its lock file names.
need_node_modules() {
  command -v npm >/dev/null || need_packages nodejs npm
  cmp -s "$1/package-lock.json" "$1/node_modules/installed.json" && return
  (cd "$1" && quietly npm ci --ignore-scripts --no-audit --no-fund) ||
    die "npm could not install the packages of $1"
  cp "$1/package-lock.json" "$1/node_modules/installed.json"
}

make_typescript() {
  need_node_modules "$package"
  local part
  for part in . espeak demo; do
    "$package/node_modules/.bin/tsc" --build "$package/$part" || die "bindings/js/$part did not compile"
  done
}

# All but the WebAssembly modules, which the interpreter does without.
build_typescript() { locked "$package" make_typescript; }

assemble_packages() {
  local built
  built=$(folder_of web)
  cp "$built"/linnet{,-plain}.{mjs,wasm} "$package/dist/engine"
  cp "$root/LICENSE" "$package/dist"
  mkdir -p "$package/espeak/dist/data"
  cp "$built"/espeak.{mjs,wasm} "$cache/espeak-ng/COPYING" "$package/espeak/dist"
  cp --update "$cache"/espeak-ng/compiled/*_dict "$package/espeak/dist/data"
}

build_web() {
  build_sources
  locked "$cache/espeak-ng" fetch_espeak
  locked "$(folder_of web)" make_wasm
  build_typescript
  locked "$package" assemble_packages
}

# clang-tidy's turn at the files that only Emscripten compiles.
lint_web_sources() {
  need_packages clang-tidy-19
  use_emscripten
  local flags
  read -ra flags <<<"$(em++ -pthread -msimd128 -fwasm-exceptions --cflags)"
  cd "$root" || return
  quietly clang-tidy-19 --quiet bindings/js/native/*.cpp apps/espeak/web/*.cpp src/base/os/web/script.cpp -- "${flags[@]}" \
    -std=c++20 -I. -Isrc -isystem "$sources/include" -Iinclude -Iapps/espeak || die "clang-tidy found faults"
}

# Compiling the engine to WebAssembly takes too long for a quick run.
test_web() {
  build_linnet
  build_tests release webnn_runner
  build_typescript
  if [[ -n $full ]]; then
    build_web
    (lint_web_sources)
    need_packages "${browser_packages[@]}"
  fi
  need_python ${full:+full bench}
  (cd "$root" && "$python" -m pytest -q tests/web ${full:+--full})
}

serve_demo() {
  build_web </dev/null >&2
  exec node "$package/demo/dist/serve.js" "$@"
}

need_web_peer() {
  export LINNET_WEB_PEER=$cache/onnxruntime-web
  mkdir -p "$LINNET_WEB_PEER"
  cp "$root"/requirements/onnxruntime-web/package*.json "$LINNET_WEB_PEER"
  locked "$LINNET_WEB_PEER" need_node_modules "$LINNET_WEB_PEER"
}
