// The container: what is written comes back, and nothing else does.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <condition_variable>
#include <cstring>
#include <mutex>
#include <random>

#include "base/strings.h"
#include "formats/lef/reader.h"
#include "formats/lef/writer.h"
#include "support/scratch_folder.h"
#include "support/test_graph.h"

namespace linnet::lef {
namespace {

using Compression = Entry::Compression;
using Kind = Entry::Kind;

Constant noise(int64_t count, unsigned seed = 1) {
  std::mt19937 random(seed);
  return Constant(testing::random_tensor({count}, random));
}

std::string bytes_of(const Constant& constant) {
  const Tensor tensor = constant.load();
  return {tensor.as<char>(), tensor.byte_size()};
}

std::string small_file(const WriteOptions& options = {.timestamp = 7}) {
  std::string bytes;
  Writer writer(&bytes, options);
  writer.metadata() = {{"name", "tiny"}};
  writer.add_tensor("weight", noise(25));
  writer.add_tensor("ones", Constant(Tensor::floats({100}, std::vector<float>(100, 1))), {"f16"});
  writer.add_tensor("nothing", noise(0));
  writer.add_file("labels.txt", "cat\ndog\n");
  writer.add_graph({StoredGraph::Form::kOnnx, Bytes::of("graph")});
  writer.commit();
  return bytes;
}

Stream stream_of(const std::string& bytes, uint64_t prefetch_bytes = 0) {
  const auto read = [&bytes](uint64_t offset, std::span<std::byte> target) {
    ASSERT_LE(offset + target.size(), bytes.size());
    std::memcpy(target.data(), bytes.data() + offset, target.size());
  };
  return {bytes.size(), read, prefetch_bytes};
}

// The file with another header or index, and right checksums.
template <typename Change>
std::string changed(const std::string& bytes, const Change& change) {
  Header header = Header::parse(bytes, bytes.size(), Family::kModel);
  Index index = Index::parse(std::string_view(bytes).substr(header.index_offset), header);
  change(header, index);
  const std::string table = index.serialize();
  header.index_size = table.size();
  header.index_crc = crc32_of(table);
  return header.serialize() + bytes.substr(kHeaderBytes, header.index_offset - kHeaderBytes) +
         table;
}

template <typename Change>
::testing::AssertionResult is_refused(const std::string& words, const Change& change) {
  const std::string bytes = changed(small_file({.compress = true}), change);
  return fails_saying(words, [&] { Reader::copying("m", bytes)->verify(); });
}

TEST(LefFile, EverySourceGivesWhatWasWritten) {
  const ScratchFolder folder;
  for (const bool compress : {false, true}) {
    const std::string bytes = small_file({.compress = compress, .timestamp = 7});
    const std::string shifted = "x" + bytes;
    for (const auto& file : {Reader::open(folder.write("m", bytes)), Reader::copying("m", bytes),
                             Reader::borrowing("m", {std::string_view(shifted).substr(1)}),
                             Reader::streaming("m", stream_of(bytes, 1000))}) {
      EXPECT_EQ(file->header().timestamp, 7);
      EXPECT_EQ(file->metadata().at("name"), "tiny");
      EXPECT_THAT(file->tensor_names(), ::testing::ElementsAre("nothing", "ones", "weight"));
      EXPECT_EQ(bytes_of(*file->tensor("weight")), bytes_of(noise(25)));
      EXPECT_EQ(reinterpret_cast<uintptr_t>(file->tensor("weight")->load().data) % 8, 0);
      EXPECT_THAT(file->tensor("ones")->load().span<float>(), ::testing::Each(1));
      EXPECT_EQ(file->file("labels.txt")->view, "cat\ndog\n");
      EXPECT_EQ(file->graph("main")->form, StoredGraph::Form::kOnnx);
      EXPECT_FALSE(file->tensor("labels.txt") || file->file("weight") || file->graph("other"));
      file->verify();
    }
  }
}

TEST(LefFile, NarrowTypesArePackedAndStringsKeepTheirBytes) {
  Tensor codes(DType::kI4, {3});
  std::ranges::copy(std::array<int8_t, 3>{-8, 7, -1}, codes.as<int8_t>());
  Tensor texts(DType::kString, {2});
  std::ranges::copy(std::array{String(), String::of({"a\0\xFF", 3})}, texts.as<String>());
  std::string bytes;
  Writer writer(&bytes);
  writer.add_tensor("codes", Constant(codes));
  writer.add_tensor("texts", Constant(texts));
  writer.commit();

  const auto file = Reader::copying("m", bytes);
  EXPECT_EQ(file->content(*file->find(Kind::kTensor, "codes")).view, "\x78\x0F");
  EXPECT_THAT(file->tensor("codes")->load().span<int8_t>(), ::testing::ElementsAre(-8, 7, -1));
  EXPECT_EQ(file->tensor("texts")->load().as<String>()[1].text(), std::string_view("a\0\xFF", 3));
}

TEST(LefFile, EveryFlippedByteIsReportedWithItsEntry) {
  for (const bool compress : {false, true}) {
    const std::string intact = small_file({.compress = compress});
    const auto file = Reader::copying("m", intact);
    for (size_t position = 0; position < intact.size(); ++position) {
      std::string words = position < kHeaderBytes ? "header is damaged" : "index is damaged";
      for (const Entry& entry : file->entries()) {
        if (position - entry.offset < aligned(entry.stored_size))
          words = entry.label() + " is damaged";
      }
      std::string bytes = intact;
      bytes[position] = static_cast<char>(bytes[position] ^ (1 << position % 8));
      EXPECT_TRUE(fails_saying(words, [&] { Reader::copying("m", bytes)->check(); })) << position;
      EXPECT_TRUE(fails_saying(words, [&] { Reader::streaming("m", stream_of(bytes))->check(); }));
    }
  }
}

TEST(LefFile, ADamagedTensorIsNeverHandedOut) {
  std::string bytes = small_file();
  bytes[Reader::copying("m", bytes)->find(Kind::kTensor, "weight")->offset] ^= 1;
  for (const auto& file :
       {Reader::copying("m", bytes), Reader::streaming("m", stream_of(bytes, 1000))}) {
    const Constant weight = *file->tensor("weight");
    file->tensor("ones")->load();
    EXPECT_TRUE(fails_saying("m: the tensor 'weight' is damaged", [&] { weight.load(); }));
  }
}

TEST(LefFile, EveryTruncationAndAnyAdditionIsReported) {
  const std::string bytes = small_file();
  for (size_t size = 1; size < bytes.size(); ++size) {
    EXPECT_TRUE(fails_saying("cut off", [&] { Reader::copying("m", bytes.substr(0, size)); }));
  }
  EXPECT_TRUE(fails_saying("empty", [&] { Reader::copying("m", ""); }));
  EXPECT_TRUE(fails_saying("should end after", [&] { Reader::copying("m", bytes + '\0'); }));
}

TEST(LefFile, ModelsAndExtensionsAreToldApart) {
  const std::string extension = small_file({.family = Family::kExtension});
  EXPECT_TRUE(extension.starts_with("LEEX"));
  Reader::copying("m", extension, Family::kExtension)->verify();
  EXPECT_TRUE(fails_saying("it is an extension", [&] { Reader::copying("m", extension); }));
  EXPECT_TRUE(fails_saying("it is a model",
                           [&] { Reader::copying("m", small_file(), Family::kExtension); }));
}

TEST(LefFile, OnlyNewerMajorVersionsAndRequiredFlagsAreRefused) {
  EXPECT_TRUE(
      is_refused("version 2.0, which is newer", [](Header& h, Index&) { h.major_version = 2; }));
  EXPECT_TRUE(is_refused("flags 0x100", [](Header& h, Index&) { h.flags |= 0x100; }));
  Reader::copying("m", changed(small_file(),
                               [](Header& header, Index&) {
                                 header.minor_version = 9;
                                 header.flags |= 0x10000;
                               }))
      ->verify();
}

TEST(LefFile, AnIndexThatLiesIsRefused) {
  const auto ones = [](Index& index) -> Entry& { return index.entries[1]; };
  EXPECT_TRUE(is_refused("does not lie where", [&](Header&, Index& i) { ones(i).offset += 64; }));
  EXPECT_TRUE(
      is_refused("does not lie where", [&](Header&, Index& i) { ones(i).stored_size = ~0ULL; }));
  EXPECT_TRUE(is_refused("do not fill it", [](Header&, Index& i) { i.entries.pop_back(); }));
  EXPECT_TRUE(is_refused("expands past", [&](Header&, Index& i) { ones(i).size = 1ULL << 40; }));
  EXPECT_TRUE(is_refused("expands past", [&](Header&, Index& i) { ones(i).shape = {1 << 30}; }));
  EXPECT_TRUE(
      is_refused("not a zstd frame of 100", [&](Header&, Index& i) { ones(i).size = 100; }));
  EXPECT_TRUE(
      is_refused("'ones': it holds 200 bytes", [&](Header&, Index& i) { ones(i).shape = {101}; }));
  EXPECT_TRUE(is_refused("contradict", [&](Header&, Index& i) { ones(i).shuffle = 0; }));
  EXPECT_TRUE(is_refused("'weight' twice", [&](Header&, Index& i) { ones(i).name = "weight"; }));
  EXPECT_TRUE(is_refused("update Linnet", [&](Header&, Index& i) { ones(i).coding = {"f3"}; }));
  EXPECT_TRUE(is_refused("dictionary is missing", [&](Header&, Index& i) {
    ones(i).compression = Compression::kZstdWithDictionary;
  }));
  EXPECT_TRUE(is_refused("states the hash", [](Header& h, Index&) { h.hash.bytes[0] ^= 1; }));
}

TEST(LefFile, TheHashFollowsTheContentAlone) {
  const auto hash_of = [](const WriteOptions& options, const std::string& name, unsigned seed) {
    std::string bytes;
    Writer writer(&bytes, options);
    writer.metadata()["author"] = options.compress ? "one" : "another";
    writer.add_tensor(name, noise(5000, seed));
    return writer.commit().header.hash;
  };
  const Hash hash = hash_of({.timestamp = 1}, "w", 1);
  EXPECT_EQ(hash, hash_of({.compress = true, .timestamp = 2}, "w", 1));
  EXPECT_NE(hash, hash_of({}, "v", 1));
  EXPECT_NE(hash, hash_of({}, "w", 2));
}

TEST(LefFile, ShufflingAndTheDictionaryAreUsedOnlyWhereTheyPay) {
  const auto written = [](bool are_alike) {
    std::string bytes;
    Writer writer(&bytes, {.compress = true});
    writer.add_tensor("weight", noise(100003));
    for (unsigned i = 0; i < 100; ++i) {
      writer.add_file(std::to_string(i),
                      std::to_string(i) + bytes_of(noise(300, are_alike ? 0 : i)));
    }
    writer.commit();
    return Reader::copying("m", bytes);
  };
  const auto alike = written(true);
  EXPECT_EQ(alike->find(Kind::kFile, "42")->compression, Compression::kZstdWithDictionary);
  EXPECT_EQ(alike->file("42")->view, "42" + bytes_of(noise(300, 0)));
  EXPECT_EQ(alike->find(Kind::kTensor, "weight")->shuffle, 4);
  EXPECT_EQ(bytes_of(*alike->tensor("weight")), bytes_of(noise(100003)));
  EXPECT_EQ(written(false)->find(Kind::kDictionary, ""), nullptr);
}

TEST(LefFile, NothingAppearsBeforeTheCommit) {
  const ScratchFolder folder;
  folder.write("m.lef", "older");
  {
    Writer writer(folder / "m.lef");
    writer.add_tensor("w", noise(5000));
    EXPECT_TRUE(fails_saying("added twice", [&] { writer.add_tensor("w", noise(1)); }));
  }
  EXPECT_EQ(folder.read("m.lef"), "older");
  EXPECT_EQ(folder.entries(), 1);
}

// A stream of ten tensors, which notes who fetches each.
class LefStream : public ::testing::Test {
 protected:
  static constexpr size_t kTensorBytes = 16 << 10;

