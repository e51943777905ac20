#include "audio/plugin.h"

#include <algorithm>

#include "base/error.h"
#include "base/os/library.h"
#include "linnet/plugin.h"

namespace linnet {
namespace {

class PluginEffect : public Effect {
 public:
  PluginEffect(const linnet_plugin& plugin, std::string_view data, int sample_rate)
      : plugin_(plugin),
        state_(plugin.create(data.data(), data.size(), sample_rate), plugin.destroy) {
    if (state_ == nullptr) {
      fail(ErrorCode::kModel, "the plug-in '{}' refuses its data, or audio at {} Hz", plugin.name,
           sample_rate);
    }
    if (plugin.tail == nullptr) return;
    const auto longest = static_cast<size_t>(kMaxTailSeconds * sample_rate);
    tail_ = static_cast<int64_t>(std::min(plugin.tail(state_.get()), longest));
  }

  void process(std::span<float> samples) override {
    const int32_t code = plugin_.process(state_.get(), samples.data(), samples.size());
    if (code == 0) return;
    fail(ErrorCode::kRuntime, "the plug-in '{}' has failed with the code {}", plugin_.name, code);
  }

  int64_t tail() const override { return tail_; }

 private:
  const linnet_plugin& plugin_;
  std::unique_ptr<void, void (*)(void*)> state_;
  int64_t tail_ = 0;
};

}  // namespace

Plugin::Plugin(const std::filesystem::path& library) {
  // A name without a slash would be looked for among the system's libraries.
  const std::filesystem::path path = "." / library;
  void* handle = os::open_library(path);
  if (handle == nullptr) {
    fail(ErrorCode::kIo, "cannot load the plug-in {}: {}", library.string(), os::library_error());
  }
  auto* entry = reinterpret_cast<decltype(linnet_plugin_entry)*>(
      os::find_symbol(handle, "linnet_plugin_entry"));
  functions_ = entry != nullptr ? entry() : nullptr;
  if (functions_ == nullptr) {
    fail(ErrorCode::kInvalidArgument, "{} is not a plug-in: it must export linnet_plugin_entry",
         library.string());
  }
  if (functions_->abi != LINNET_PLUGIN_ABI) {
    fail(ErrorCode::kNotImplemented, "the plug-in {} is for interface {}, but this Linnet has {}",
         library.string(), functions_->abi, LINNET_PLUGIN_ABI);
  }
  if (functions_->name == nullptr || functions_->create == nullptr ||
      functions_->process == nullptr || functions_->destroy == nullptr) {
    fail(ErrorCode::kInvalidArgument, "the plug-in {} lacks its name, create, process or destroy",
         library.string());
  }
}

std::string Plugin::name() const { return functions_->name; }

std::unique_ptr<Effect> Plugin::make_effect(std::string_view data, int sample_rate) const {
  return std::make_unique<PluginEffect>(*functions_, data, sample_rate);
}

}  // namespace linnet
