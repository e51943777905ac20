#include "formats/lef/compression.h"

#include <zdict.h>
#include <zstd.h>

#include <algorithm>
#include <memory>
#include <vector>

#include "base/error.h"

namespace linnet::lef {
namespace {

// Weights seldom repeat, so all their gain comes from the entropy coder, and a short match costs
// more than the bytes that it replaces.
constexpr int kLevelForNumbers = 1;
constexpr int kShortestMatchForNumbers = 7;
constexpr int kLevelForText = 12;

constexpr size_t kSampleBytes = size_t{256} << 10;
constexpr size_t kDictionaryBytes = size_t{16} << 10;
// Below this, a table of codes for each plane costs more than it saves.
constexpr size_t kSmallestPlane = 256;

size_t checked(size_t result) {
  if (ZSTD_isError(result) != 0) {
    fail(ErrorCode::kRuntime, "zstd failed: {}", ZSTD_getErrorName(result));
  }
  return result;
}

// The first byte of every word, then the second, and so on. A part of a word stays at the end.
std::string shuffled(std::string_view content, size_t word_size) {
  std::string planes(content);
  const size_t count = content.size() / word_size;
  for (size_t plane = 0; plane < word_size; ++plane) {
    char* target = planes.data() + plane * count;
    for (size_t i = 0; i < count; ++i) target[i] = content[i * word_size + plane];
  }
  return planes;
}

// With the size known, the compiler interleaves whole vectors.
template <size_t kWordSize>
void interleave(const std::byte* __restrict planes, size_t count, std::byte* __restrict words) {
  constexpr size_t kRun = 16;
  size_t first = 0;
  for (; first + kRun <= count; first += kRun) {
    for (size_t i = 0; i < kRun; ++i) {
#pragma GCC unroll 8
      for (size_t plane = 0; plane < kWordSize; ++plane) {
        words[(first + i) * kWordSize + plane] = planes[plane * count + first + i];
      }
    }
  }
  for (size_t byte = first * kWordSize; byte < count * kWordSize; ++byte) {
    words[byte] = planes[byte % kWordSize * count + byte / kWordSize];
  }
}

Buffer unshuffled(const Buffer& planes, size_t word_size) {
  Buffer content(planes.size());
  const size_t count = planes.size() / word_size;
  const size_t whole = count * word_size;
  if (word_size == 2) {
    interleave<2>(planes.data(), count, content.data());
  } else if (word_size == 4) {
    interleave<4>(planes.data(), count, content.data());
  } else {
    for (size_t byte = 0; byte < whole; ++byte) {
      content.data()[byte] = planes.data()[byte % word_size * count + byte / word_size];
    }
  }
  std::copy(planes.data() + whole, planes.data() + planes.size(), content.data() + whole);
  return content;
}

class Compressor {
 public:
  Compressor(int level, std::string_view dictionary) {
    if (context_ == nullptr) fail(ErrorCode::kOutOfMemory, "there is not enough memory for zstd");
    set(ZSTD_c_compressionLevel, level);
    checked(ZSTD_CCtx_loadDictionary(context_.get(), dictionary.data(), dictionary.size()));
  }

  void set(ZSTD_cParameter parameter, int value) {
    checked(ZSTD_CCtx_setParameter(context_.get(), parameter, value));
  }

  // Each of the equal parts starts a block, and so gets a table of codes of its own.
  std::string frame(std::string_view content, size_t parts = 1) {
    constexpr size_t kBlockOverhead = 32;
    std::string bytes(ZSTD_compressBound(content.size()) + parts * kBlockOverhead, '\0');
    ZSTD_outBuffer output = {bytes.data(), bytes.size(), 0};
    checked(ZSTD_CCtx_setPledgedSrcSize(context_.get(), content.size()));
    ZSTD_inBuffer input = {content.data(), content.size(), 0};
    for (size_t part = 1; part <= parts; ++part) {
      const bool is_last = part == parts;
      input.size = is_last ? content.size() : content.size() / parts * part;
      const ZSTD_EndDirective end = is_last ? ZSTD_e_end : ZSTD_e_flush;
      if (checked(ZSTD_compressStream2(context_.get(), &output, &input, end)) != 0) {
        fail(ErrorCode::kRuntime, "zstd needs more room than it asked for");
      }
    }
    bytes.resize(output.pos);
    return bytes;
  }

 private:
  std::unique_ptr<ZSTD_CCtx, decltype(&ZSTD_freeCCtx)> context_{ZSTD_createCCtx(), ZSTD_freeCCtx};
};

Compressed compress_words(Compressor& compressor, std::string_view content, size_t word_size) {
  if (word_size == 1) return {compressor.frame(content)};
  const size_t planes = content.size() / word_size >= kSmallestPlane ? word_size : 1;
  return {compressor.frame(shuffled(content, word_size), planes), static_cast<uint8_t>(word_size)};
}

}  // namespace

Compressed compress_numbers(std::string_view content, size_t word_size,
                            std::string_view dictionary) {
  Compressor compressor(kLevelForNumbers, dictionary);
  compressor.set(ZSTD_c_minMatch, kShortestMatchForNumbers);
  if (word_size == 1) return compress_words(compressor, content, 1);
  const std::string_view sample = content.substr(0, kSampleBytes);
  Compressed best = compress_words(compressor, sample, 1);
  Compressed in_planes = compress_words(compressor, sample, word_size);
  if (in_planes.frame.size() < best.frame.size()) best = std::move(in_planes);
  return sample.size() == content.size() ? best : compress_words(compressor, content, best.shuffle);
}

Compressed compress_text(std::string_view content, std::string_view dictionary) {
  return {Compressor(kLevelForText, dictionary).frame(content)};
}

std::string train_dictionary(std::span<const std::string_view> samples) {
  std::string joined;
  std::vector<size_t> sizes;
  for (const std::string_view sample : samples) {
    joined += sample;
    sizes.push_back(sample.size());
  }
  std::string dictionary(kDictionaryBytes, '\0');
  const size_t size = ZDICT_trainFromBuffer(dictionary.data(), dictionary.size(), joined.data(),
                                            sizes.data(), static_cast<unsigned>(sizes.size()));
  dictionary.resize(ZDICT_isError(size) != 0 ? 0 : size);
  return dictionary;
}

Buffer decompress(const Entry& entry, std::string_view frame, std::string_view dictionary) {
  if (ZSTD_getFrameContentSize(frame.data(), frame.size()) != entry.size) {
    fail(ErrorCode::kModel, "it is not a zstd frame of {} bytes", entry.size);
  }
  const std::unique_ptr<ZSTD_DCtx, decltype(&ZSTD_freeDCtx)> context(ZSTD_createDCtx(),
                                                                     ZSTD_freeDCtx);
  if (context == nullptr) fail(ErrorCode::kOutOfMemory, "there is not enough memory for zstd");
  Buffer content(entry.size);
  const size_t size =
      ZSTD_decompress_usingDict(context.get(), content.data(), content.size(), frame.data(),
                                frame.size(), dictionary.data(), dictionary.size());
  if (size != entry.size) {
    fail(ErrorCode::kModel, "it does not decompress: {}",
         ZSTD_isError(size) != 0 ? ZSTD_getErrorName(size) : "its size is wrong");
  }
  return entry.shuffle == 1 ? std::move(content) : unshuffled(content, entry.shuffle);
}

}  // namespace linnet::lef
