// The dialects that need hardware to run still go through their compilers.
#include <gmock/gmock.h>

#include <cstdlib>
#include <fstream>
#include <mutex>
#include <set>

#include "backends/gpu/devices.h"
#include "backends/gpu/drivers/cuda_device.h"
#include "backends/gpu/examples.h"
#include "base/throwing_loop.h"
#include "engine/compile.h"
#include "support/scratch_folder.h"

namespace linnet::testing {
namespace {

// Keeps the sources that it is given, and runs nothing.
class Collector : public gpu::Device {
 public:
  explicit Collector(gpu::Traits traits) : traits_(std::move(traits)) {}

  const gpu::Traits& traits() const override { return traits_; }
  std::unique_ptr<gpu::Memory> allocate(size_t bytes) override {
    return std::make_unique<NoMemory>(bytes);
  }
  std::unique_ptr<gpu::Queue> open_queue() override { return std::make_unique<NoQueue>(); }

  std::unique_ptr<gpu::Pipeline> compile(const gpu::Shader& shader,
                                         const gpu::KernelCache* /*cache*/) override {
    const std::lock_guard lock(mutex_);
    sources.insert(print(shader, traits_.dialect));
    names.insert(shader.name);
    return std::make_unique<gpu::Pipeline>();
  }

  std::set<std::string> sources;
  std::set<std::string> names;

 private:
  struct NoMemory : gpu::Memory {
    using Memory::Memory;
    void* native_handle() const override { return nullptr; }
  };

  struct NoQueue : gpu::Queue {
    void upload(std::span<const std::byte> /*bytes*/, const gpu::Memory& /*target*/,
                size_t /*offset*/) override {}
    const std::byte* download(const gpu::Memory& /*source*/, size_t /*offset*/,
                              size_t /*bytes*/) override {
      return nullptr;
    }
    void copy(const gpu::Memory& /*source*/, const gpu::Memory& /*target*/,
              size_t /*bytes*/) override {}
    void launch(const gpu::Launch& /*launch*/) override {}
    void run() override {}
    void clear() override {}
  };

  gpu::Traits traits_;
  std::mutex mutex_;
};

std::vector<std::string> sources_for(const gpu::Traits& traits) {
  const auto collector = std::make_shared<Collector>(traits);
  for (const DType precision : {DType::kF32, DType::kF16, DType::kBF16}) {
    const auto backend =
        backend_on(collector, {.precision = precision, .demand = gpu::Demand::kAll});
    for (const Example& example : all_examples()) {
      if (precision != DType::kF32 && !example.name.starts_with("linear")) continue;
      TestGraph test;
      example.recipe(test);
      compile(std::move(test.graph()), *backend);
    }
  }
  EXPECT_THAT(collector->names,
              ::testing::ElementsAre(
                  "attention", "concat", "convolution", "depthwise", "direct_convolution", "gather",
                  "join_splits", "matmul", "noise", "normalize", "pad", "pad_chain", "pointwise",
                  "pool", "reduce", "resize", "softmax", "transposed_convolution", "write_cache"));
  return {collector->sources.begin(), collector->sources.end()};
}

TEST(Sources, CompileWithNvrtc) {
  std::vector<std::string> sources = sources_for(gpu::cuda::traits_for(90, 132));
  sources.push_back(print(gpu::cuda::copy_shader(), gpu::Dialect::kCuda));
  const gpu::Nvrtc compiler(13, 90);
  ThreadPool pool(0);
  for_each_or_throw(&pool, std::ssize(sources), [&](int64_t index, int /*thread*/) {
    EXPECT_THAT(compiler.compile(sources[index]), ::testing::StartsWith("\177ELF"));
  });
}

TEST(Sources, CompileForGpusWithoutTensorCores) {
  const auto collector = std::make_shared<Collector>(gpu::cuda::traits_for(75, 40));
  TestGraph test;
  test.output(test.conv(test.input({1, 8, 100}), 8, 3));
  compile(std::move(test.graph()), *backend_on(collector));
  ASSERT_FALSE(collector->sources.empty());
  for (const std::string& source : collector->sources)
    EXPECT_THAT(gpu::Nvrtc(13, 75).compile(source), ::testing::StartsWith("\177ELF"));
}

TEST(Sources, TranslateToMetal) {
  const std::vector<std::string> sources = sources_for({.api = "metal",
                                                        .compute_units = 64,
                                                        .has_subgroups = true,
                                                        .max_buffers = 30,
                                                        .max_threads = 1024,
                                                        .max_shared_bytes = 32 << 10,
                                                        .launch_us = 1});
  const ScratchFolder folder;
  const std::string wgsl = folder.path() / "kernel.wgsl";
  const std::string metal = folder.path() / "kernel.metal";
  for (const std::string& source : sources) {
    std::ofstream(wgsl) << source;
    const std::string command = fmt::format("naga --metal-version 2.1 '{}' '{}'", wgsl, metal);
    // NOLINTNEXTLINE(cert-env33-c,concurrency-mt-unsafe): a fixed tool, on this test's own files
    ASSERT_EQ(std::system(command.c_str()), 0) << source;
    std::string text;
    std::getline(std::ifstream(metal), text, '\0');
    EXPECT_THAT(text, ::testing::HasSubstr(" void linnet_"));
  }
}

}  // namespace
}  // namespace linnet::testing
