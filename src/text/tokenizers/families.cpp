#include "text/tokenizers/families.h"

#include <charconv>
#include <map>

#include "base/json.h"
#include "text/tokenizers/components.h"

namespace linnet::tokenizers {
namespace {

enum class Family : uint8_t { kBert, kGpt2, kQwen, kRoberta, kWhisper };

constexpr const char* kEndOfText = "<|endoftext|>";
constexpr const char* kQwenWords = R"((?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N})"
                                   R"(| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+)";

// An absent file counts as an empty object. Messages about its fields name it.
JsonField read_config(const ModelPath& folder, const std::string& name) {
  if (!(folder / name).exists()) return JsonField::parse("{}");
  return read_json_file(folder / name, [&](const JsonField& root) { return root.called(name); });
}

// By the class of the tokenizer, or else by the type of the model.
Family family_of(const Description& description, const JsonField& config) {
  using enum Family;
  static const std::map<std::string_view, Family> kFamilies = {{"BertTokenizer", kBert},
                                                               {"bert", kBert},
                                                               {"DistilBertTokenizer", kBert},
                                                               {"distilbert", kBert},
                                                               {"ElectraTokenizer", kBert},
                                                               {"electra", kBert},
                                                               {"GPT2Tokenizer", kGpt2},
                                                               {"gpt2", kGpt2},
                                                               {"gpt_neo", kGpt2},
                                                               {"gptj", kGpt2},
                                                               {"Qwen2Tokenizer", kQwen},
                                                               {"qwen2", kQwen},
                                                               {"qwen3", kQwen},
                                                               {"RobertaTokenizer", kRoberta},
                                                               {"roberta", kRoberta},
                                                               {"BartTokenizer", kRoberta},
                                                               {"bart", kRoberta},
                                                               {"WhisperTokenizer", kWhisper},
                                                               {"whisper", kWhisper}};
  const bool is_word_piece = description.kind == ModelKind::kWordPiece;
  std::string name = text_or(config["tokenizer_class"], "");
  if (name.empty()) {
    name = text_or(read_config(description.file.parent(), "config.json")["model_type"], "");
  }
  if (name.empty()) return is_word_piece ? kBert : kGpt2;
  if (name.ends_with("Fast")) name.resize(name.size() - 4);
  const auto found = kFamilies.find(name);
  if (found == kFamilies.end() || (found->second == kBert) != is_word_piece) {
    fail(ErrorCode::kNotImplemented,
         "this file alone is not supported for '{}'; add the model's tokenizer.json", name);
  }
  return found->second;
}

using Roles = std::map<std::string, std::string>;  // such as "bos_token", and its token

Roles usual_roles(Family family) {
  if (family == Family::kBert) {
    return {{"unk_token", "[UNK]"},
            {"sep_token", "[SEP]"},
            {"pad_token", "[PAD]"},
            {"cls_token", "[CLS]"},
            {"mask_token", "[MASK]"}};
  }
  if (family == Family::kRoberta) {
    return {{"bos_token", "<s>"},    {"eos_token", "</s>"},  {"unk_token", "<unk>"},
            {"sep_token", "</s>"},   {"pad_token", "<pad>"}, {"cls_token", "<s>"},
            {"mask_token", "<mask>"}};
  }
  return {{"bos_token", kEndOfText}, {"eos_token", kEndOfText}, {"unk_token", kEndOfText}};
}

// The tokens with ids of their own, in the order of those.
std::vector<AddedToken> numbered_tokens(const JsonField& listed, const ModelPath& folder) {
  std::map<int64_t, AddedToken> by_id;
  for (const std::string& key : listed.keys()) {
    int64_t id = 0;
    if (std::from_chars(key.data(), key.data() + key.size(), id).ec != std::errc()) {
      listed.reject("an object whose keys are ids");
    }
    by_id[id] = AddedToken::read(listed[key]);
  }
  if (!listed.present()) {
    const JsonField ids = read_config(folder, "added_tokens.json");
    for (const std::string& token : ids.keys()) {
      by_id[ids[token].integer(0, kMaxTokenId)] = {.content = token, .is_normalized = true};
    }
  }
  std::vector<AddedToken> tokens;
  for (const auto& [id, token] : by_id) tokens.push_back(token);
  return tokens;
}

// Fills in the added tokens, and returns those that have a role.
Roles add_tokens(Description& description, Family family, const JsonField& config) {
  const ModelPath folder = description.file.parent();
  const JsonField listed = config["added_tokens_decoder"];
  std::vector<AddedToken>& tokens = description.added_tokens;
  tokens = numbered_tokens(listed, folder);
  std::map<std::string, size_t> positions;
  for (size_t i = 0; i < tokens.size(); ++i) positions[tokens[i].content] = i;
  const auto add_special = [&](const AddedToken& token) {
    const auto [entry, is_new] = positions.emplace(token.content, tokens.size());
    if (is_new) tokens.push_back(token);
    if (!listed.present()) tokens[entry->second] = token;
    tokens[entry->second].is_special = true;
    return token.content;
  };

  const JsonField older = read_config(folder, "special_tokens_map.json");
  const auto setting = [&](const std::string& key) {
    return config[key].present() ? config[key] : older[key];
  };
  const auto read = [](const JsonField& field) {
    return field.is_text() ? AddedToken{.content = field.text()} : AddedToken::read(field);
  };
  Roles roles = usual_roles(family);
  for (const std::string role : {"bos_token", "eos_token", "unk_token", "sep_token", "pad_token",
                                 "cls_token", "mask_token"}) {
    const JsonField field = setting(role);
    if (!field.present() && description.vocabulary.find(roles[role]) == kNoToken) continue;
    AddedToken token = field.present() ? read(field) : AddedToken{.content = roles[role]};
    if (family == Family::kRoberta && role == "mask_token" && !field.is_object()) {
      token.strips_left = true;
    }
    roles[role] = add_special(token);
  }
  for (const char* key : {"additional_special_tokens", "extra_special_tokens"}) {
    if (!setting(key).is_list()) continue;
    for (const JsonField& field : setting(key).elements()) add_special(read(field));
  }
  return roles;
}

// Puts these tokens before and after the text.
Json post_processor(const std::vector<std::string>& before, const std::vector<std::string>& after) {
  std::vector<Json> items;
  const auto add = [&](const char* kind, const std::string& id) {
    items.push_back(Json::object({{kind, Json::object({{"id", id}})}}));
  };
  for (const std::string& token : before) add("SpecialToken", token);
  add("Sequence", "A");
  for (const std::string& token : after) add("SpecialToken", token);
  return Json::object({{"type", "TemplateProcessing"}, {"single", items}});
}

Json part(const char* type, Json::Members members = {}) {
  members.emplace_back("type", type);
  return Json::object(members);
}

Json byte_level(bool adds_space, bool splits) {
  return part("ByteLevel", {{"add_prefix_space", adds_space}, {"use_regex", splits}});
}

Json::Members bert_settings(const JsonField& config, Roles& roles) {
  const bool lowers = flag(config["do_lower_case"], true);
  const Json normalizer = part(
      "BertNormalizer", {{"lowercase", lowers},
                         {"strip_accents", flag(config["strip_accents"], lowers)},
                         {"handle_chinese_chars", flag(config["tokenize_chinese_chars"], true)}});
  return {{"normalizer", normalizer},
          {"pre_tokenizer", part("BertPreTokenizer")},
          {"model", part("WordPiece", {{"unk_token", roles["unk_token"]}})},
          {"post_processor", post_processor({roles["cls_token"]}, {roles["sep_token"]})},
          {"decoder", part("WordPiece")}};
}

Json::Members byte_level_settings(Family family, const JsonField& config, Roles& roles) {
  Json::Members settings = {{"decoder", part("ByteLevel")}};
  const Json bytes = byte_level(flag(config["add_prefix_space"], false), family != Family::kQwen);
  if (family == Family::kQwen) {
    const Json words = part("Split", {{"pattern", Json::object({{"Regex", kQwenWords}})}});
    settings.emplace_back("normalizer", part("NFC"));
    settings.emplace_back("pre_tokenizer",
                          part("Sequence", {{"pretokenizers", std::vector<Json>{words, bytes}}}));
  } else {
    settings.emplace_back("pre_tokenizer", bytes);
  }

  std::vector<std::string> before;
  std::vector<std::string> after;
  if (family == Family::kRoberta) {
    before = {roles["cls_token"]};
    after = {roles["sep_token"]};
  } else if (family == Family::kWhisper) {
    before = {"<|startoftranscript|>", "<|notimestamps|>"};
    after = {roles["eos_token"]};
  } else {
    if (flag(config["add_bos_token"], false)) before = {roles["bos_token"]};
    if (flag(config["add_eos_token"], false)) after = {roles["eos_token"]};
  }
  settings.emplace_back("post_processor", post_processor(before, after));
  return settings;
}

JsonField as_field(const Json::Members& settings) {
  return JsonField::parse(Json::object(settings).text());
}

}  // namespace

void describe_family(Description& description) {
  const JsonField config = read_config(description.file.parent(), "tokenizer_config.json");
  try {
    const Family family = family_of(description, config);
    Roles roles = add_tokens(description, family, config);
    description.settings =
        as_field(family == Family::kBert ? bert_settings(config, roles)
                                         : byte_level_settings(family, config, roles));
  } catch (const Error& error) {
    throw error.within(description.file.string());
  }
}

void describe_blueprint(Description& description) {
  const bool splits = description.kind == ModelKind::kBpe;
  description.settings =
      as_field({{"pre_tokenizer", byte_level(false, splits)}, {"decoder", part("ByteLevel")}});
}

}  // namespace linnet::tokenizers
