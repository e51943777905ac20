// zstd for one entry, with its bytes shuffled or a dictionary. Errors name nothing.
#pragma once

#include <span>
#include <string>
#include <string_view>

#include "formats/lef/index.h"

namespace linnet::lef {

struct Compressed {
  std::string frame;
  uint8_t shuffle = 1;
};

// For content that is numbers of `word_size` bytes, which it shuffles if a sample gains by that.
Compressed compress_numbers(std::string_view content, size_t word_size,
                            std::string_view dictionary = {});
Compressed compress_text(std::string_view content, std::string_view dictionary = {});

// Empty if the samples are too few, or have nothing in common.
std::string train_dictionary(std::span<const std::string_view> samples);

// Never makes more than `entry.size` bytes, and throws if the frame holds another number.
Buffer decompress(const Entry& entry, std::string_view frame, std::string_view dictionary);

}  // namespace linnet::lef
