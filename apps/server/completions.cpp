// OpenAI's completions and chat completions.
#include <fmt/format.h>

#include <array>
#include <charconv>
#include <ctime>
#include <random>

#include "base/json.h"
#include "server/http.h"
#include "server/model_job.h"
#include "server/other_fields.h"
#include "server/protocols.h"
#include "server/replies.h"
#include "server/request_fields.h"
#include "tasks/language/generation.h"

namespace linnet::server {
namespace {

using Tokens = std::vector<int32_t>;

constexpr size_t kMaxChoices = 64;
constexpr size_t kMaxStops = 16;
constexpr size_t kMaxStopBytes = 1024;
constexpr int64_t kUsualCompletionTokens = 16;  // as OpenAI has it

constexpr auto kCommonFields = std::to_array<std::string_view>(
    {"model", "max_tokens", "max_completion_tokens", "temperature", "top_p", "top_k",
     "repetition_penalty", "repeat_penalty", "frequency_penalty", "presence_penalty", "logit_bias",
     "seed", "n", "stop", "ignore_eos", "stream", "stream_options"});
constexpr auto kChatFields = std::to_array<std::string_view>({"messages"});
constexpr auto kMessageFields = std::to_array<std::string_view>({"role", "content"});
constexpr auto kCompletionFields = std::to_array<std::string_view>({"prompt", "echo"});

struct Prompt {
  Tokens tokens;
  std::string echo;  // goes before the text
};

struct Request {
  const OfferedModel& model;
  bool is_chat = false;
  Sampling sampling;
  uint64_t seed = 0;
  size_t draws = 1;  // choices for each prompt
  GenerationOptions options;
  bool is_streamed = false;
  bool streams_usage = false;
  std::vector<Prompt> prompts;
};

uint64_t random_number() {
  std::random_device device;
  return uint64_t{device()} << 32 | device();
}

std::vector<std::string> read_stops(const JsonField& field) {
  std::vector<std::string> stops;
  for (const JsonField& stop : field.is_text() ? std::vector{field} : field.elements()) {
    if (!stop.text().empty()) stops.push_back(stop.text());
    if (stops.size() > kMaxStops || stop.text().size() > kMaxStopBytes) {
      field.reject(fmt::format("at most {} strings of up to {} bytes", kMaxStops, kMaxStopBytes));
    }
  }
  return stops;
}

std::vector<Sampling::Bias> read_biases(const JsonField& field, int64_t vocabulary) {
  std::vector<Sampling::Bias> biases;
  for (const std::string& key : field.keys()) {
    int32_t token = -1;
    const char* end = key.data() + key.size();
    if (std::from_chars(key.data(), end, token).ptr != end || token < 0 || token >= vocabulary) {
      field.reject(fmt::format("keyed by token ids from 0 to {}", vocabulary - 1));
    }
    biases.push_back({token, static_cast<float>(field[key].number(-100, 100))});
  }
  return biases;
}

Sampling read_sampling(const JsonField& body, int64_t vocabulary) {
  const double as_llama_cpp = number_field(body, "repeat_penalty", 0.01, 100).value_or(1);
  return {.repetition_penalty =
              number_field(body, "repetition_penalty", 0.01, 100).value_or(as_llama_cpp),
          .temperature = number_field(body, "temperature", 0, 2).value_or(1),
          .top_k = std::max<int64_t>(integer_field(body, "top_k", -1, INT32_MAX).value_or(0), 0),
          .top_p = number_field(body, "top_p", 0, 1).value_or(1),
          .frequency_penalty = number_field(body, "frequency_penalty", -2, 2).value_or(0),
          .presence_penalty = number_field(body, "presence_penalty", -2, 2).value_or(0),
          .biases = from_client("logit_bias",
                                [&] { return read_biases(body["logit_bias"], vocabulary); })};
}

// -1 is how llama.cpp's and LM Studio's clients ask for no limit.
int64_t read_max_tokens(const JsonField& body, bool is_chat) {
  for (const char* name : {"max_completion_tokens", "max_tokens"}) {
    const std::optional<int64_t> count = integer_field(body, name, -1, INT64_MAX);
    if (count == 0 && is_chat) {
      throw Refusal(400, "invalid_value", fmt::format("{} must be at least 1", name), name);
    }
    if (count) return *count < 0 ? INT64_MAX : *count;
  }
  return is_chat ? INT64_MAX : kUsualCompletionTokens;
}

// All but the prompts.
Request read_request(const JsonField& body, const Service& service, bool is_chat) {
  Request request = {
      service.models.find(text_field(body, "model").value_or(""), ModelKind::kLanguage), is_chat};
  request.sampling = read_sampling(body, request.model.language->model->vocabulary);
  const std::optional<int64_t> seed = integer_field(body, "seed", INT64_MIN, INT64_MAX);
  request.seed = seed ? static_cast<uint64_t>(*seed) : random_number();
  request.draws = integer_field(body, "n", 1, kMaxChoices).value_or(1);
  request.options = {.max_new = read_max_tokens(body, is_chat),
                     .ignores_end = flag_field(body, "ignore_eos"),
                     .stops = from_client("stop", [&] { return read_stops(body["stop"]); }),
                     .continues_prompt = !is_chat};
  request.is_streamed = flag_field(body, "stream");
  request.streams_usage = flag_field(body["stream_options"], "include_usage");
  return request;
}

std::string read_content(const JsonField& content) {
  if (content.is_text()) return content.text();
  if (!content.is_list()) content.reject("a string or a list of text parts");
  std::vector<std::string> texts;
  for (const JsonField& part : content.elements()) {
    const std::string type = part["type"].text();
    if (type != "text") {
      throw Refusal(400, "unsupported_value",
                    fmt::format("this server takes only text, and not '{}'", excerpt(type)),
                    "messages");
    }
    texts.push_back(part["text"].text());
  }
  return fmt::format("{}", fmt::join(texts, "\n"));
}

std::vector<ChatMessage> read_messages(const JsonField& list) {
  std::vector<ChatMessage> messages;
  for (const JsonField& element : list.elements()) {
    const JsonField message = element.called(fmt::format("messages[{}]", messages.size()));
    std::string role = message["role"].text();
    if (role == "developer") role = "system";
    if (role != "system" && role != "user" && role != "assistant") {
      throw Refusal(400, "unsupported_value",
                    fmt::format("the role '{}' is not supported; use system, developer, user or "
                                "assistant",
                                excerpt(role)),
                    "messages");
    }
    check_other_fields(message, {kMessageFields});
    const bool is_silent = role == "assistant" && !message["content"].present();
    messages.push_back({role, is_silent ? "" : read_content(message["content"])});
  }
  if (messages.empty()) list.reject("a list of at least one message");
  return messages;
}

Tokens chat_prompt(const ChatFormat& format, std::span<const ChatMessage> messages) {
  try {
    return format.prompt(messages);
  } catch (const Error& error) {
    if (error.code() != ErrorCode::kInvalidArgument) throw;
    // The template has refused them. Its folder is no business of the client's.
    std::string_view message = error.what();
    const std::string folder = (format.model().folder / "").string();
    if (message.starts_with(folder)) message.remove_prefix(folder.size());
    throw Refusal(400, "invalid_value", std::string(message), "messages");
  }
}

// The choices, whole or as server-sent events.
class Reply {
 public:
  Reply(Exchange& exchange, const Request& request) : exchange_(exchange), request_(request) {}

