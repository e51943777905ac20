# shellcheck shell=bash
# The tests, the linters and the benchmarks.

run_linters() {
  need_packages "${core_packages[@]}" "${test_packages[@]}" "${compiler_packages[@]}" \
    "${npu_packages[@]}" "${lint_packages[@]}"
  need_python
  need_python_headers
  need_jdk
  need_eslint
  build_typescript # eslint reads the types that it declares
  locked "$root/build" refresh_compile_commands
  "$python" -u "$root/scripts/lint.py" --cache "$cache/lint" "$@"
}

refresh_compile_commands() {
  configure release LINNET_TESTS=ON LINNET_COMPILER=ON LINNET_NPU=ON LINNET_PYTHON=ON \
    LINNET_JAVA=ON "Python_EXECUTABLE=$python"
  compile release build.ninja linnet_dialect_headers
}

run_formatters() {
  need_packages clang-format-19 git
  need_eslint
  need_python
  "$python" -u "$root/scripts/lint.py" --cache "$cache/lint" --format "$@"
}

run_ctest() {
  (cd "$root" && ctest --preset "$1" --parallel "$(nproc)" "${@:2}")
}

# test_STAGE runs a stage of `./dev test`. $full is "--full" or empty.
test_unit() {
  build_tests release
  need_software_gpus
  run_ctest release
}

test_e2e() {
  build_examples
  build_tests release nnapi_doubles
  need_software_gpus
  need_packages "${font_packages[@]}"
  [[ -z $full ]] || need_packages "${browser_packages[@]}" "${other_system_packages[@]}"
  need_python ${full:+full bench}
  (cd "$root" && "$python" -m pytest -q ${full:+--full})
}

test_python() {
  build_python
  need_software_gpus
  need_packages "${test_packages[@]}" "${font_packages[@]}" man-db
  [[ -z $full ]] || need_packages zsh fish
  need_python ${full:+full python}
  (cd "$root" && PYTHONPATH=$root/build/python "$python" -m pytest -q tests/python ${full:+--full})
}

test_compiler() {
  build_compiler
  need_packages llvm-22-tools "${arm64_tools[@]}"
  need_python ${full:+full}
  (cd "$root" && "$python" -m pytest -q tests/compiler ${full:+--full})
}

test_npu() {
  build_python
  build_npu
  need_packages "${npu_test_packages[@]}"
  need_python npu ${full:+full}
  (cd "$root" && PYTHONPATH=$root/build/python "$python" -m pytest -q tests/npu ${full:+--full})
}

test_sanitize() {
  if [[ -n $full ]]; then
    build_tests sanitize
    need_software_gpus
    # AddressSanitizer's dlopen does not look beside the caller, where NVRTC has its other half.
    local nvrtc
    nvrtc=$(readlink -f "$root/build/libnvrtc.so.13")
    LD_LIBRARY_PATH=${nvrtc%/*}${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH} run_ctest sanitize
  else
    build_tests sanitize core_tests
    run_ctest sanitize --label-regex core
  fi
}

test_tsan() {
  need_packages "${core_packages[@]}" "${test_packages[@]}"
  locked "$(folder_of tsan)" make_thread_tests
  # ThreadSanitizer cannot start on kernels that randomise addresses widely. Containers may forbid
  # turning that off.
  local launcher=()
  if setarch -R true 2>/dev/null; then launcher=(setarch -R); fi
  (cd "$root" && "${launcher[@]}" ctest --preset tsan)
}

make_thread_tests() {
  configure tsan
  compile tsan thread_tests
}

test_lint() { run_linters --full; }

run_tests() {
  local full='' stages=() argument stage
  for argument; do
    case $argument in
      --full) full=--full ;;
      unit | e2e | python | compiler | npu | web | java | objc | sanitize | tsan | arm64 | armv7)
        stages+=("$argument")
        ;;
      *) wrong_usage "'$argument' is neither --full nor a stage of the tests" ;;
    esac
  done
  if ((${#stages[@]} == 0)); then
    stages=(unit e2e python compiler npu web java objc sanitize)
    [[ -z $full ]] || stages+=(tsan lint)
    # On an Arm machine, the other stages have run NEON already.
    [[ -z $full || $HOSTTYPE == aarch64 ]] || stages+=(arm64 armv7)
  fi
  for stage in "${stages[@]}"; do
    SECONDS=0
    "test_$stage"
    say "the $stage tests passed in $SECONDS s"
  done
}

run_benchmarks() {
  local suite=speech module lists
  if [[ ${1:--} != -* ]]; then
    suite=$1
    shift
  fi
  case $suite in
    speech) module=speech lists=(bench) ;;
    latency) module=latency lists=(bench) ;;
    kokoro) module=kokoro lists=(bench) ;;
    language)
      module=language lists=(bench full)
      need_packages fortunes
      ;;
    transcription) module=transcription lists=(bench full) ;;
    singing) module=singing lists=(bench full) ;;
    growth) module=growth lists=(bench) ;;
    serve) module=serve lists=(bench) ;;
    onnx) module=onnx_speed lists=(bench full) ;;
    packing) module=packing lists=(bench) ;;
    int8) module=int8 lists=(bench full) ;;
    vision) module=vision lists=(bench full) ;;
    ocr)
      module=ocr lists=(bench full)
      need_packages "${font_packages[@]}"
      ;;
    gpu)
      module=gpu lists=(bench full)
      build_gpu
      ;;
    python)
      module=python_speed lists=(bench full)
      build_python
      ;;
    compiler)
      module=compiler lists=(bench full)
      build_compiler
      ;;
    npu)
      module=npu lists=()
      build_npu
      need_packages yosys
      ;;
    web)
      module=web lists=(bench full)
      build_web
      need_web_peer
      need_packages "${browser_packages[@]}"
      ;;
    conformance) module=conformance lists=() ;;
    *) wrong_usage "there is no benchmark suite '$suite', only speech, latency, kokoro, singing, language, transcription, serve, onnx, int8, packing, vision, ocr, gpu, python, compiler, npu, web, growth and conformance" ;;
  esac
  build_library
  need_python "${lists[@]}"
  PYTHONPATH=$root:$root/build/python "$python" -m "bench.$module" "$@"
}
