#include "api/operators.h"

#include <algorithm>
#include <array>
#include <list>
#include <mutex>

#include "api/arguments.h"
#include "api/guard.h"
#include "api/handles.h"
#include "api/tensors.h"
#include "base/strings.h"
#include "ir/custom_op.h"
#include "ops/registry.h"

namespace linnet::api {
namespace {

static_assert(LINNET_MAX_RANK == kMaxRank && SIZE_MAX == Arity::kMany);

struct OperatorsObject {
  using Handle = linnet_operators;
  static constexpr std::string_view kKind = "operators";

  std::mutex mutex;
  std::shared_ptr<const OpSet> ops = ops_of(nullptr);  // replaced, since models share it
};

struct Kind {
  linnet_attribute_kind code;
  std::string_view name;
};

// In the order of Attribute's alternatives.
constexpr std::array<Kind, std::variant_size_v<Attribute>> kKinds = {{
    {LINNET_ATTRIBUTE_INTEGER, "an integer"},
    {LINNET_ATTRIBUTE_REAL, "a real"},
    {LINNET_ATTRIBUTE_TEXT, "a text"},
    {LINNET_ATTRIBUTE_INTEGERS, "a list of integers"},
    {LINNET_ATTRIBUTE_REALS, "a list of reals"},
    {LINNET_ATTRIBUTE_TEXTS, "a list of texts"},
    {LINNET_ATTRIBUTE_TENSOR, "a tensor"},
    {LINNET_ATTRIBUTE_GRAPH, "a graph"},
}};

struct DeclaredAttribute {
  std::string name;
  linnet_attribute_kind kind;
  bool is_required = false;
  std::optional<Attribute> fallback;

  // Null for a tensor that has no default.
  const Attribute* value_in(const Attributes& attributes) const {
    const Attribute* value = attributes.find(name);
    if (value == nullptr) {
      if (is_required) fail(ErrorCode::kModel, "the attribute '{}' is missing", name);
      return fallback ? &*fallback : nullptr;
    }
    if (kKinds[value->index()].code != kind) {
      fail(ErrorCode::kModel, "the attribute '{}' must be {}, but is {}", name,
           std::ranges::find(kKinds, kind, &Kind::code)->name, kKinds[value->index()].name);
    }
    return value;
  }
};

linnet_operand operand_of(const TensorView* tensor) {
  if (tensor == nullptr) return {};
  if (tensor->dtype == DType::kString) {
    fail(ErrorCode::kNotImplemented, "a custom operator cannot take or give strings");
  }
  linnet_operand operand = {dtype_to_api(tensor->dtype), tensor->shape.rank()};
  std::ranges::copy(tensor->shape, operand.shape);
  const bool varies = std::ranges::any_of(tensor->shape, [](int64_t size) { return size < 0; });
  operand.element_count = varies ? 0 : static_cast<size_t>(tensor->elements());
  operand.data = tensor->data;
  return operand;
}

// What a callback gets, and the memory that it points to.
class CallArguments {
 public:
  CallArguments(const CustomOp::Use& use, std::span<const DeclaredAttribute> declared) : use_(use) {
    for (const TensorView* input : use.inputs) inputs_.push_back(operand_of(input));
    for (const DeclaredAttribute& attribute : declared) {
      attributes_.push_back({attribute.name.c_str(), attribute.kind});
      if (const Attribute* value = attribute.value_in(use.attributes)) {
        show(*value, attributes_.back());
      }
    }
  }

  linnet_operator_call call(std::span<linnet_operand> outputs) const {
    return {.struct_size = sizeof(linnet_operator_call),
            .inputs = inputs_.data(),
            .input_count = inputs_.size(),
            .outputs = outputs.data(),
            .output_count = outputs.size(),
            .attributes = attributes_.data(),
            .attribute_count = attributes_.size(),
            .opset = use_.opset,
            .is_run = use_.is_run};
  }

 private:
  struct DestroyTensor {
    void operator()(linnet_tensor* tensor) const { linnet_tensor_destroy(tensor); }
  };

  void show(const Attribute& value, linnet_attribute& shown) {
    if (const auto* integer = std::get_if<int64_t>(&value)) {
      shown.integer = *integer;
    } else if (const auto* real = std::get_if<float>(&value)) {
      shown.real = *real;
    } else if (const auto* text = std::get_if<std::string>(&value)) {
      shown.text = text->c_str();
      shown.count = text->size();
    } else if (const auto* integers = std::get_if<Dims>(&value)) {
      std::vector<int64_t>& list = integer_lists_.emplace_back();
      for (const Dim& element : *integers) list.push_back(element.evaluate({}));
      shown.integers = list.data();
      shown.count = list.size();
    } else if (const auto* reals = std::get_if<std::vector<float>>(&value)) {
      shown.reals = reals->data();
      shown.count = reals->size();
    } else if (const auto* texts = std::get_if<std::vector<std::string>>(&value)) {
      std::vector<const char*>& list = text_lists_.emplace_back();
      for (const std::string& element : *texts) list.push_back(element.c_str());
      shown.texts = list.data();
      shown.count = list.size();
    } else {
      tensors_.emplace_back().reset(new_tensor_handle(std::get<Constant>(value).load(), true));
      shown.tensor = tensors_.back().get();
    }
  }

