#include "base/strings.h"

#include <algorithm>
#include <cstring>
#include <mutex>
#include <unordered_map>
#include <utility>

#include "base/error.h"

namespace linnet {
namespace {

thread_local StringPool* current_pool = nullptr;

String lasting_string(std::string_view text) {
  static std::mutex mutex;
  static StringPool pool;
  static std::unordered_map<std::string_view, String> known;
  const std::scoped_lock lock(mutex);
  if (const auto found = known.find(text); found != known.end()) return found->second;
  const String string = pool.add(text);
  known.emplace(string.text(), string);
  return string;
}

}  // namespace

String String::of(std::string_view text) {
  return current_pool != nullptr ? current_pool->add(text) : lasting_string(text);
}

std::string_view String::text() const {
  if (record_ == nullptr) return {};
  uint32_t length = 0;
  std::memcpy(&length, record_, sizeof(length));
  return {record_ + sizeof(length), length};
}

String StringPool::add(std::string_view text) {
  constexpr size_t kBlockBytes = size_t{1} << 16;
  if (text.empty()) return {};
  const auto length = static_cast<uint32_t>(text.size());
  const size_t needed = sizeof(length) + text.size();
  if (needed > kMaxBytes - bytes_) {
    fail(ErrorCode::kOutOfMemory, "the strings take more than {} GiB, the limit", kMaxBytes >> 30);
  }
  if (blocks_.empty() || needed > blocks_.back().capacity() - blocks_.back().size()) {
    blocks_.emplace_back().reserve(std::max(needed, kBlockBytes));
  }
  std::vector<char>& block = blocks_.back();
  block.resize(block.size() + needed);
  char* record = block.data() + block.size() - needed;
  std::memcpy(record, &length, sizeof(length));
  std::ranges::copy(text, record + sizeof(length));
  bytes_ += needed;
  return String(record);
}

void StringPool::clear() {
  blocks_.clear();
  bytes_ = 0;
}

StringScope::StringScope(StringPool& pool) : outer_(std::exchange(current_pool, &pool)) {}
StringScope::~StringScope() { current_pool = outer_; }

}  // namespace linnet
