// OpenAI's embeddings.
#include <array>
#include <bit>
#include <cmath>
#include <numeric>

#include <fmt/format.h>

#include "base/json.h"
#include "server/http.h"
#include "server/model_job.h"
#include "server/other_fields.h"
#include "server/protocols.h"
#include "server/replies.h"
#include "server/request_fields.h"

namespace linnet::server {
namespace {

constexpr size_t kMaxInputs = 2048;  // as OpenAI has it

constexpr auto kFields = std::to_array<std::string_view>(
    {"model", "input", "dimensions", "encoding_format", "truncate"});

struct Request {
  const OfferedModel& model;
  std::vector<std::vector<int32_t>> inputs;
  size_t dimensions = 0;
  bool is_base64 = false;
};

Request read_request(const JsonField& body, const Service& service) {
  check_other_fields(body, {kFields});
  Request request = {
      service.models.find(text_field(body, "model").value_or(""), ModelKind::kEmbedding)};
  const EmbeddingModel& model = *request.model.embedding->model;
  request.dimensions =
      integer_field(body, "dimensions", 1, model.dimensions).value_or(model.dimensions);
  const std::string format = text_field(body, "encoding_format").value_or("float");
  if (format != "float" && format != "base64") {
    throw Refusal(400, "unsupported_format", "encoding_format must be float or base64",
                  "encoding_format");
  }
  request.is_base64 = format == "base64";

  const TextPreparer& preparer = model.preparer;
  const bool truncates =
      body["truncate"].present() ? flag_field(body, "truncate") : service.settings.truncates;
  for (const TextOrTokens& input : inputs_field(body, "input", kMaxInputs, preparer.vocabulary())) {
    const std::string what = fmt::format("input[{}]", request.inputs.size());
    request.inputs.push_back(input.text ? preparer.encode(*input.text)
                                        : preparer.complete(input.tokens));
    check_token_count(request.inputs.back().size(), truncates ? INT64_MAX : preparer.longest(),
                      what, "input", R"(shorten it, or send "truncate": true)");
  }
  return request;
}

// A vector that had a length of 1 keeps it, so that a dot product is still a cosine.
void shorten(std::vector<float>& vector, size_t dimensions) {
  if (dimensions == vector.size()) return;
  const double square = std::inner_product(vector.begin(), vector.end(), vector.begin(), 0.0);
  vector.resize(dimensions);
  if (std::abs(square - 1) < 1e-4) normalize(vector);
}

// As JSON. Json would spell each float with the digits of a double.
std::string spelled(const std::vector<float>& vector, bool is_base64) {
  if (!is_base64) return fmt::format("[{}]", fmt::join(vector, ","));
  static_assert(std::endian::native == std::endian::little);
  const auto* bytes = reinterpret_cast<const char*>(vector.data());
  return '"' + base64({bytes, vector.size() * sizeof(float)}) + '"';
}

std::vector<Embedding> compute(const Request& request, Service& service, Connection& connection) {
  const ModelJob job(service, connection);
  const auto embedder = request.model.embedding->workers.take();
  return job.run(embedder->runner().job(), [&] { return embedder->embed_tokens(request.inputs); });
}

void embeddings(Exchange& exchange, Service& service) {
  const Request request = read_request(
      parse_object(exchange.read_body(service.settings.max_body), kMaxJsonValuesWithTokens),
      service);
  // A small request may have a reply of many megabytes, which a slow client would leave here.
  constexpr size_t kBytesForValue = 16;
  const HeldBytes held(service, request.inputs.size() * request.dimensions * kBytesForValue);
  std::string reply = R"({"object": "list", "data": [)";
  int64_t tokens = 0;
  int index = 0;
  for (Embedding& embedding : compute(request, service, exchange.connection())) {
    shorten(embedding.values, request.dimensions);
    reply +=
        fmt::format(R"({}{{"object": "embedding", "index": {}, "embedding": {}}})",
                    index == 0 ? "" : ", ", index, spelled(embedding.values, request.is_base64));
    tokens += embedding.tokens;
    ++index;
  }
  service.metrics.read_tokens += tokens;
  const Json usage = Json::object({{"prompt_tokens", tokens}, {"total_tokens", tokens}});
  reply += fmt::format(R"(], "model": {}, "usage": {}}})", Json(request.model.name).text(),
                       usage.text());
  exchange.reply(200, kJsonType, reply);
}

}  // namespace

std::vector<Route> embedding_routes() { return {{"POST", "/v1/embeddings", embeddings}}; }

}  // namespace linnet::server