  const CustomOp::Use& use_;
  std::vector<linnet_operand> inputs_;
  std::vector<linnet_attribute> attributes_;
  std::list<std::vector<int64_t>> integer_lists_;
  std::list<std::vector<const char*>> text_lists_;
  std::vector<std::unique_ptr<linnet_tensor, DestroyTensor>> tensors_;
};

std::vector<DeclaredAttribute> declared_attributes(const linnet_operator_definition& definition) {
  if (definition.required_attribute_count > definition.attribute_count) {
    fail(ErrorCode::kInvalidArgument, "it requires more attributes than it has");
  }
  std::vector<DeclaredAttribute> all;
  for (const linnet_attribute& given :
       array_argument(definition.attributes, definition.attribute_count, "attributes")) {
    DeclaredAttribute declared = {std::string(text_argument(given.name, "an attribute's name")),
                                  given.kind, all.size() < definition.required_attribute_count};
    try {
      if (given.kind < LINNET_ATTRIBUTE_INTEGER || given.kind > LINNET_ATTRIBUTE_TENSOR) {
        fail(ErrorCode::kInvalidArgument, "a custom operator cannot take one of kind {}",
             static_cast<int>(given.kind));
      }
      const bool is_null = given.kind == LINNET_ATTRIBUTE_TENSOR && given.tensor == nullptr;
      if (!declared.is_required && !is_null) declared.fallback = attribute_from_api(given);
    } catch (const Error& error) {
      throw error.within(fmt::format("attribute '{}'", declared.name));
    }
    all.push_back(std::move(declared));
  }
  return all;
}

CustomOp::Reach reach_of(linnet_operator_access access) {
  if (access == LINNET_ACCESS_ANY) return CustomOp::Reach::kAnything;
  if (access == LINNET_ACCESS_ELEMENTWISE) return CustomOp::Reach::kElement;
  if (access == LINNET_ACCESS_WINDOW) return CustomOp::Reach::kWindow;
  fail(ErrorCode::kInvalidArgument, "{} is no kind of access", static_cast<int>(access));
}

CustomOp::Declaration declaration_of(std::string name, const linnet_operator_definition& definition,
                                     std::span<const DeclaredAttribute> attributes) {
  CustomOp::Declaration declaration = {.name = std::move(name),
                                       .inputs = {definition.min_inputs, definition.max_inputs},
                                       .outputs = {definition.min_outputs, definition.max_outputs},
                                       .is_pure = definition.is_pure,
                                       .reach = reach_of(definition.access),
                                       .data_inputs = definition.data_input_count,
                                       .axis = definition.window_axis,
                                       .before = definition.window_before,
                                       .after = definition.window_after};
  for (const DeclaredAttribute& attribute : attributes) {
    declaration.attributes.push_back(attribute.name);
  }
  return declaration;
}

class CallbackOp : public CustomOp {
 public:
  CallbackOp(std::string name, const linnet_operator_definition& definition,
             std::vector<DeclaredAttribute> attributes)
      : CustomOp(declaration_of(std::move(name), definition, attributes)),
        attributes_(std::move(attributes)),
        infer_(definition.infer),
        compute_(required(definition.compute, "compute")),
        user_(definition.user) {
    if (infer_ == nullptr && definition.min_inputs == 0) {
      fail(ErrorCode::kInvalidArgument, "it may have no input, and so needs an infer callback");
    }
  }

  void adopt(linnet_release_callback release) { user_.adopt(release); }

  void infer(const Use& use, std::span<TensorView> outputs) const override {
    const CallArguments arguments(use, attributes_);  // which checks them, even for no callback
    if (infer_ == nullptr) return;
    std::vector<linnet_operand> operands;
    for (const TensorView& output : outputs) operands.push_back(operand_of(&output));
    const linnet_operator_call call = arguments.call(operands);
    call_back("its infer callback", infer_, &call, user_.get());
    for (size_t index = 0; index < outputs.size(); ++index) {
      const linnet_operand& given = operands[index];
      const std::optional<DType> dtype = dtype_from_onnx(given.dtype);
      if (!dtype || dtype == DType::kString || given.rank > kMaxRank) {
        fail(ErrorCode::kInvalidArgument,
             "its infer callback gives output {} the type {} and rank {}, but must give a type of "
             "numbers and a rank of at most {}",
             index, static_cast<int>(given.dtype), given.rank, kMaxRank);
      }
      outputs[index] = {*dtype, Shape(std::span(given.shape, given.rank))};
    }
  }

