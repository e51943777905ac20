#pragma once

#include <optional>
#include <string>
#include <vector>

#include "options.h"
#include "tasks/packing/pack_extension.h"

namespace linnet::cli {

// The options of `pack` that are for a LEFX.
class PackExtensionFlags {
 public:
  void declare(Options& options);

  // Whether these, or the output's name, ask for one. Throws a UsageError if they disagree.
  bool are_used(const packing::PackOptions& pack) const;

  // Packs it, and prints the report.
  void run(const packing::PackOptions& pack, bool json) const;

 private:
  void declare_speech(Options& options);
  bool has_profile() const;
  bool has_content() const;
  packing::ExtensionRecipe recipe(const packing::PackOptions& pack) const;
  void add_profile(lefx::Manifest& manifest) const;

  std::optional<std::string> base_;
  std::optional<std::string> manifest_;
  std::optional<std::string> kind_;
  int rank_ = 0;
  std::string delta_;
  std::optional<double> blend_;
  std::vector<std::string> dependencies_;
  std::vector<std::string> languages_;
  std::vector<std::string> speakers_;

  std::optional<std::string> gender_;
  std::optional<std::string> age_range_;
  std::optional<std::string> tone_;
  std::optional<double> speed_;
  std::optional<std::string> pitch_range_;
  std::optional<double> formant_shift_;

  std::optional<std::string> lexicon_;
  std::optional<std::string> phonemizer_;
  std::vector<std::string> phonemes_;
  std::vector<std::string> effects_;
  std::vector<std::string> plugin_data_;
};

}  // namespace linnet::cli
