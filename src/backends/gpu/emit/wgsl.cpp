#include "backends/gpu/emit/wgsl.h"

#include <fmt/format.h>

#include <map>

#include "backends/gpu/emit/library.h"
#include "backends/gpu/emit/template.h"

namespace linnet::gpu {
namespace {

using Names = std::map<std::string_view, std::string_view>;

const Names& types() {
  static const Names names = {{"int", "i32"},    {"uint", "u32"},     {"float", "f32"},
                              {"bool", "bool"},  {"float4", "vec4f"}, {"uint2", "vec2u"},
                              {"uint4", "vec4u"}};
  return names;
}

std::string_view translate_name(std::string_view name) {
  static const Names names = {{"barrier", "workgroupBarrier"},
                              {"bits_of", "bitcast<u32>"},
                              {"cos", "precise_cos"},
                              {"fabs", "abs"},
                              {"make4", "vec4f"},
                              {"pick", "select"},
                              {"rint", "round"},
                              {"rsqrt", "inverseSqrt"},
                              {"shuffle_xor", "subgroupShuffleXor"},
                              {"sin", "precise_sin"},
                              {"splat", "vec4f"},
                              {"tanh", "precise_tanh"},
                              {"to_float", "f32"},
                              {"to_int", "i32"},
                              {"to_uint", "u32"}};
  const auto found = names.find(name);
  return found != names.end() ? found->second : name;
}

// A type is always the start of a declaration.
class Translator {
 public:
  explicit Translator(std::string_view source) : rest_(source) {}

  std::string run() {
    while (!rest_.empty()) {
      const std::string_view word = take_word();
      if (word.empty()) {
        result_ += take(1);
      } else if (word == "FUNCTION") {
        translate_signature();
      } else if (types().contains(word)) {
        translate_declaration(types().at(word));
      } else {
        result_ += translate_name(word);
      }
    }
    return result_;
  }

 private:
  std::string_view take(size_t count) {
    const std::string_view taken = rest_.substr(0, count);
    rest_.remove_prefix(taken.size());
    return taken;
  }

  std::string_view take_word() { return take(word_length(rest_)); }

  std::string_view take_next_word() {
    take(rest_.find_first_not_of(" ,\n"));
    return take_word();
  }

  void translate_declaration(std::string_view type) {
    const std::string_view name = take_next_word();
    if (!rest_.starts_with('[')) {
      result_ += fmt::format("var {}: {}", name, type);
      return;
    }
    result_ += fmt::format("var {}: array<{}, {}>", name, type, take(rest_.find(']')).substr(1));
    take(1);
  }

  void translate_signature() {
    const std::string_view result_type = types().at(take_next_word());
    result_ += fmt::format("fn {}", translate_name(take_next_word()));
    result_ += take(1);
    while (!rest_.starts_with(')')) {
      const std::string_view type = types().at(take_next_word());
      result_ += fmt::format("{}: {}, ", take_next_word(), type);
    }
    result_ += fmt::format("{} -> {}", take(1), result_type);
  }

  std::string_view rest_;
  std::string result_;
};

// from_bits is a function, since a constant expression may not give infinity.
constexpr std::string_view kPrelude = R"(
@group(0) @binding(0) var<uniform> parameters: array<vec4i, 16>;
fn await_inputs() {}
fn from_bits(bits: u32) -> f32 { return bitcast<f32>(bits); }
fn from_half(bits: u32) -> f32 { return unpack2x16float(bits).x; }
)";

// Groups past the limit of one axis go on along a second.
constexpr std::string_view kEntry = R"(
@compute @workgroup_size({})
fn {}(@builtin(workgroup_id) place: vec3u, @builtin(num_workgroups) grid: vec3u, {}) {{
let group = i32(place.y * grid.x + place.x);
if (group >= parameters[0].x) {{ return; }}
)";

}  // namespace

std::string print_wgsl(const Shader& shader) {
  std::string text(kPrelude);
  size_t binding = 0;
  for (const auto& [name, type, use] : shader.buffers) {
    text += fmt::format("@group(0) @binding({}) var<storage, {}> {}: array<{}>;\n", ++binding,
                        use == Use::kWritten ? "read_write" : "read", name, types().at(type));
  }
  for (const auto& [name, type, count] : shader.shared)
    text += fmt::format("var<workgroup> {}: array<{}, {}>;\n", name, types().at(type), count);
  text += Translator(library_for(shader, Dialect::kWgsl) + shader.functions).run();

  // Nothing promises that a subgroup's members have neighbouring local indices.
  if (mentions(shader.body, "subgroup_size")) {
    text += fmt::format(kEntry, shader.threads, shader.entry(),
                        "@builtin(subgroup_id) team: u32, @builtin(subgroup_size) members: u32, "
                        "@builtin(subgroup_invocation_id) member: u32");
    text += "let thread = i32(team * members + member);\nlet subgroup_size = i32(members);\n";
  } else {
    text += fmt::format(kEntry, shader.threads, shader.entry(),
                        "@builtin(local_invocation_index) member: u32");
    text += "let thread = i32(member);\n";
  }
  for (size_t index = 0; index < shader.parameter_count; ++index)
    text += fmt::format("let p{} = parameters[{}][{}];\n", index, (index + 1) / 4, (index + 1) % 4);
  return text + Translator(shader.body).run() + "}\n";
}

}  // namespace linnet::gpu