  void compute(const Use& use, std::span<const TensorView* const> outputs) const override {
    const CallArguments arguments(use, attributes_);
    std::vector<linnet_operand> operands;
    for (const TensorView* output : outputs) operands.push_back(operand_of(output));
    const linnet_operator_call call = arguments.call(operands);
    call_back("its compute callback", compute_, &call, user_.get());
  }

 private:
  std::vector<DeclaredAttribute> attributes_;
  linnet_operator_callback infer_;
  linnet_operator_callback compute_;
  UserData user_;
};

}  // namespace

std::shared_ptr<const OpSet> ops_of(const linnet_operators* operators) {
  const auto object = lookup_optional<OperatorsObject>(operators);
  if (!object) return {std::shared_ptr<void>(), &standard_ops()};
  const std::lock_guard lock(object->mutex);
  return object->ops;
}

std::string qualified_name(const char* domain, std::string_view name) {
  if (name.empty()) fail(ErrorCode::kInvalidArgument, "the operator's name is empty");
  const std::string_view prefix = domain != nullptr ? domain : "";
  if (prefix.empty() || prefix == "ai.onnx") return std::string(name);
  return fmt::format("{}.{}", prefix, name);
}

Constant constant_from_api(const linnet_tensor* tensor) {
  const Tensor given = dense_tensor(tensor);
  Tensor copy = Tensor::copy_of(given);
  if (copy.dtype == DType::kString) {
    for (String& string : copy.span<String>()) string = String::of(string.text());
  }
  return Constant(std::move(copy));
}

Attribute attribute_from_api(const linnet_attribute& attribute) {
  switch (attribute.kind) {
    case LINNET_ATTRIBUTE_INTEGER:
      return attribute.integer;
    case LINNET_ATTRIBUTE_REAL:
      return attribute.real;
    case LINNET_ATTRIBUTE_TEXT: {
      if (attribute.count == 0) return std::string(text_argument(attribute.text, "text"));
      const auto text = array_argument(attribute.text, attribute.count, "text");
      return std::string(text.begin(), text.end());
    }
    case LINNET_ATTRIBUTE_INTEGERS:
      return to_dims(array_argument(attribute.integers, attribute.count, "integers"));
    case LINNET_ATTRIBUTE_REALS: {
      const auto reals = array_argument(attribute.reals, attribute.count, "reals");
      return std::vector<float>(reals.begin(), reals.end());
    }
    case LINNET_ATTRIBUTE_TEXTS: {
      std::vector<std::string> texts;
      for (const char* text : array_argument(attribute.texts, attribute.count, "texts")) {
        texts.emplace_back(text_argument(text, "one of the texts"));
      }
      return texts;
    }
    case LINNET_ATTRIBUTE_TENSOR:
      return constant_from_api(attribute.tensor);
    case LINNET_ATTRIBUTE_GRAPH:
      break;
  }
  fail(ErrorCode::kInvalidArgument, "{} is no kind of attribute", static_cast<int>(attribute.kind));
}

}  // namespace linnet::api

using namespace linnet;       // NOLINT(google-build-using-namespace)
using namespace linnet::api;  // NOLINT(google-build-using-namespace)

linnet_status linnet_operators_create(linnet_operators** operators) {
  return guarded(__func__, [&] {
    auto& result = result_argument(operators, "operators");
    result = publish(std::make_shared<OperatorsObject>());
  });
}

linnet_status linnet_operators_add(linnet_operators* operators,
                                   const linnet_operator_definition* definition) {
  return guarded(__func__, [&] {
    const auto object = lookup<OperatorsObject>(operators);
    const auto given = read_options(required(definition, "definition"),
                                    LINNET_OPERATOR_DEFINITION_INIT, "definition");
    const std::string name = qualified_name(given.domain, text_argument(given.name, "name"));
    try {
      const auto op = std::make_shared<CallbackOp>(name, given, declared_attributes(given));
      const std::lock_guard lock(object->mutex);
      object->ops = with_custom_op(*object->ops, op);
      op->adopt(given.release);
    } catch (const Error& error) {
      throw error.within(name);
    }
  });
}

linnet_status linnet_operators_destroy(linnet_operators* operators) {
  return guarded(__func__, [&] { retire<OperatorsObject>(operators); });
}