  void open(uint64_t prefetch_bytes) {
    Writer writer(&bytes_);
    for (int i = 0; i < 10; ++i) writer.add_tensor(std::to_string(i), noise(kTensorBytes / 4, i));
    writer.commit();
    Stream stream = stream_of(bytes_, prefetch_bytes);
    stream.read = [this, read = stream.read](uint64_t offset, std::span<std::byte> target) {
      read(offset, target);
      const std::lock_guard lock(mutex_);
      if (target.size() == kTensorBytes) fetched_.push_back(offset / kTensorBytes);
      changed_.notify_all();
    };
    file_ = Reader::streaming("m", std::move(stream));
  }

  std::vector<size_t> fetched(size_t at_least = 0) {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [&] { return fetched_.size() >= at_least; });
    return fetched_;
  }

  std::string bytes_;
  std::mutex mutex_;
  std::condition_variable changed_;
  std::vector<size_t> fetched_;
  std::shared_ptr<const Reader> file_;
};

TEST_F(LefStream, TensorsAreFetchedOnDemand) {
  open(0);
  const Constant held = *file_->tensor("4");
  EXPECT_THAT(fetched(), ::testing::IsEmpty());
  file_->check();
  held.load();
  EXPECT_THAT(fetched(), ::testing::ElementsAre(0, 1, 2, 3, 5, 6, 7, 8, 9, 4));
}

TEST_F(LefStream, ThoseThatAreHeldAreFetchedAheadWithinTheBudget) {
  open(2 * kTensorBytes);
  std::vector<Constant> held;
  for (const char* name : {"1", "2", "4", "5", "8"}) held.push_back(*file_->tensor(name));
  held[0].load();
  EXPECT_THAT(fetched(3), ::testing::ElementsAre(1, 2, 4));
  EXPECT_EQ(bytes_of(held[1]), bytes_of(noise(kTensorBytes / 4, 2)));
  EXPECT_THAT(fetched(4), ::testing::ElementsAre(1, 2, 4, 5));
  for (size_t i = 2; i < held.size(); ++i) held[i].load();
  EXPECT_THAT(fetched(), ::testing::ElementsAre(1, 2, 4, 5, 8));
}

}  // namespace
}  // namespace linnet::lef
