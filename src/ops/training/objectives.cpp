// Losses, and the steps of the optimisers that lower them.
#include "ops/common/expr.h"

namespace linnet::ops {
namespace {

Expr total(const Expr& value) {
  return value.apply("ReduceSum", {{"axes", to_dims(all_axes(value->rank()))}}).reshape({});
}

// `scores` are logarithms of probabilities: [batch, classes, ...].
Expr likelihood_loss(const Expr& scores, const Inputs& inputs, const Attributes& attributes) {
  const std::string_view reduction = attributes.text("reduction", "mean");
  if (reduction != "none" && reduction != "sum" && reduction != "mean") {
    fail(ErrorCode::kModel, "'reduction' must be none, sum or mean, not '{}'", reduction);
  }
  Builder& builder = scores.builder();
  const Dims shape = joined({scores.size(0)}, sizes_between(scores->shape, 2, scores->rank()));
  Expr labels =
      inputs[1].require_integer("the labels").require_shape(shape, "the labels").cast(DType::kI64);
  Expr ignored = labels.scalar(0).cast(DType::kBool).expand(shape);
  if (attributes.has("ignore_index")) {
    ignored = labels.apply("Equal", size_as_tensor(builder, attributes.integer("ignore_index")));
  }
  labels = ignored.choose(labels.scalar(0), labels).require_below(scores.size(1), "a label");

  const Expr zero = scores.scalar(0);
  Expr weights = scores.scalar(1);
  if (inputs.optional(2) != nullptr) {
    weights = inputs[2].require_shape({scores.size(1)}, "the weights").widened().gather(labels);
  }
  const Expr chosen = scores.apply("GatherElements", labels.unsqueeze(1), {{"axis", int64_t{1}}});
  const Expr losses = ignored.choose(zero, chosen.reshape(shape).apply("Neg") * weights);
  if (reduction == "none") return losses;
  return reduction == "sum" ? total(losses) : total(losses) / total(ignored.choose(zero, weights));
}

Expr class_scores(const Inputs& inputs) {
  check_rank_at_least(*inputs[0], 2, "input 0");
  return inputs[0].require_float("input 0").widened();
}

Values expand_likelihood(Builder& builder, const SourceNode& source) {
  const Inputs inputs(builder, source);
  return {likelihood_loss(class_scores(inputs), inputs, source.attributes).cast(inputs[0]->dtype)};
}

Values expand_cross_entropy(Builder& builder, const SourceNode& source) {
  const Inputs inputs(builder, source);
  const Expr scores = class_scores(inputs).apply("LogSoftmax", {{"axis", int64_t{1}}});
  Values outputs = {likelihood_loss(scores, inputs, source.attributes).cast(inputs[0]->dtype)};
  if (source.wants(1)) outputs.push_back(scores.cast(inputs[0]->dtype));
  return outputs;
}

// What an optimiser knows of one tensor, all in that tensor's type.
struct Parameter {
  Expr rate;
  Expr steps;  // taken so far
  Expr value;
  Expr gradient;  // with that of the penalty on the value's norm
  std::vector<Expr> moments;

