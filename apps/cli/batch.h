// Commands that take several files, and go on past one that cannot be read.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "base/json.h"
#include "tasks/vision/image_network.h"

namespace linnet::cli {

// "-" is standard input.
image::Picture open_picture(const std::string& path);

class Batch {
 public:
  Batch(std::vector<std::string> files, bool as_json)
      : files_(std::move(files)), as_json_(as_json) {}

  const std::vector<std::string>& files() const { return files_; }

  // One of these for each file, in order. Text is printed at once, under the file's name if there
  // are several.
  void add(const Json& json, const std::string& text);
  void add_failure(const Error& error);
  // Runs `work`, which ends in add(). If the model fails on this file, that is added instead.
  void attempt(const std::function<void()>& work);

  // Prints a JSON list, with null for each failure, and then throws if there was one.
  void finish() const;

  // Calls `use` for each picture that can be read. Several are decoded at once.
  using PictureUser = std::function<void(const image::Picture&, const vision::PreparedImage&)>;
  void for_each_picture(const vision::ImageNetwork& network, Runner& runner,
                        const PictureUser& use);

  size_t position() const { return results_.size(); }

 private:
  std::vector<std::string> files_;
  bool as_json_;
  std::vector<Json> results_;
  size_t failures_ = 0;
};

}  // namespace linnet::cli
