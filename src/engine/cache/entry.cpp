#include "engine/cache/entry.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <cerrno>
#include <ctime>
#include <optional>
#include <thread>

#include "base/error.h"
#include "base/os/file.h"
#include "base/os/mapping.h"
#include "base/range.h"
#include "engine/cache/archive.h"
#include "engine/cache/unusable.h"
#include "kernels/checksum/checksum.h"

namespace linnet::cache {
namespace {

// What is written at once. Linux then keeps it as one huge page, and maps it with one fault.
constexpr size_t kChunk = 2 << 20;

struct Trailer {
  uint64_t blocks_end = 0;
  uint64_t checksum = 0;  // of the description
};

struct EntryFields {
  static auto fields_of(Is<Dependency> auto& file) { return std::tie(file.path, file.stamp); }
  static auto fields_of(Is<Description> auto& description) {
    auto& [key, dependencies, snapshot, blocks, checksums] = description;
    return std::tie(key, dependencies, snapshot, blocks, checksums);
  }
};

struct EntryEncoder : Encoder<EntryEncoder>, EntryFields {
  EntryEncoder() {}  // NOLINT(modernize-use-equals-default): that would make an aggregate
};

struct EntryDecoder : Decoder<EntryDecoder>, EntryFields {
  explicit EntryDecoder(std::string_view bytes) : Decoder(bytes) {}
};

template <typename Work>
void writing(const Work& work) {
  try {
    work();
  } catch (const Error& error) {
    throw Unusable(error.what());
  }
}

// The oldest entries are the first to go.
void mark_as_used(int descriptor, const os::FileStatus& status) {
  constexpr int64_t kHour = 3600;
  const int64_t age = std::time(nullptr) - status.modified_ns / 1'000'000'000;
  if (age > kHour) os::mark_as_modified(descriptor);
}

// Joins them however the scope ends. Not every standard library has std::jthread.
struct Helpers {
  ~Helpers() {
    for (std::thread& thread : threads) thread.join();
  }
  std::vector<std::thread> threads;
};

}  // namespace

EntryWriter::EntryWriter(const std::filesystem::path& path, size_t alignment)
    : alignment_(alignment), chunk_(kChunk) {
  writing([&] { file_ = std::make_unique<OutputFile>(path); });
}

// As in an Arena, a spare line keeps equal blocks out of one cache set.
uint64_t EntryWriter::start_block() {
  static constexpr std::array<std::byte, kCacheLine> kZeros{};
  append(kZeros);
  append(std::span(kZeros).first((kCacheLine - filled_ % kCacheLine) % kCacheLine));
  while (filled_ % alignment_ != 0) append(kZeros);
  return written_ + filled_;
}

void EntryWriter::append(std::span<const std::byte> bytes) {
  while (!bytes.empty()) {
    const size_t count = std::min(bytes.size(), kChunk - filled_);
    std::copy_n(bytes.data(), count, chunk_.data() + filled_);
    bytes = bytes.subspan(count);
    filled_ += count;
    if (filled_ == kChunk) flush();
  }
}

void EntryWriter::flush() {
  const std::span<const std::byte> chunk(chunk_.data(), std::exchange(filled_, 0));
  checksums_.push_back(kernels::checksum(chunk));
  writing([&] { file_->write(chunk); });
  written_ += chunk.size();
}

void EntryWriter::finish(Description description) {
  start_block();
  if (filled_ > 0) flush();
  description.checksums = std::move(checksums_);
  EntryEncoder encoder;
  encoder.put(description);
  const std::string bytes = encoder.take();
  const Trailer trailer = {written_, kernels::checksum(std::as_bytes(std::span(bytes)))};
  writing([&] {
    file_->write(bytes);
    file_->write(std::as_bytes(std::span(&trailer, 1)));
    file_->commit();
  });
}

std::shared_ptr<Entry> Entry::open(const std::filesystem::path& path) {
  const int descriptor = os::open_file(path, os::OpenMode::kReadAtOnce);
  if (descriptor < 0) return nullptr;
  std::shared_ptr<Entry> entry(new Entry(descriptor));
  const std::optional<os::FileStatus> status = os::status_of(descriptor);
  // An entry is taken on trust, so nobody else may have made it.
  if (!status || status->kind != os::FileKind::kRegular || !os::is_own_file(descriptor, *status)) {
    throw Unusable("it is not a file of this user's");
  }
  if (status->size < sizeof(Trailer)) throw Unusable("it is cut off");
  std::byte* data = os::map_file(descriptor, status->size);
  if (data == nullptr) throw Unusable(system_message(errno));
  entry->mapping_ = {data, static_cast<size_t>(status->size)};
  entry->read_description();
  mark_as_used(descriptor, *status);
  return entry;
}

Entry::~Entry() {
  if (!mapping_.empty()) os::unmap_file(mapping_);
}

void Entry::read_description() {
  Trailer trailer;
  const size_t end = mapping_.size() - sizeof trailer;
  std::memcpy(static_cast<void*>(&trailer), data() + end, sizeof trailer);
  const auto bytes = mapping_.first(end).subspan(std::min<uint64_t>(trailer.blocks_end, end));
  if (trailer.blocks_end >= end || kernels::checksum(bytes) != trailer.checksum) {
    throw Unusable("it is damaged");
  }
  blocks_end_ = trailer.blocks_end;
  EntryDecoder({reinterpret_cast<const char*>(bytes.data()), bytes.size()}).get(description_);
}

void Entry::verify(int threads, bool keeps_packed) const {
  const std::vector<uint64_t>& checksums = description_.checksums;
  std::vector<bool> is_kept(checksums.size());
  for (const BlockRecord& block : description_.blocks) {
    if (!keeps_packed || block.kind != BlockRecord::Kind::kPacked) continue;
    for (uint64_t chunk = block.offset / kChunk; chunk * kChunk < block.offset + block.size;
         ++chunk)
      is_kept[chunk] = true;
  }
  if (keeps_packed) os::prefer_huge_pages(mapping_);

  std::atomic<size_t> next = 0;
  std::atomic<bool> is_damaged = false;
  const auto check_chunks = [&] {
    for (size_t index = next++; index < checksums.size(); index = next++) {
      const auto chunk = mapping_.subspan(index * kChunk,
                                          std::min<uint64_t>(kChunk, blocks_end_ - index * kChunk));
      if (kernels::checksum(chunk) != checksums[index]) is_damaged = true;
      if (!is_kept[index]) os::drop_pages(chunk);
    }
  };
  {
    constexpr int64_t kChunksForThread = 32;
    const int64_t useful = keeps_packed ? std::ssize(checksums) / kChunksForThread : 1;
    Helpers helpers;
    while (std::ssize(helpers.threads) + 1 < std::min<int64_t>(threads, useful))
      helpers.threads.emplace_back(check_chunks);
    check_chunks();
  }
  if (is_damaged) throw Unusable("it is damaged");
}

void Entry::read(uint64_t offset, std::span<std::byte> target) const {
  while (!target.empty()) {
    const int64_t count = os::read_some_at(file_.get(), offset, target);
    if (count < 0 && errno == EINTR) continue;
    if (count <= 0) {
      fail(ErrorCode::kIo, "cannot read weights from the cache: {}",
           system_message(count < 0 ? errno : EIO));
    }
    target = target.subspan(count);
    offset += count;
  }
}

}  // namespace linnet::cache