  // To the current choice.
  void add(std::string_view text) {
    if (!request_.is_streamed) {
      text_ += text;
    } else if (!text.empty()) {
      send_choice(Json::object({{"content", text}}), text, Json());
    }
  }

  void end_choice(const Generation& result) {
    using End = Generation::End;
    const bool has_stopped = result.end == End::kEndToken || result.end == End::kStopString;
    const Json reason = has_stopped ? "stop" : "length";
    if (request_.is_streamed) {
      send_choice(Json::object({}), "", reason);
    } else {
      const Json message =
          Json::object({{"role", "assistant"}, {"content", text_}, {"refusal", Json()}});
      choices_.push_back(choice(message, std::exchange(text_, {}), reason));
    }
    ++index_;
    written_tokens_ += result.tokens.size();
  }

  void count_prompt(size_t tokens, size_t reused) {
    prompt_tokens_ += tokens;
    reused_tokens_ += reused;
  }

  void finish() {
    const Json usage = Json::object(
        {{"prompt_tokens", prompt_tokens_},
         {"completion_tokens", written_tokens_},
         {"total_tokens", prompt_tokens_ + written_tokens_},
         {"prompt_tokens_details", Json::object({{"cached_tokens", reused_tokens_}})}});
    if (!request_.is_streamed)
      return exchange_.reply(200, kJsonType, whole(choices_, usage).text());
    if (request_.streams_usage) send_event(exchange_, whole({}, usage).text());
    send_event(exchange_, "[DONE]");
    exchange_.end_stream();
  }

 private:
  // A chat's has the `message`, and a completion's the `text`.
  Json choice(const Json& message, std::string_view text, const Json& reason) const {
    const char* key = !request_.is_chat ? "text" : request_.is_streamed ? "delta" : "message";
    return Json::object({{"index", index_},
                         {key, request_.is_chat ? message : Json(text)},
                         {"logprobs", Json()},
                         {"finish_reason", reason}});
  }

  Json whole(const std::vector<Json>& choices, const Json& usage) const {
    const char* object = !request_.is_chat      ? "text_completion"
                         : request_.is_streamed ? "chat.completion.chunk"
                                                : "chat.completion";
    Json::Members members = {{"id", id_},
                             {"object", object},
                             {"created", created_},
                             {"model", request_.model.name},
                             {"choices", choices}};
    if (!request_.is_streamed || request_.streams_usage) members.emplace_back("usage", usage);
    return Json::object(members);
  }

