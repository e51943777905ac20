# shellcheck shell=bash
# Messages, locks and folders, for ./dev and its parts.

# What is slow to make and holds for every checkout: Python tools, Arm libraries, lint results.
cache=${LINNET_DEV_CACHE:-${XDG_CACHE_HOME:-${HOME:-$root/build}/.cache}/linnet-dev}

say() { echo "dev: $*" >&2; }

die() {
  say "$*."
  exit 1
}

wrong_usage() {
  say "$*; see ./dev help."
  exit 2
}

# locked FOLDER COMMAND...: runs the command once no other ./dev is at work in that folder.
locked() {
  local folder=$1
  shift
  [[ -d $folder ]] || mkdir -p "$folder" || die "cannot create $folder; check its permissions"
  (
    if ! flock --nonblock 9; then
      say "waiting for another ./dev that is using $folder"
      flock 9
    fi
    "$@" 9<&-
  ) 9<"$folder"
}

# quietly COMMAND...: shows the command's output only if it fails.
quietly() {
  local output
  output=$("$@" 2>&1) && return
  echo "$output" >&2
  return 1
}
