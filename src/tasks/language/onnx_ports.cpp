#include "tasks/language/onnx_ports.h"

#include <algorithm>
#include <array>

#include "base/error.h"

namespace linnet {
namespace {

using Role = DecoderPorts::Role;

constexpr std::array<std::pair<std::string_view, Role>, 7> kRoles = {{
    {"input_ids", Role::kTokens},
    {"attention_mask", Role::kMask},
    {"position_ids", Role::kPositions},
    {"cache_position", Role::kPositions},
    {"use_cache_branch", Role::kUsesCache},
    {"num_logits_to_keep", Role::kLogitsToKeep},
    {"logits_to_keep", Role::kLogitsToKeep},
}};

// How the names of a past and of its present begin.
constexpr std::array<std::pair<std::string_view, std::string_view>, 3> kStems = {{
    {"past_key_values", "present"},
    {"past_key_values", "present_key_values"},
    {"past", "present"},
}};

std::optional<size_t> find_output(const ImportedModel& model, const std::string& name) {
  const auto found = std::ranges::find(model.outputs, name, &DeclaredPort::name);
  if (found == model.outputs.end()) return std::nullopt;
  return found - model.outputs.begin();
}

size_t present_for(const ImportedModel& model, const std::string& name) {
  for (const auto& [past, present] : kStems) {
    if (!name.starts_with(past)) continue;
    const auto output = find_output(model, std::string(present) + name.substr(past.size()));
    if (output) return *output;
  }
  fail(ErrorCode::kModel, "its input '{}' has no 'present' output; export it with its cache", name);
}

// The open sizes are the batch, unless that is fixed, then time, and perhaps the depth.
DecoderPorts::Past read_past(const ImportedModel& model, const DeclaredPort& port,
                             std::optional<int64_t> head_depth) {
  DecoderPorts::Past past = {port, present_for(model, port.name)};
  std::vector<size_t> open;
  for (const DeclaredSize& size : port.shape.sizes) {
    if (!size.fixed) open.push_back(past.shape.rank());
    past.shape.push_back(size.fixed.value_or(1));
  }
  const size_t batch_axis = past.shape.rank() == 5 ? 1 : 0;  // after that of keys and values
  if (!open.empty() && open.front() == batch_axis) open.erase(open.begin());
  if (open.size() == 2 && open.back() + 1 == past.shape.rank()) {
    if (!head_depth) {
      fail(ErrorCode::kModel,
           "its input '{}' is {}, and no config gives the last size; put the model's config.json "
           "or genai_config.json beside it",
           port.name, port.shape.to_string());
    }
    past.shape[open.back()] = *head_depth;
    open.pop_back();
  }
  if (open.size() != 1 || !is_float(port.dtype) || past.shape.checked_elements() == 0) {
    fail(ErrorCode::kNotImplemented,
         "its input '{}' is {}{}, but must be floats with open sizes for only the batch and the "
         "past; export it with dynamic axes for those",
         port.name, name_of(port.dtype), port.shape.to_string());
  }
  past.time_axis = open.front();
  past.shape[past.time_axis] = 0;
  return past;
}

}  // namespace

bool DecoderPorts::has(Role role) const {
  return std::ranges::count(inputs, role, &Input::role) > 0;
}

DecoderPorts DecoderPorts::read(const ImportedModel& declared, std::optional<int64_t> head_depth) {
  const auto tokens = std::ranges::find(declared.inputs, "input_ids", &DeclaredPort::name);
  const std::optional<size_t> logits = find_output(declared, "logits");
  if (tokens == declared.inputs.end() || !logits) {
    fail(ErrorCode::kModel,
         "it is no language model, which has the input 'input_ids' and the output 'logits'; use "
         "`linnet run`");
  }
  DecoderPorts ports = {.logits = *logits};
  for (const DeclaredPort& port : declared.inputs) {
    const auto* known = std::ranges::find(kRoles, port.name, &decltype(kRoles)::value_type::first);
    if (known != kRoles.end()) {
      ports.inputs.push_back({port, known->second});
    } else if (port.name.starts_with("encoder_") ||
               port.name.find(".encoder.") != std::string::npos) {
      fail(ErrorCode::kNotImplemented,
           "it is the decoder of a model with an encoder; name that model's safetensors");
    } else if (port.name.starts_with("past")) {
      ports.pasts.push_back(read_past(declared, port, head_depth));
    } else if (!port.has_default) {
      fail(ErrorCode::kNotImplemented,
           "its input '{}' is none of a causal decoder's; use `linnet run`", port.name);
    }
  }
  const std::vector<DeclaredSize>& sizes = tokens->shape.sizes;
  const std::optional<int64_t> length = sizes.empty() ? std::nullopt : sizes.back().fixed;
  ports.takes_one_token = length == 1 && !ports.pasts.empty();
  if (length && !ports.takes_one_token) {
    fail(ErrorCode::kNotImplemented,
         "it takes exactly {} tokens; export it with a dynamic axis for the length", *length);
  }
  return ports;
}

}  // namespace linnet
