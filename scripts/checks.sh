# shellcheck shell=bash
# The tests, the linters and the benchmarks.

run_linters() {
  need_packages "${core_packages[@]}" "${test_packages[@]}" "${lint_packages[@]}"
  need_python
  locked "$root/build" refresh_compile_commands
  "$python" -u "$root/scripts/lint.py" --cache "$cache/lint" "$@"
}

refresh_compile_commands() {
  configure release LINNET_TESTS=ON
  compile release build.ninja
}

run_formatters() {
  need_packages clang-format-19 git
  need_python
  "$python" -u "$root/scripts/lint.py" --cache "$cache/lint" --format "$@"
}
