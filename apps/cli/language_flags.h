#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/json.h"
#include "engine_flags.h"
#include "extension_flags.h"
#include "tasks/language/generation.h"

namespace linnet::cli {

// The options of every command that runs a language model.
struct LanguageFlags {
  std::string model;
  std::optional<std::string> weights;
  EngineFlags engine = {.precision = ""};  // the file's own
  ExtensionFlags extensions;

  void declare(Options& options);

  LanguageOptions options() const;
  std::shared_ptr<const LanguageModel> load(
      bool all_logits = false) const;  // downloaded if need be
};

// And of those that write text with one.
struct GenerationFlags {
  int max_new = 0;
  bool ignore_eos = false;
  std::optional<double> temperature;
  int top_k = 0;
  std::optional<double> top_p;
  double repetition_penalty = 1;
  std::vector<std::string> stops;
  bool json = false;

  void declare(Options& options);

  Sampling sampling() const;
  GenerationOptions options() const;  // throws a UsageError

  // Prints the text as it comes, or with --json one line at the end.
  Generation generate_and_print(Context& context, const std::vector<int32_t>& prompt,
                                Sampler& sampler, const GenerationOptions& options) const;
};

// A file, or standard input for "-", in UTF-8 and without a byte order mark.
std::string read_whole_text(const std::string& path);

}  // namespace linnet::cli
