#include "formats/lef/reader.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <mutex>
#include <numeric>

#include "base/descriptor.h"
#include "base/error.h"
#include "base/mapped_file.h"
#include "base/os/file.h"
#include "formats/lef/coding_matrix.h"
#include "formats/lef/compression.h"
#include "formats/lef/prefetcher.h"

namespace linnet::lef {
namespace {

constexpr size_t kWordAlignment = 8;
constexpr uint64_t kStartBytes = 1024;  // enough to tell what a file of another kind is
constexpr uint64_t kCheckedAtOnce = uint64_t{4} << 20;

using Key = std::pair<Entry::Kind, std::string_view>;

Bytes aligned_copy(std::string_view bytes) {
  Buffer copy(bytes.size());
  std::ranges::copy(bytes, reinterpret_cast<char*>(copy.data()));
  return Bytes::of(std::move(copy));
}

void check_entry(const Entry& entry, uint32_t crc, std::string_view padding) {
  const bool is_padded = padding.find_first_not_of('\0') == std::string_view::npos;
  if (crc == entry.crc && is_padded) return;
  fail(ErrorCode::kModel, "{} is damaged: {}; download or copy the file again", entry.label(),
       is_padded ? "its CRC32 does not match" : "the padding after it is not zero");
}

}  // namespace

struct Reader::State {
  // Does some work, with the file's name in front of its errors.
  template <typename Work>
  auto naming(const Work& work) const {
    try {
      return work();
    } catch (const Error& error) {
      throw error.within(name);
    }
  }

  bool is_stream() const { return stream.read != nullptr; }
  size_t number_of(const Entry& entry) const { return &entry - index.entries.data(); }
  Key key_of(size_t number) const {
    return {index.entries[number].kind, index.entries[number].name};
  }

  const Entry* find(const Key& key) const {
    const auto found =
        std::ranges::lower_bound(by_name, key, {}, [this](size_t i) { return key_of(i); });
    return found != by_name.end() && key_of(*found) == key ? &index.entries[*found] : nullptr;
  }

  std::vector<std::string> names_of(Entry::Kind kind) const {
    std::vector<std::string> names;
    for (const size_t number : by_name) {
      if (index.entries[number].kind == kind) names.push_back(index.entries[number].name);
    }
    return names;
  }

  Bytes read(uint64_t offset, uint64_t size) {
    if (!is_stream()) return {whole.view.substr(offset, size), whole.owner};
    Buffer buffer(size);
    const std::lock_guard lock(stream_mutex);
    if (size > 0) stream.read(offset, {buffer.data(), buffer.size()});
    return Bytes::of(std::move(buffer));
  }

  void read_index(Family family) {
    const uint64_t size = is_stream() ? stream.size : whole.size();
    header = Header::parse(read(0, std::min(size, kStartBytes)).view, size, family);
    index = Index::parse(read(header.index_offset, header.index_size).view, header);
    by_name.resize(index.entries.size());
    std::iota(by_name.begin(), by_name.end(), 0);
    const auto key = [this](size_t i) { return key_of(i); };
    std::ranges::sort(by_name, {}, key);
    const auto twice = std::ranges::adjacent_find(by_name, {}, key);
    if (twice != by_name.end())
      fail(ErrorCode::kModel, "it holds {} twice", index.entries[*twice].label());
    is_checked = std::vector<std::atomic<bool>>(index.entries.size());
    elements.resize(index.entries.size());
  }

  // A stream may give other bytes each time, so it is checked each time.
  Bytes stored(const Entry& entry) {
    Bytes bytes = read(entry.offset, aligned(entry.stored_size));
    const std::string_view padding = bytes.view.substr(entry.stored_size);
    bytes.view.remove_suffix(padding.size());
    if (is_stream() || !is_checked[number_of(entry)])
      check_entry(entry, crc32_of(bytes.view), padding);
    is_checked[number_of(entry)] = true;
    return bytes;
  }

  // The same check, with little of the entry in memory at a time.
  void check(const Entry& entry) {
    const uint64_t end = aligned(entry.stored_size);
    uint32_t crc = 0;
    std::string padding;
    for (uint64_t done = 0; done < end; done += kCheckedAtOnce) {
      const Bytes part = read(entry.offset + done, std::min(kCheckedAtOnce, end - done));
      const std::string_view data = part.view.substr(0, entry.stored_size - done);
      crc = crc32_of(data, crc);
      padding = part.view.substr(data.size());
      unreleased_bytes += part.size();
      if (unreleased_bytes >= kCheckedAtOnce) release_pages();
    }
    check_entry(entry, crc, padding);
    is_checked[number_of(entry)] = true;
  }