  Expr after_first_step(const Expr& later, const Expr& first) const {
    return steps.apply("Greater", steps.scalar(0)).choose(later, first);
  }
};

// Each rule gives the new value, and then the new moments.
Values adagrad(const Parameter& p, const Attributes& attributes) {
  const Expr rate = p.rate / (p.steps * attributes.real("decay_factor", 0) + 1.0);
  const Expr squares = p.moments[0] + p.gradient * p.gradient;
  return {p.value - rate * p.gradient / (squares.apply("Sqrt") + attributes.real("epsilon", 1e-6F)),
          squares};
}

Values momentum(const Parameter& p, const Attributes& attributes) {
  const std::string_view mode = attributes.text("mode", "");
  if (mode != "standard" && mode != "nesterov") {
    fail(ErrorCode::kModel, "'mode' must be standard or nesterov, not '{}'", mode);
  }
  if (!attributes.has("alpha") || !attributes.has("beta")) {
    fail(ErrorCode::kModel, "'alpha' and 'beta' are required");
  }
  const double alpha = attributes.real("alpha", 0);
  const Expr velocity = p.moments[0] * alpha +
                        p.after_first_step(p.gradient * attributes.real("beta", 0), p.gradient);
  const Expr direction = mode == "nesterov" ? p.gradient + velocity * alpha : velocity;
  return {p.value - p.rate * direction, velocity};
}

Values adam(const Parameter& p, const Attributes& attributes) {
  const double alpha = attributes.real("alpha", 0.9F);
  const double beta = attributes.real("beta", 0.999F);
  const Expr mean = p.moments[0] * alpha + p.gradient * (1 - alpha);
  const Expr squares = p.moments[1] * beta + p.gradient * p.gradient * (1 - beta);
  const auto filled = [&](double decay) {
    return p.steps.scalar(1) - p.steps.scalar(decay).apply("Pow", p.steps);
  };
  const Expr rate = p.after_first_step(p.rate * filled(beta).apply("Sqrt") / filled(alpha), p.rate);
  const Expr moved =
      p.value - rate * mean / (squares.apply("Sqrt") + attributes.real("epsilon", 1e-6F));
  return {moved * (1.0 - attributes.real("norm_coefficient_post", 0)), mean, squares};
}

// After the rate and the step count come all the values, all the gradients, and each moment's.
template <size_t kMoments, Values (*kRule)(const Parameter&, const Attributes&)>
Values expand_optimizer(Builder& builder, const SourceNode& source) {
  const Inputs inputs(builder, source);
  const size_t count = source.output_count / (1 + kMoments);
  if (source.output_count != count * (1 + kMoments) ||
      source.inputs.size() != 2 + count * (2 + kMoments)) {
    fail(ErrorCode::kModel, "each tensor needs {} inputs and {} outputs", 2 + kMoments,
         1 + kMoments);
  }
  Values outputs(source.output_count);
  for (size_t i = 0; i < count; ++i) {
    const Expr value = inputs[2 + i].require_float("a tensor to optimise");
    const auto scalar = [&](size_t index) {
      return Expr(builder, as_scalar(builder, inputs[index], "the rate and the step count"))
          .cast(value->dtype);
    };
    const Expr gradient =
        inputs[2 + count + i] + value * source.attributes.real("norm_coefficient", 0);
    Parameter parameter = {scalar(0), scalar(1), value, gradient};
    for (size_t k = 0; k < kMoments; ++k)
      parameter.moments.push_back(inputs[2 + (2 + k) * count + i]);
    const Values results = kRule(parameter, source.attributes);
    for (size_t k = 0; k < results.size(); ++k) outputs[k * count + i] = results[k];
  }
  return outputs;
}

OpDef optimizer(std::string_view name, std::vector<AttributeDef> attributes,
                decltype(OpDef::expand) expand, std::string_view summary) {
  attributes.push_back({"norm_coefficient"});
  return {.name = name,
          .inputs = {5, Arity::kMany},
          .outputs = {2, Arity::kMany},
          .attributes = std::move(attributes),
          .profile = pointwise_profile(summary),
          .expand = expand};
}

}  // namespace

void define_objectives(OpSet& ops) {
  ops.add({
      .name = "NegativeLogLikelihoodLoss",
      .inputs = {2, 3},
      .attributes = {{"ignore_index"}, {"reduction"}},
      .profile = reduction_profile("Negates the score of each label, and may sum or average them.",
                                   nullptr, {"pick", "weigh", "accumulate"}),
      .expand = expand_likelihood,
  });
  ops.add({
      .name = "SoftmaxCrossEntropyLoss",
      .inputs = {2, 3},
      .outputs = {1, 2},
      .attributes = {{"ignore_index"}, {"reduction"}},
      .profile = reduction_profile("Computes NegativeLogLikelihoodLoss of LogSoftmax.", nullptr,
                                   {"log softmax", "pick", "weigh", "accumulate"}),
      .expand = expand_cross_entropy,
  });
  ops.add(optimizer("ai.onnx.preview.training.Adagrad", {{"decay_factor"}, {"epsilon"}},
                    expand_optimizer<1, adagrad>, "Takes a step of Adagrad."));
  ops.add(optimizer("ai.onnx.preview.training.Momentum", {{"alpha"}, {"beta"}, {"mode"}},
                    expand_optimizer<1, momentum>,
                    "Takes a step of gradient descent with momentum."));
  ops.add(optimizer("ai.onnx.preview.training.Adam",
                    {{"alpha"}, {"beta"}, {"epsilon"}, {"norm_coefficient_post"}},
                    expand_optimizer<2, adam>, "Takes a step of Adam."));
}

}  // namespace linnet::ops
