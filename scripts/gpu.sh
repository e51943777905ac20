# shellcheck shell=bash
# The libraries that linnet opens for GPUs, and the drivers and tools that the tests use.

# Vulkan, OpenGL and OpenCL on the processor.
software_gpu_packages=(
  libvulkan1 mesa-vulkan-drivers libegl1 libegl-mesa0 libgl1-mesa-dri
  ocl-icd-libopencl1 pocl-opencl-icd
)

# linnet looks for them beside itself.
build_gpu() {
  need_packages libvulkan1 libegl1 ocl-icd-libopencl1
  python=$cache/venv/bin/python
  locked "$cache" install_python gpu
  local packages
  packages=$("$python" -c 'import sysconfig; print(sysconfig.get_path("platlib"))')
  mkdir -p "$root/build"
  ln -sf "$packages/wgpu/resources/libwgpu_native-release.so" "$root/build/libwgpu_native.so"
  ln -sf "$packages/nvidia/cu13/lib/libnvrtc.so.13" "$root/build/libnvrtc.so.13"
}

# naga is the part of wgpu that writes Metal's shading language.
need_naga() {
  PATH=$PATH:$cache/naga/bin
  command -v naga >/dev/null && return
  command -v cargo >/dev/null || die "the tests need naga; install Rust, and they will build it"
  say "building naga in $cache/naga"
  locked "$cache/naga" quietly cargo install --locked --root "$cache/naga" naga-cli@30.0.1 ||
    die "cargo could not build naga"
}

need_software_gpus() {
  need_packages "${software_gpu_packages[@]}"
  build_gpu
  need_naga
  export LINNET_GPU_LIBRARIES=$root/build
}
