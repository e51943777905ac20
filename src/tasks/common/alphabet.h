// What the classes of a CTC model stand for.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "tasks/common/model_bundle.h"

namespace linnet {

// As ppocr_keys_v1.txt and en_dict.txt are.
bool is_named_as_dictionary(std::string_view file_name);

class Alphabet {
 public:
  // From `file` if that is given, and else from what the model brings: docs/ctc.md lists the
  // places. With none, each class is written as its number.
  static Alphabet of(const ModelBundle& model, const std::optional<std::string>& file = {});

  bool is_empty() const { return symbols_.empty(); }
  int32_t blank() const { return blank_; }

  // Throws unless it suits a model with so many classes.
  void check(int64_t classes) const;

  // These two take a number of classes that check() accepts.
  std::string symbol(int32_t id, int64_t classes) const;
  std::optional<int32_t> id_of(std::string_view symbol, int64_t classes) const;

 private:
  static Alphabet of_vocabulary(const ModelPath& file, const ModelBundle& model);

  std::string origin_;  // for messages
  std::vector<std::string> symbols_;
  int32_t blank_ = 0;
  bool is_complete_ = false;  // or it may leave out the blank before it, and a space after it
};

}  // namespace linnet
