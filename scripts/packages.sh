# shellcheck shell=bash
# Installs what is missing: Debian packages, Python packages in a virtual environment, and eslint.

library_packages=(
  libhwy-dev libprotozero-dev nlohmann-json3-dev libcli11-dev libfmt-dev libutf8proc-dev libpugixml-dev
  libespeak-ng-dev espeak-ng-data libcurl4-openssl-dev libssl-dev libboost-dev
  libpulse-dev libasound2-dev libsndfile1-dev libmpg123-dev libsoxr-dev
  libjpeg-dev libpng-dev libwebp-dev
  libpcre2-dev libsimdjson-dev zlib1g-dev libzstd-dev libdeflate-dev libxxhash-dev
)
core_packages=(g++ cmake ninja-build ccache ca-certificates "${library_packages[@]}")
test_packages=(
  libgtest-dev libgmock-dev libleptonica-dev pkgconf
  pulseaudio pulseaudio-utils libasound2-plugins flac lame opus-tools vorbis-tools
)
compiler_packages=(libmlir-22-dev mlir-22-tools llvm-22-dev)
npu_packages=(verilator)
npu_test_packages=(make yosys device-tree-compiler gcc-arm-linux-gnueabihf libc6-dev-armhf-cross qemu-user)
arm64_tools=(g++-aarch64-linux-gnu qemu-user)
font_packages=(fonts-dejavu-core fonts-dejavu-extra fonts-liberation)
browser_packages=(chromium chromium-driver)
other_system_packages=(g++-mingw-w64-x86-64-posix wine wine64 libfast-float-dev)
fuzz_packages=(clang-19 libclang-rt-19-dev llvm-19)
lint_packages=(clang-format-19 clang-tidy-19 shellcheck git)

missing_packages() {
  local installed package
  # shellcheck disable=SC2016 # the fields are dpkg's, not the shell's
  installed=$(dpkg-query -W -f '${Package} ${db:Status-Status}\n' "$@" 2>/dev/null || true)
  for package; do
    [[ $'\n'$installed == *$'\n'"$package installed"* ]] || echo "$package"
  done
}

need_packages() {
  if ! command -v dpkg-query >/dev/null; then
    say "this is not Debian or Ubuntu, so the equivalents of these must be installed already: $*"
    return
  fi
  # apt does not queue for its package lists, so two of us must.
  [[ -z $(missing_packages "$@") ]] || locked /var/lib/dpkg install_packages "$@"
}

install_packages() {
  local missing apt=(env DEBIAN_FRONTEND=noninteractive apt-get -q -o DPkg::Lock::Timeout=600)
  mapfile -t missing < <(missing_packages "$@")
  ((${#missing[@]} > 0)) || return 0
  local by_hand="as root, run: apt-get install ${missing[*]}"
  if ((EUID != 0)); then
    command -v sudo >/dev/null || die "packages are missing and there is no sudo; $by_hand"
    apt=(sudo "${apt[@]}")
  fi
  say "installing ${missing[*]}"
  # One broken third-party source fails the update, yet the packages may well be there.
  quietly "${apt[@]}" update </dev/null || say "apt-get update failed; using the lists at hand"
  quietly "${apt[@]}" install -y --no-install-recommends --no-remove "${missing[@]}" </dev/null ||
    die "the packages could not be installed; $by_hand"
}

find_python() {
  local candidate
  for candidate in python3 /usr/bin/python3 python3.13 python3.12 python3.11; do
    if "$candidate" -c 'import ensurepip, sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null; then
      echo "$candidate"
      return
    fi
  done
  return 1
}

# need_python [LIST...]: sets $python to an interpreter with requirements/base.txt and those lists.
need_python() {
  python=$cache/venv/bin/python
  locked "$cache" install_python base "$@"
}

install_python() {
  local venv=$cache/venv list interpreter
  if ! "$python" -c 'import pip' 2>/dev/null; then
    find_python >/dev/null || need_packages python3 python3-venv
    interpreter=$(find_python) ||
      die "the tests need Python 3.11 or later"
    "$interpreter" -m venv --clear "$venv"
  fi
  for list; do
    cmp -s "$root/requirements/$list.txt" "$venv/$list.txt" && continue
    say "installing requirements/$list.txt in $venv"
    rm -f "$venv/$list.txt"
    quietly "$python" -m pip install --no-deps -r "$root/requirements/$list.txt" ||
      die "pip could not install requirements/$list.txt"
    cp "$root/requirements/$list.txt" "$venv/$list.txt"
  done
}

# Debian keeps them in a package of their own.
need_python_headers() {
  local folder
  folder=$("$python" -c 'import sysconfig; print(sysconfig.get_path("include"))')
  [[ -f $folder/Python.h ]] || need_packages python3-dev
}

need_eslint() {
  command -v npm >/dev/null || need_packages nodejs npm
  locked "$cache/lint/eslint" install_eslint
}

install_eslint() {
  local folder=$cache/lint/eslint lock=$root/requirements/eslint/package-lock.json
  cmp -s "$lock" "$folder/installed.json" && return
  say "installing eslint in $folder"
  rm -f "$folder/installed.json"
  cp "$root"/requirements/eslint/package*.json "$folder"
  (cd "$folder" && quietly npm ci --ignore-scripts --no-audit --no-fund) ||
    die "npm could not install requirements/eslint"
  cp "$lock" "$folder/installed.json"
}
