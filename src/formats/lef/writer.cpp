#include "formats/lef/writer.h"

#include <charconv>
#include <cstdlib>
#include <ctime>
#include <set>

#include "base/error.h"
#include "base/output_file.h"
#include "formats/lef/compression.h"

namespace linnet::lef {
namespace {

// Small entries wait until the end, to be tried with a dictionary and to share their pages.
constexpr size_t kLargestSmall = size_t{8} << 10;
constexpr size_t kMostWaiting = size_t{2} << 20;

int64_t default_timestamp() {
  const char* setting = std::getenv("SOURCE_DATE_EPOCH");
  if (setting == nullptr || *setting == '\0') return std::time(nullptr);
  const std::string_view text = setting;
  int64_t seconds = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), seconds);
  if (error != std::errc() || end != text.end() || seconds < 0) {
    fail(ErrorCode::kInvalidArgument,
         "SOURCE_DATE_EPOCH must be a whole number of seconds since 1970, not '{}'", text);
  }
  return seconds;
}

// An entry on its way into the file.
struct Pending {
  Entry entry;
  Bytes content;
  size_t word_size = 1;
  bool may_compress = false;
  std::string frame;  // if entry.compression says so

  uint64_t room() const {
    return aligned(entry.compression == Entry::Compression::kNone ? content.size() : frame.size());
  }

  // Keeps the result if it is smaller. A gain of under 1/32 is not worth losing the mapping for.
  void try_compression(std::string_view dictionary = {}) {
    if (!may_compress || content.size() <= kAlignment) return;
    Compressed result = entry.kind == Entry::Kind::kTensor
                            ? compress_numbers(content.view, word_size, dictionary)
                            : compress_text(content.view, dictionary);
    if (aligned(result.frame.size()) + content.size() / 32 >= room()) return;
    frame = std::move(result.frame);
    entry.shuffle = result.shuffle;
    entry.compression =
        dictionary.empty() ? Entry::Compression::kZstd : Entry::Compression::kZstdWithDictionary;
  }
};

}  // namespace

struct Writer::State {
  explicit State(const WriteOptions& options) : compress(options.compress) {
    header.family = options.family;
    header.timestamp = options.timestamp ? *options.timestamp : default_timestamp();
  }

  void append(std::string_view bytes) {
    if (memory != nullptr) {
      *memory += bytes;
    } else {
      file->write(bytes);
    }
    size += bytes.size();
  }

  void add(Entry entry, Bytes content, size_t word_size, bool must_compress) {
    const bool is_onnx = entry.kind == Entry::Kind::kOnnxGraph;
    if (!names.emplace(is_onnx ? Entry::Kind::kGraph : entry.kind, entry.name).second) {
      fail(ErrorCode::kInvalidArgument, "{} is added twice", entry.label());
    }
    entry.size = content.size();
    Pending pending = {std::move(entry), std::move(content), word_size, compress || must_compress};
    pending.try_compression();
    if (pending.entry.size > kLargestSmall || waiting_bytes + pending.entry.size > kMostWaiting) {
      return write(std::move(pending));
    }
    pending.content = Bytes::of(std::string(pending.content.view));
    waiting_bytes += pending.entry.size;
    waiting.push_back(std::move(pending));
  }

  void write(Pending pending) {
    Entry& entry = pending.entry;
    expanded += entry.expanded_size();
    if (expanded > expansion_limit(size + pending.room())) {
      // Readers would take so much in so few bytes for a decompression bomb.
      entry.compression = Entry::Compression::kNone;
      entry.shuffle = 1;
    }
    const bool is_compressed = entry.compression != Entry::Compression::kNone;
    const std::string_view stored = is_compressed ? pending.frame : pending.content.view;
    if (is_compressed) header.flags |= Header::kUsesZstd;
    entry.offset = size;
    entry.stored_size = stored.size();
    entry.crc = crc32_of(stored);
    append(stored);
    append(std::string(aligned(size) - size, '\0'));
    digests.push_back(Hash::of(pending.content.view));
    index.entries.push_back(std::move(entry));
  }

