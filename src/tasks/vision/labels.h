#pragma once

#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "tasks/common/model_bundle.h"

namespace linnet::vision {

// The names of a model's classes.
class Labels {
 public:
  // `given` is a file, "imagenet" or "coco". docs/vision.md lists the other places.
  static Labels of(const ModelBundle& model, const std::optional<std::string>& given);

  // How many classes the model must have, if that follows.
  std::optional<int64_t> count() const;

  // Throws unless those that were given suit a model with so many classes. Those that it brought
  // get one warning.
  void check(int64_t classes) const;

  // Its number, if it has no name. `classes` is 0 where an output does not show it.
  std::string name(int64_t id, int64_t classes) const;

  // The classes of COCO, where the background is 0 and ten numbers are unused.
  static constexpr int64_t kCocoFromOne = 91;

 private:
  enum class Kind : uint8_t { kOwn, kGiven, kImageNet, kCoco };

  Kind kind_ = Kind::kOwn;
  std::string origin_;  // for messages
  std::vector<std::string> names_;
  std::unique_ptr<std::once_flag> warning_ = std::make_unique<std::once_flag>();
};

}  // namespace linnet::vision
