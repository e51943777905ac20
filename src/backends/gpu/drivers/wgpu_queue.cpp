// WebGPU's command buffers run once, so the commands are encoded anew for each run. What is reused
// is the bind groups; all parameters travel in one buffer.
#include <algorithm>
#include <bit>
#include <cstring>
#include <map>
#include <vector>

#include "backends/gpu/drivers/wgpu_device.h"
#include "base/arena.h"
#include "base/error.h"
#include "base/range.h"

namespace linnet::gpu::wgpu {
namespace {

constexpr size_t kParameterBytes = (kMaxParameters + 1) * sizeof(int32_t);

class WgpuQueue : public Queue {
 public:
  explicit WgpuQueue(WgpuDevice& device) : device_(device), api_(device.api()) {}
  WgpuQueue(const WgpuQueue&) = delete;
  WgpuQueue& operator=(const WgpuQueue&) = delete;

  ~WgpuQueue() override {
    const auto lock = device_.lock();
    groups_.clear();
  }

  // A queue's own writes would happen before all commands, while the target may still be in use.
  void upload(std::span<const std::byte> bytes, const Memory& target, size_t offset) override {
    commands_.push_back({.copy = {nullptr, outgoing_.size(), &target, offset, bytes.size()}});
    outgoing_.insert(outgoing_.end(), bytes.begin(), bytes.end());
  }

  const std::byte* download(const Memory& source, size_t offset, size_t bytes) override {
    commands_.push_back({.copy = {&source, offset, nullptr, incoming_bytes_, bytes}});
    incoming_bytes_ += bytes;
    return incoming_.emplace_back(staging_.take<std::byte>(static_cast<int64_t>(bytes))).data();
  }

  void copy(const Memory& source, const Memory& target, size_t bytes) override {
    commands_.push_back({.copy = {&source, 0, &target, 0, bytes}});
  }

  void launch(const Launch& launch) override {
    const size_t first = parameters_.size();
    commands_.push_back(
        {.pipeline = static_cast<const WgpuPipeline*>(launch.pipeline),
         .buffers = {std::ssize(buffers_), std::ssize(buffers_) + std::ssize(launch.buffers)},
         .first_parameter = first});
    buffers_.insert(buffers_.end(), launch.buffers.begin(), launch.buffers.end());
    parameters_.push_back(launch.groups);
    parameters_.insert(parameters_.end(), launch.parameters.begin(), launch.parameters.end());
    parameters_.resize(first + kMaxParameters + 1);
  }

  void run() override {
    const auto lock = device_.lock();
    device_.check("start its work");
    send(std::as_bytes(std::span(parameters_)), uniforms_, kAsUniform | kCopyTarget);
    send(outgoing_, uploads_, kCopySource | kCopyTarget);
    reserve(downloads_, incoming_bytes_, kMapRead | kCopyTarget);
    const Owner commands = encode();
    device_.check("record its work");
    Handle handle = commands.get();
    device_.attempt("submit its work", [&] { api_.submit(device_.queue(), 1, &handle); });
    receive();
  }

  void clear() override {
    commands_.clear();
    buffers_.clear();
    parameters_.clear();
    outgoing_.clear();
    incoming_.clear();
    incoming_bytes_ = 0;
    staging_.reset();
  }

 private:
  struct Copy {
    const Memory* source = nullptr;  // null for uploads_
    size_t source_offset = 0;
    const Memory* target = nullptr;  // null for downloads_
    size_t target_offset = 0;
    size_t bytes = 0;
  };

  struct Command {
    const WgpuPipeline* pipeline = nullptr;  // null for a copy
    Range buffers;
    size_t first_parameter = 0;
    Copy copy;
  };

  void reserve(std::unique_ptr<WgpuMemory>& buffer, size_t bytes, uint64_t usage) {
    constexpr size_t kLeastBytes = 256 << 10;
    if (bytes == 0 || (buffer && buffer->bytes() >= bytes)) return;
    const size_t ample = std::min(std::bit_ceil(bytes), device_.traits().max_buffer_bytes / 4 * 4);
    buffer = std::make_unique<WgpuMemory>(device_, std::max({bytes, ample, kLeastBytes}), usage);
  }

  void send(std::span<const std::byte> bytes, std::unique_ptr<WgpuMemory>& buffer, uint64_t usage) {
    if (bytes.empty()) return;
    reserve(buffer, bytes.size(), usage);
    api_.write(device_.queue(), buffer->native_handle(), 0, bytes.data(), bytes.size());
  }