  void release_pages() {
    unreleased_bytes = 0;
    if (file != nullptr) file->release_pages();
  }

  Bytes content(const Entry& entry) {
    Bytes bytes = stored(entry);
    if (entry.compression == Entry::Compression::kNone) {
      const bool is_aligned = reinterpret_cast<uintptr_t>(bytes.view.data()) % kWordAlignment == 0;
      return is_aligned ? bytes : aligned_copy(bytes.view);
    }
    const bool has_dictionary = entry.compression == Entry::Compression::kZstdWithDictionary;
    const std::string_view shared = has_dictionary ? dictionary() : "";
    try {
      return Bytes::of(decompress(entry, bytes.view, shared));
    } catch (const Error& error) {
      throw error.within(entry.label());
    }
  }

  std::string_view dictionary() {
    const std::lock_guard lock(dictionary_mutex);
    if (!dictionary_bytes) {
      const Entry* entry = find({Entry::Kind::kDictionary, ""});
      if (entry == nullptr) fail(ErrorCode::kModel, "its compression dictionary is missing");
      dictionary_bytes = stored(*entry);
    }
    return dictionary_bytes->view;
  }

  std::string name;
  std::shared_ptr<const MappedFile> file;  // if it is one
  Bytes whole;                             // unless it is a stream
  Stream stream;
  std::mutex stream_mutex;

  Header header;
  Index index;
  std::vector<size_t> by_name;  // the entries' numbers, sorted by kind and name
  std::vector<std::atomic<bool>> is_checked;
  std::atomic<uint64_t> unreleased_bytes = 0;

  std::mutex dictionary_mutex;
  std::optional<Bytes> dictionary_bytes;

  // So that all Constants of a tensor share one decoded copy.
  std::mutex elements_mutex;
  std::vector<std::weak_ptr<const Elements>> elements;

  std::optional<Prefetcher> prefetcher;  // last, since its thread uses all the rest
};

class Reader::Elements final : public CodedElements {
 public:
  Elements(std::shared_ptr<const Reader> reader, const Entry& entry)
      : reader_(std::move(reader)), state_(*reader_->state_), entry_(entry) {
    if (state_.prefetcher) state_.prefetcher->expect(state_.number_of(entry_), entry_.size);
  }
  ~Elements() override {
    if (state_.prefetcher) state_.prefetcher->forget(state_.number_of(entry_));
  }

  void release_pages() const override { state_.release_pages(); }

  Form form() const override { return form_of(entry_.coding); }
  bool is_pruned() const override { return lef::is_pruned(entry_.coding); }
  GroupedCodes grouped_codes() const override { return read(grouped_codes_of); }

 private:
  Tensor make() const override { return read(decode); }

  template <typename Result>
  Result read(Result (*interpret)(const CodedTensor&)) const {
    const CodedTensor coded = reader_->coded(entry_);
    try {
      return interpret(coded);
    } catch (const Error& error) {
      throw error.within(entry_.label()).within(state_.name);
    }
  }

