// Runs on Mesa and PoCL, or on the devices that LINNET_TEST_GPUS names, with commas between.
#include <gmock/gmock.h>

#include <sstream>

#include "backends/gpu/devices.h"
#include "backends/gpu/examples.h"
#include "base/environment.h"

namespace linnet::testing {
namespace {

std::vector<std::string> tested_devices() {
  const std::string named = environment("LINNET_TEST_GPUS");
  std::istringstream list(named.empty() ? "vulkan,opengl,opencl" : named);
  std::vector<std::string> devices;
  for (std::string name; std::getline(list, name, ',');) devices.push_back(name);
  return devices;
}

void check(const Backend& backend, const Example& example, double least_tolerance = 0) {
  SCOPED_TRACE(example.name);
  std::vector<std::string> used;
  const double tolerance = std::max(example.tolerance, least_tolerance);
  std::vector<TraceEvent> events;
  ASSERT_NO_THROW(events =
                      expect_matches_reference(backend, example.recipe, example.runs, tolerance));
  for (const TraceEvent& event : events) {
    if (event.backend == backend.name()) used.push_back(event.kernel);
  }
  for (const std::string& kernel : example.kernels)
    EXPECT_THAT(used, ::testing::Contains(::testing::StartsWith(kernel)));
}

class Kernels : public ::testing::TestWithParam<std::string> {};

TEST_P(Kernels, MatchTheReference) {
  const auto backend = backend_on(gpu::open_device(GetParam()));
  for (const Example& example : all_examples()) check(*backend, example);
}

// The worst element, so about four times the usual error.
TEST_P(Kernels, MultiplyInSixteenBits) {
  for (const auto& [precision, tolerance] : {std::pair(DType::kF16, 5e-3), {DType::kBF16, 4e-2}}) {
    const auto backend = backend_on(gpu::open_device(GetParam()),
                                    {.precision = precision, .demand = gpu::Demand::kAll});
    for (const Example& example : product_examples()) {
      if (example.name.find("attention") == std::string::npos) check(*backend, example, tolerance);
    }
  }
}

INSTANTIATE_TEST_SUITE_P(Devices, Kernels, ::testing::ValuesIn(tested_devices()),
                         [](const auto& test) { return test.param; });

// Software devices get the simplest tiles, which would leave the others untried.
TEST(LargeDevice, TakesOtherTilesAndGroups) {
  const auto device = std::make_shared<Disguised>(tested_devices().front());
  device->claimed.kind = gpu::Kind::kDiscrete;
  device->claimed.compute_units = 64;
  device->claimed.launch_us = 1;
  const auto backend = backend_on(device);
  for (const Example& example : all_examples()) check(*backend, example);
}

}  // namespace
}  // namespace linnet::testing