  void send_choice(const Json& delta, std::string_view text, const Json& reason) {
    if (request_.is_chat && std::exchange(opened_index_, index_) != index_) {
      const Json opening = Json::object({{"role", "assistant"}, {"content", ""}});
      send_event(exchange_, whole({choice(opening, "", Json())}, Json()).text());
    }
    send_event(exchange_, whole({choice(delta, text, reason)}, Json()).text());
  }

  Exchange& exchange_;
  const Request& request_;
  const std::string id_ =
      fmt::format("{}-{:016x}", request_.is_chat ? "chatcmpl" : "cmpl", random_number());
  const int64_t created_ = std::time(nullptr);
  int index_ = 0;
  int opened_index_ = -1;  // of the last choice whose role has been sent
  std::string text_;
  std::vector<Json> choices_;
  size_t prompt_tokens_ = 0;
  size_t reused_tokens_ = 0;
  size_t written_tokens_ = 0;
};

void write_choices(const Request& request, Service& service, Connection& connection, Reply& reply) {
  const Clock::time_point arrival = Clock::now();
  const ModelJob job(service, connection);
  Metrics& metrics = service.metrics;
  for (const Prompt& prompt : request.prompts) {
    const auto context = request.model.language->context_for(prompt.tokens);
    for (size_t draw = 0; draw < request.draws; ++draw) {
      Sampler sampler(request.sampling, request.seed + draw);
      reply.add(prompt.echo);
      const double waited = seconds_since(arrival);
      const Generation result = job.run(context->runner().job(), [&] {
        return generate(*context, prompt.tokens, sampler, request.options,
                        [&](std::string_view text) { reply.add(text); });
      });
      metrics.written_tokens += std::ssize(result.tokens);
      if (result.end == Generation::End::kCancelled) throw ClientGone();
      reply.end_choice(result);
      if (draw > 0) continue;  // a prompt counts once
      reply.count_prompt(prompt.tokens.size(), result.reused_tokens);
      metrics.read_tokens += std::ssize(prompt.tokens);
      metrics.reused_tokens += static_cast<int64_t>(result.reused_tokens);
      if (&prompt == request.prompts.data()) {
        metrics.first_token_seconds.add(waited + result.prefill_seconds);
      }
    }
  }
}

void answer(const Request& request, Exchange& exchange, Service& service) {
  for (const Prompt& prompt : request.prompts) {
    check_token_count(prompt.tokens.size(), request.model.language->model->longest_prompt(),
                      "the prompt", request.is_chat ? "messages" : "prompt");
  }
  Reply reply(exchange, request);
  write_choices(request, service, exchange.connection(), reply);
  reply.finish();
}

JsonField read_body(Exchange& exchange, const Service& service) {
  return parse_object(exchange.read_body(service.settings.max_body), kMaxJsonValuesWithTokens);
}

Request read_chat(const JsonField& body, const Service& service) {
  check_other_fields(body, {kCommonFields, kChatFields});
  Request request = read_request(body, service, /*is_chat=*/true);
  const std::optional<ChatFormat>& format = request.model.language->chat;
  if (!format) {
    throw Refusal(400, "wrong_kind_of_model",
                  request.model.name + " has no usable chat template; use /v1/completions",
                  "model");
  }
  const auto messages = from_client("messages", [&] { return read_messages(body["messages"]); });
  request.prompts = {{chat_prompt(*format, messages)}};
  for (std::string& stop : format->stops()) request.options.stops.push_back(std::move(stop));
  return request;
}

Request read_completion(const JsonField& body, const Service& service) {
  check_other_fields(body, {kCommonFields, kCompletionFields});
  Request request = read_request(body, service, /*is_chat=*/false);
  const LanguageModel& model = *request.model.language->model;
  const bool echoes = flag_field(body, "echo");
  const size_t most = kMaxChoices / request.draws;
  for (const TextOrTokens& input : inputs_field(body, "prompt", most, model.vocabulary)) {
    Prompt& prompt = request.prompts.emplace_back(Prompt{input.tokens});
    if (input.text) prompt.tokens = model.encode(*input.text);
    if (echoes) prompt.echo = input.text ? *input.text : model.tokenizer->decode(input.tokens);
  }
  return request;
}

// The parsed body is freed before the request waits.
template <Request (*kRead)(const JsonField&, const Service&)>
void route(Exchange& exchange, Service& service) {
  const Request request = kRead(read_body(exchange, service), service);
  answer(request, exchange, service);
}

}  // namespace

std::vector<Route> completion_routes() {
  return {{"POST", "/v1/chat/completions", route<read_chat>},
          {"POST", "/v1/completions", route<read_completion>}};
}

}  // namespace linnet::server
