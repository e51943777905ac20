#include "ops/common/containers.h"

#include <ranges>

namespace linnet::ops {
namespace {

// Following a longer chain of edits for each reader would take quadratic time.
constexpr size_t kMaxEditsFollowed = 1024;

}  // namespace

Profile container_profile(std::string_view summary) {
  return {.possible_primitives = {"shared_list", "block_copy"},
          .pipeline = {"locate", "copy"},
          .summary = summary};
}

Profile control_profile(std::string_view summary) {
  return {.possible_primitives = {"host_read", "nested_program"},
          .pipeline = {"test", "run body", "copy"},
          .summary = summary};
}

Value* expect_container(Value* value, Container container, std::string_view what) {
  if (container_of(*value) != container) {
    fail(ErrorCode::kModel, "{} must be of the kind '{}', not '{}'", what, name_of(container),
         name_of(container_of(*value)));
  }
  return value;
}

Value* as_condition(Builder& builder, Value* value) {
  if (expect_container(value, Container::kNone, "the condition")->dtype != DType::kBool) {
    fail(ErrorCode::kModel, "the condition must be bool, not {}", name_of(value->dtype));
  }
  return as_scalar(builder, value, "the condition");
}

Value* as_index(Builder& builder, Value* value, std::string_view what) {
  if (!is_signed_integer(expect_container(value, Container::kNone, what)->dtype)) {
    fail(ErrorCode::kModel, "{} must be int32 or int64, not {}", what, name_of(value->dtype));
  }
  return cast(builder, as_scalar(builder, value, what), DType::kI64);
}

Value* empty_sequence(Builder& builder, const Outline& outline) {
  return builder.add("SequenceEmpty", {}, {{"type", std::make_shared<OutlineAttribute>(outline)}});
}

std::optional<Values> known_tensors(const Value& sequence) {
  std::vector<const Node*> edits;
  const Node* node = sequence.producer;
  while (node != nullptr && (node->is("SequenceInsert") || node->is("SequenceErase"))) {
    if (edits.size() == kMaxEditsFollowed) return std::nullopt;
    edits.push_back(node);
    node = node->inputs[0]->producer;
  }
  if (node == nullptr || (!node->is("SequenceConstruct") && !node->is("SequenceEmpty"))) {
    return std::nullopt;
  }

  Values tensors = node->inputs;
  for (const Node* edit : std::views::reverse(edits)) {
    const bool inserts = edit->is("SequenceInsert");
    const int64_t size = std::ssize(tensors);
    int64_t position = inserts ? size : -1;
    if (edit->has_input(inserts ? 2 : 1)) {
      if (!edit->inputs.back()->constant) return std::nullopt;
      position = *edit->inputs.back()->constant->load().as<int64_t>();
    }
    const auto place =
        tensors.begin() + sequence_position(position, size, size + (inserts ? 1 : 0));
    if (inserts) {
      tensors.insert(place, edit->inputs[1]);
    } else {
      tensors.erase(place);
    }
  }
  return tensors;
}

Outline element_outline(Builder& builder, Value* container, Value* position) {
  Outline outline = container->container->as(Container::kNone);
  if (outline.rank == Outline::Rank::kNoTensors) {
    fail(ErrorCode::kModel, "the {} is empty", name_of(container_of(*container)));
  }
  if (outline.rank == Outline::Rank::kMixed) {
    const Tensor rank =
        builder.decide(builder.add("ElementRank", {container, position}), "the tensor's rank");
    outline.rank = Outline::Rank::kShared;
    outline.sizes.resize(*rank.as<int64_t>());
  }
  return outline;
}

Value* element_at(Builder& builder, Value* container, Value* position) {
  const auto type =
      std::make_shared<OutlineAttribute>(element_outline(builder, container, position));
  return builder.add("SequenceAt", {container, position}, {{"type", type}});
}

int64_t sequence_position(int64_t position, int64_t size, int64_t end) {
  if (position < -size || position >= end) {
    fail(ErrorCode::kInvalidArgument, "the position {} is out of range for a sequence of length {}",
         position, size);
  }
  return position < 0 ? position + size : position;
}

}  // namespace linnet::ops
