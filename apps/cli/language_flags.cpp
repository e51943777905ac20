#include "language_flags.h"

#include <array>

#include "base/error.h"
#include "base/log.h"
#include "base/unicode.h"
#include "command.h"
#include "print.h"
#include "text_input.h"

namespace linnet::cli {
namespace {

Json rate(size_t tokens, double seconds) {
  return tokens > 0 ? Json(static_cast<double>(tokens) / seconds) : Json(0);
}

Json report(const std::vector<int32_t>& prompt, const Generation& result) {
  constexpr std::array kEnds = {"end_token", "stop_string", "max_new", "context_full", "cancelled"};
  return Json::object({
      {"text", result.text},
      {"prompt_tokens", prompt},
      {"tokens", result.tokens},
      {"end", kEnds[static_cast<size_t>(result.end)]},
      {"reused_tokens", result.reused_tokens},
      {"prefill_tokens_per_s", rate(prompt.size() - result.reused_tokens, result.prefill_seconds)},
      {"decode_tokens_per_s",
       rate(std::max<size_t>(result.tokens.size(), 1) - 1, result.decode_seconds)},
  });
}

}  // namespace

void LanguageFlags::declare(Options& options) {
  options
      .add("MODEL", model,
           "A checkpoint's or a blueprint's folder, an ONNX or LEF file, or a name on the hub")
      .required();
  options.add("--weights", weights, "Quantise the weights as they load").choices({"int8", "int4"});
  extensions.declare(options);
  engine.declare(options);
}

std::shared_ptr<const LanguageModel> LanguageFlags::load(bool all_logits) const {
  LanguageOptions loading = options();
  loading.all_logits = all_logits;
  const std::optional<ModelPath> extended = extensions.extended(model);
  return extended ? LanguageModel::load(*extended, model, loading)
                  : LanguageModel::load(model, loading);
}

LanguageOptions LanguageFlags::options() const {
  EngineFlags arithmetic = engine;
  arithmetic.precision = "f32";
  // On the CPU, a precision is only that of the weights.
  const std::string device = arithmetic.model_options().device;
  if (device != "cpu" && device != "reference") arithmetic.precision = engine.precision;
  LanguageOptions result = {arithmetic.model_options(), weights.value_or(engine.precision)};
  if (engine.device == "reference" && !result.storage.empty() && result.storage != "f32") {
    warn("the reference device does not round the weights");
  }
  return result;
}

void GenerationFlags::declare(Options& options) {
  options.add("--max-new", max_new, fmt::format("The most tokens to write (default: {})", max_new))
      .range(0, 1 << 24);
  options.flag("--ignore-eos", ignore_eos, "Go on past the model's end tokens");
  options.add("--stop", stops, "End before this text; may be repeated").value_name("TEXT");
  options.add("--temperature", temperature, "Draw tokens at random; 0 takes the likeliest")
      .range(0, 100);
  options.add("--top-k", top_k, "Draw among this many likeliest tokens").range(0, 1 << 24);
  options.add("--top-p", top_p, "Draw among the likeliest tokens that add up to this share")
      .range(0, 1);
  options
      .add("--repetition-penalty", repetition_penalty,
           "Above 1, discourages tokens that have occurred")
      .range(0.01, 100);
  options.flag("--json", json, "Print the text, the tokens and the speeds as JSON");
}

Sampling GenerationFlags::sampling() const {
  return {repetition_penalty, temperature.value_or(top_k > 0 || top_p ? 1 : 0), top_k,
          top_p.value_or(1)};
}

GenerationOptions GenerationFlags::options() const {
  for (const std::string& stop : stops) {
    if (stop.empty() || !is_utf8(stop)) throw UsageError("--stop needs some text, in UTF-8");
  }
  return {max_new, ignore_eos, stops};
}

Generation GenerationFlags::generate_and_print(Context& context, const std::vector<int32_t>& prompt,
                                               Sampler& sampler,
                                               const GenerationOptions& options) const {
  Generation result = generate(context, prompt, sampler, options, [&](std::string_view piece) {
    if (!json) print(piece);
  });
  json ? print_json(report(prompt, result)) : print("\n");
  if (result.end == Generation::End::kContextFull) {
    warn(fmt::format("the text ends here, since the model's context holds {} tokens",
                     context.model().context));
  }
  return result;
}

std::string read_whole_text(const std::string& path) {
  InputFile file(path);
  std::string text;
  while (const std::optional<std::string> line = file.read_line()) {
    text += *line;
    if (text.size() > InputFile::kMaxLineBytes) {
      fail(ErrorCode::kInvalidArgument, "{} is over 16 MiB, the limit", file.name());
    }
  }
  if (!is_utf8(text))
    fail(ErrorCode::kInvalidArgument, "{} is not in UTF-8 or UTF-16", file.name());
  return text;
}

}  // namespace linnet::cli