  Handle group_for(const Command& command) {
    const auto buffers = std::span(buffers_).subspan(command.buffers.begin, command.buffers.size());
    key_ = {command.pipeline->identity(), uniforms_->identity()};
    for (const Memory* buffer : buffers)
      key_.push_back(static_cast<const WgpuMemory*>(buffer)->identity());
    if (const auto known = groups_.find(key_); known != groups_.end()) return known->second.get();

    std::vector<GroupEntry> entries = {
        {.buffer = uniforms_->native_handle(), .bytes = kParameterBytes}};
    for (const Memory* buffer : buffers) {
      entries.push_back({.binding = static_cast<uint32_t>(entries.size()),
                         .buffer = buffer->native_handle(),
                         .bytes = buffer->bytes()});
    }
    const GroupDescriptor descriptor = {.layout = command.pipeline->group_layout(),
                                        .count = entries.size(),
                                        .entries = entries.data()};
    Owner group(api_.create_group(device_.handle(), &descriptor), api_.release_group);
    device_.check("bind its buffers");
    return groups_.emplace(key_, std::move(group)).first->second.get();
  }

  // Groups past the limit of one axis go on along a second. The kernel joins the two again.
  void dispatch(const Command& command, Handle pass) {
    const auto offset = static_cast<uint32_t>(command.first_parameter * sizeof(int32_t));
    const int64_t groups = parameters_[command.first_parameter];
    const int64_t rows = ceil_div(groups, device_.max_groups_along());
    api_.set_pipeline(pass, command.pipeline->handle());
    api_.set_group(pass, 0, group_for(command), 1, &offset);
    api_.dispatch(pass, ceil_div(groups, rows), rows, 1);
  }

  Owner encode() {
    constexpr size_t kMostGroups = 16384;
    if (groups_.size() > kMostGroups) groups_.clear();
    const Owner encoder(api_.create_encoder(device_.handle(), nullptr), api_.release_encoder);
    for (auto next = commands_.begin(); next != commands_.end();) {
      if (next->pipeline == nullptr) {
        const Copy& copy = next++->copy;
        const Memory& source = copy.source != nullptr ? *copy.source : *uploads_;
        const Memory& target = copy.target != nullptr ? *copy.target : *downloads_;
        api_.copy(encoder.get(), source.native_handle(), copy.source_offset, target.native_handle(),
                  copy.target_offset, copy.bytes);
        continue;
      }
      const Owner pass(api_.begin_pass(encoder.get(), nullptr), api_.release_pass);
      for (; next != commands_.end() && next->pipeline != nullptr; ++next)
        dispatch(*next, pass.get());
      api_.end_pass(pass.get());
    }
    return {api_.finish(encoder.get(), nullptr), api_.release_commands};
  }

  void receive() {
    if (incoming_bytes_ > 0) {
      const auto on_mapped = [](uint32_t status, Text, void* user, void*) {
        *static_cast<bool*>(user) = status == kSuccess;
      };
      is_mapped_ = false;
      api_.map(downloads_->native_handle(), kMapRead, 0, incoming_bytes_,
               {.function = on_mapped, .user = &is_mapped_});
    }
    device_.attempt("finish its work", [&] { api_.poll(device_.handle(), /*wait=*/1, nullptr); });
    if (incoming_bytes_ == 0) return;
    if (!is_mapped_) fail(ErrorCode::kHardware, "{} gave no results", device_.traits().api);
    const std::byte* next = nullptr;
    device_.attempt("give its results",
                    [&] { next = api_.mapped(downloads_->native_handle(), 0, incoming_bytes_); });
    for (const std::span<std::byte> target : incoming_) {
      std::memcpy(target.data(), next, target.size());
      next += target.size();
    }
    api_.unmap(downloads_->native_handle());
  }

  WgpuDevice& device_;
  const Api& api_;
  std::vector<Command> commands_;
  std::vector<const Memory*> buffers_;
  std::vector<int32_t> parameters_;  // for each launch: its number of groups, and then its own
  std::vector<std::byte> outgoing_;
  std::vector<std::span<std::byte>> incoming_;
  size_t incoming_bytes_ = 0;
  bool is_mapped_ = false;
  Arena staging_;
  std::unique_ptr<WgpuMemory> uniforms_;
  std::unique_ptr<WgpuMemory> uploads_;
  std::unique_ptr<WgpuMemory> downloads_;
  std::vector<uint64_t> key_;
  std::map<std::vector<uint64_t>, Owner> groups_;  // by the identities of what they bind
};

}  // namespace

std::unique_ptr<Queue> make_queue(WgpuDevice& device) {
  return std::make_unique<WgpuQueue>(device);
}

}  // namespace linnet::gpu::wgpu
