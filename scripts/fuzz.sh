# shellcheck shell=bash
# Runs libFuzzer on the targets of tests/fuzz.

make_fuzzer() {
  configure fuzz
  compile fuzz linnet_fuzzer
}

# fuzz_target NAME SECONDS: fails on a finding.
fuzz_target() {
  local name=$1 folder=$cache/fuzz
  local log=$folder/logs/$name.txt
  mkdir -p "$folder/corpus/$name" "$folder/findings/$name" "$folder/logs"
  if UBSAN_OPTIONS=print_stacktrace=1 "$(folder_of fuzz)/linnet_fuzzer" "--target=$name" \
    "-max_total_time=$2" -timeout=60 -rss_limit_mb=3000 -malloc_limit_mb=1000 \
    "-dict=$folder/seeds/$name.dict" "-artifact_prefix=$folder/findings/$name/" \
    "$folder/corpus/$name" "$folder/seeds/$name" "$root/tests/fuzz/cases/$name" 2>"$log"; then
    say "$name: $(grep '^Done ' "$log")"
    return
  fi
  tail -n 100 "$log" >&2
  say "$name has a finding; the whole report is in $log"
  return 1
}

# fuzz_targets SECONDS NAME...
fuzz_targets() {
  local seconds=$1 name failed=()
  shift
  PYTHONPATH=$root:$root/tests/e2e "$python" "$root/tests/fuzz/seeds.py" "$cache/fuzz/seeds" "$@" ||
    die "the seeds could not be written"
  for name; do
    fuzz_target "$name" "$seconds" || failed+=("$name")
  done
  ((${#failed[@]} == 0)) || die "the fuzzer found faults in: ${failed[*]}"
}

run_fuzzers() {
  local minutes=10 names=() file
  while (($# > 0)); do
    if [[ $1 == --minutes ]]; then
      minutes=${2:-}
      [[ $minutes =~ ^[1-9][0-9]{0,4}$ ]] || wrong_usage "--minutes takes a whole number from 1"
      shift
    elif [[ $1 != */* && -f $root/tests/fuzz/targets/$1.cpp ]]; then
      names+=("$1")
    else
      wrong_usage "'$1' is neither --minutes nor a target in tests/fuzz/targets"
    fi
    shift
  done
  if ((${#names[@]} == 0)); then
    for file in "$root"/tests/fuzz/targets/*.cpp; do names+=("$(basename "$file" .cpp)"); done
  fi
  need_packages "${core_packages[@]}" "${fuzz_packages[@]}"
  need_python
  locked "$(folder_of fuzz)" make_fuzzer
  locked "$cache/fuzz" fuzz_targets $((minutes * 60)) "${names[@]}"
}