  std::shared_ptr<const Reader> reader_;
  State& state_;
  const Entry& entry_;
};

bool is_file_of(Family family, const std::filesystem::path& path) {
  std::error_code absent;
  if (!std::filesystem::is_regular_file(path, absent)) return false;
  if (path.extension() == (family == Family::kModel ? ".lef" : ".lefx")) return true;
  const Descriptor file(os::open_file(path, os::OpenMode::kReadAtOnce));
  if (!file) return false;
  std::array<char, 4> start{};
  const int64_t count = os::read_some(file.get(), std::as_writable_bytes(std::span(start)));
  return count > 0 && std::string_view(start.data(), count) == magic_of(family);
}

Reader::Reader(std::unique_ptr<State> state) : state_(std::move(state)) {}
Reader::~Reader() = default;

std::shared_ptr<const Reader> Reader::start(std::unique_ptr<State> state, Family family) {
  state->naming([&] { state->read_index(family); });
  return std::shared_ptr<const Reader>(new Reader(std::move(state)));
}

std::shared_ptr<const Reader> Reader::open(const std::filesystem::path& path, Family family) {
  auto state = std::make_unique<State>();
  state->name = path.string();
  state->file = std::make_shared<const MappedFile>(path);
  state->whole = {state->file->text(), state->file};
  return start(std::move(state), family);
}

std::shared_ptr<const Reader> Reader::borrowing(std::string name, Bytes bytes, Family family) {
  auto state = std::make_unique<State>();
  state->name = std::move(name);
  state->whole = std::move(bytes);
  return start(std::move(state), family);
}

std::shared_ptr<const Reader> Reader::copying(std::string name, std::string_view bytes,
                                              Family family) {
  return borrowing(std::move(name), aligned_copy(bytes), family);
}

std::shared_ptr<const Reader> Reader::streaming(std::string name, Stream stream, Family family) {
  auto state = std::make_unique<State>();
  state->name = std::move(name);
  state->stream = std::move(stream);
  if (state->stream.prefetch_bytes > 0) {
    state->prefetcher.emplace(
        [source = state.get()](size_t number) {
          return source->content(source->index.entries[number]);
        },
        state->stream.prefetch_bytes);
  }
  return start(std::move(state), family);
}

const Header& Reader::header() const { return state_->header; }
const Metadata& Reader::metadata() const { return state_->index.metadata; }
const std::vector<Entry>& Reader::entries() const { return state_->index.entries; }
std::string Reader::name() const { return state_->name; }

const Entry* Reader::find(Entry::Kind kind, std::string_view name) const {
  return state_->find({kind, name});
}

std::string Reader::identity() const {
  if (state_->file == nullptr) return {};
  // The header stands for all the content. The stamp only tells that this was checked before.
  const std::string stamp = state_->file->stamp();
  if (stamp.empty()) check();
  return fmt::format("lef {} {} {:x}", stamp, hash().to_string(), header().index_crc);
}

std::vector<std::string> Reader::tensor_names() const {
  return state_->names_of(Entry::Kind::kTensor);
}

std::vector<std::string> Reader::file_names() const { return state_->names_of(Entry::Kind::kFile); }

Bytes Reader::content(const Entry& entry) const {
  return state_->naming([&] {
    if (!state_->prefetcher || entry.kind != Entry::Kind::kTensor) return state_->content(entry);
    return state_->prefetcher->take(state_->number_of(entry));
  });
}

CodedTensor Reader::coded(const Entry& tensor) const {
  return {tensor.dtype, tensor.shape, tensor.coding, content(tensor), tensor.origin};
}

std::optional<Constant> Reader::tensor(std::string_view name) const {
  const Entry* entry = find(Entry::Kind::kTensor, name);
  if (entry == nullptr) return std::nullopt;
  const std::lock_guard lock(state_->elements_mutex);
  std::weak_ptr<const Elements>& known = state_->elements[state_->number_of(*entry)];
  std::shared_ptr<const Elements> elements = known.lock();
  if (elements == nullptr)
    known = elements = std::make_shared<Elements>(shared_from_this(), *entry);
  return Constant(entry->dtype, entry->shape, std::move(elements));
}

std::optional<Bytes> Reader::file(std::string_view name) const {
  const Entry* entry = find(Entry::Kind::kFile, name);
  return entry != nullptr ? std::optional(content(*entry)) : std::nullopt;
}

std::optional<StoredGraph> Reader::graph(std::string_view name) const {
  if (const Entry* entry = find(Entry::Kind::kGraph, name)) {
    return StoredGraph{StoredGraph::Form::kCanonical, content(*entry)};
  }
  if (const Entry* entry = find(Entry::Kind::kOnnxGraph, name)) {
    return StoredGraph{StoredGraph::Form::kOnnx, content(*entry)};
  }
  return std::nullopt;
}

void Reader::check() const {
  const auto is_held = [this](size_t number) {
    const std::lock_guard lock(state_->elements_mutex);
    return !state_->elements[number].expired();
  };
  for (size_t number = 0; number < entries().size(); ++number) {
    if (state_->is_checked[number] || (state_->is_stream() && is_held(number))) continue;
    state_->naming([&] { state_->check(entries()[number]); });
  }
  state_->release_pages();
}

void Reader::verify() const {
  std::vector<Hash> digests;
  for (const Entry& entry : entries()) {
    digests.push_back(Hash::of(content(entry).view));
    if (entry.kind == Entry::Kind::kTensor) tensor(entry.name)->load();
    state_->release_pages();
  }
  const Hash actual = model_hash(entries(), digests);
  if (actual == hash()) return;
  fail(ErrorCode::kModel,
       "{}: its header states the hash {}, but its content has {}; pack it again", name(),
       hash().to_string(), actual.to_string());
}

}  // namespace linnet::lef