  // Gives the waiting entries a dictionary, if it saves twice its own size. It saves about
  // that size on any data, since it is made of pieces of it.
  void try_dictionary() {
    std::vector<std::string_view> samples;
    for (const Pending& pending : waiting) {
      if (pending.may_compress && pending.content.size() > kAlignment) {
        samples.push_back(pending.content.view);
      }
    }
    const Bytes dictionary = Bytes::of(samples.empty() ? "" : train_dictionary(samples));
    if (dictionary.size() == 0) return;
    std::vector<Pending> with_it = waiting;
    uint64_t saved = 0;
    for (Pending& pending : with_it) {
      const uint64_t before = pending.room();
      pending.try_compression(dictionary.view);
      saved += before - pending.room();
    }
    if (saved <= 2 * aligned(dictionary.size())) return;
    write({{.kind = Entry::Kind::kDictionary, .size = dictionary.size()}, dictionary});
    waiting = std::move(with_it);
  }

  void write_header() {
    const std::string bytes = header.serialize();
    if (memory == nullptr) return file->write_at(0, std::as_bytes(std::span(bytes)));
    memory->replace(memory->size() - size, bytes.size(), bytes);
    if (file) file->write(*memory);
  }

  bool compress;
  std::optional<OutputFile> file;
  std::string* memory = nullptr;  // takes the bytes in place of `file`
  std::string for_pipe;           // the header comes first but is known last
  uint64_t size = 0;
  uint64_t expanded = 0;

  Header header;
  Index index;
  std::vector<Hash> digests;  // of index.entries
  std::set<std::pair<Entry::Kind, std::string>> names;
  std::vector<Pending> waiting;
  size_t waiting_bytes = 0;
};

Writer::Writer(const std::filesystem::path& path, const WriteOptions& options)
    : state_(std::make_unique<State>(options)) {
  if (!state_->file.emplace(path).seekable()) state_->memory = &state_->for_pipe;
  state_->append(std::string(kHeaderBytes, '\0'));
}

Writer::Writer(std::string* memory, const WriteOptions& options)
    : state_(std::make_unique<State>(options)) {
  state_->memory = memory;
  state_->append(std::string(kHeaderBytes, '\0'));
}

Writer::~Writer() = default;

Metadata& Writer::metadata() { return state_->index.metadata; }

void Writer::add_tensor(std::string name, const CodedTensor& tensor) {
  state_->add({.kind = Entry::Kind::kTensor,
               .name = std::move(name),
               .dtype = tensor.dtype,
               .shape = tensor.shape,
               .coding = tensor.coding,
               .origin = tensor.origin},
              tensor.bytes, word_size(tensor), relies_on_compression(tensor.coding));
}

void Writer::add_tensor(std::string name, const Constant& tensor, const Coding& coding) {
  add_tensor(std::move(name), encode(tensor.load(), coding));
  tensor.release_pages();
}

void Writer::add_file(std::string name, std::string_view content) {
  state_->add({.kind = Entry::Kind::kFile, .name = std::move(name)}, {content}, 1, false);
}

void Writer::add_graph(const StoredGraph& graph, std::string_view name) {
  const bool is_onnx = graph.form == StoredGraph::Form::kOnnx;
  state_->add(
      {.kind = is_onnx ? Entry::Kind::kOnnxGraph : Entry::Kind::kGraph, .name = std::string(name)},
      graph.bytes, 1, false);
}

bool Writer::has_tensor(std::string_view name) const {
  return state_->names.contains({Entry::Kind::kTensor, std::string(name)});
}

Writer::Result Writer::commit() {
  State& state = *state_;
  state.try_dictionary();
  for (Pending& pending : state.waiting) state.write(std::move(pending));

  const std::string index = state.index.serialize();
  state.header.index_offset = state.size;
  state.header.index_size = index.size();
  state.header.index_crc = crc32_of(index);
  state.header.hash = model_hash(state.index.entries, state.digests);
  Index::parse(index, state.header);  // so that no file appears which a reader would refuse
  state.append(index);
  state.write_header();
  if (state.file) state.file->commit();
  return {state.header, std::move(state.index.entries)};
}

}  // namespace linnet::lef
