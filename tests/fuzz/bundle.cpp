#include "fuzz/bundle.h"

#include <map>
#include <memory>
#include <vector>

namespace linnet::fuzz {
namespace {

class Bundle final : public Archive {
 public:
  explicit Bundle(std::string_view bytes) {
    constexpr std::string_view kMark = "\n==> ";
    size_t mark = bytes.find(kMark);
    while (mark != std::string_view::npos) {
      bytes.remove_prefix(mark + kMark.size());
      const size_t name_end = bytes.find('\n');
      if (name_end == std::string_view::npos) break;
      const std::string name(bytes.substr(0, name_end));
      bytes.remove_prefix(name_end + 1);
      mark = bytes.find(kMark);
      const std::string_view content = bytes.substr(0, mark);
      files_[name] = std::make_shared<const std::vector<char>>(content.begin(), content.end());
    }
    for (const auto& file : files_) names_.push_back(file.first);
  }

  const std::vector<std::string>& names() const override { return names_; }

  FileContent read(const std::string& name) const override {
    const auto& content = files_.at(name);
    return {std::string_view(content->data(), content->size()), content};
  }

 private:
  std::map<std::string, std::shared_ptr<const std::vector<char>>> files_;
  std::vector<std::string> names_;
};

}  // namespace

ModelPath unbundle(std::string_view bytes) {
  return {"input", std::make_shared<const Bundle>("\n" + std::string(bytes))};
}

std::string text_of(const ModelPath& file) {
  return file.exists() ? std::string(file.read().text()) : "";
}

}  // namespace linnet::fuzz
