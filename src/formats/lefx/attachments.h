#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "formats/lefx/extension.h"

namespace linnet::lefx {

struct Request {
  std::shared_ptr<const Extension> extension;
  std::optional<double> blend;  // in place of its own
};

struct Attached {
  std::shared_ptr<const Extension> extension;
  double blend = 1;
  bool is_given = true;  // false if it is here only because another needs it

  bool operator==(const Attached&) const = default;
};

// The extensions on one model, each after those that it depends on. Changes give a new list.
class Attachments {
 public:
  static constexpr size_t kMaxExtensions = 256;

  // `packed` is null unless the model, which errors call `model`, is a LEF.
  Attachments(std::string model, const std::shared_ptr<const lef::Provider>& packed);

  const std::vector<Attached>& all() const { return all_; }
  const std::shared_ptr<const lef::Reader>& base() const { return base_; }

  bool suits(const Extension& extension) const;  // whether it was made for this model, or for any

  // Each dependency is one that is attached, or among `requests`, or else the newest that will do
  // in its dependent's folder.
  Attachments with(std::span<const Request> requests) const;
  // Those that only it needed go with it. Throws if another needs it.
  Attachments without(const std::string& name) const;
  Attachments with_blend(const std::string& name, double blend) const;

  // Those given that `applies` chooses, with all that they need, but none whose blend is 0.
  std::vector<Attached> active(const std::function<bool(const Extension&)>& applies) const;

 private:
  void add(const Attached& attached, std::span<const Request> requests,
           std::vector<std::string>& path);
  void add_dependency(const Extension& dependent, const Dependency& needed,
                      std::span<const Request> requests, std::vector<std::string>& path);
  void check_suits(const Extension& extension) const;
  std::shared_ptr<const Extension> find_beside(const Extension& dependent,
                                               const Dependency& needed) const;
  std::optional<size_t> find(const std::string& name) const;
  size_t index_of(const std::string& name) const;

  std::string model_;
  std::shared_ptr<const lef::Reader> base_;
  std::vector<Attached> all_;
};

}  // namespace linnet::lefx
