#include "backends/cpu/attention_run.h"
#include "backends/cpu/lowering.h"

namespace linnet::cpu {
namespace {

Heads heads_of(const ViewedInput& input) { return {input.data, input.broadcast_strides(4, 0)}; }

class AttentionKernel : public RegionKernel {
 public:
  AttentionKernel(const Node& node, const kernels::KernelTable& table)
      : RegionKernel(node, table, false),
        views_(node.region->core_inputs),
        window_(node.attributes.has("window") ? node.attributes.dims("window")
                                              : Dims{-kMaxElements, kMaxElements}),
        scale_(node.attributes.real("scale", 1)),
        zero_masked_rows_(node.attributes.integer("zero_masked_rows", 0) != 0) {}

  void run(const KernelCall& call) const override {
    const auto input = [&](size_t index) {
      return ViewedInput(*call.inputs[index], views_[index], call.symbols);
    };
    const ViewedInput keys = input(1);
    run_attention(table(), call,
                  {.shape = call.outputs[0]->shape,
                   .key_heads = keys.shape[1],
                   .length = keys.shape[2],
                   .depth = keys.shape[3],
                   .queries = heads_of(input(0)),
                   .keys = heads_of(keys),
                   .values = heads_of(input(2)),
                   .mask = call.inputs[3] != nullptr ? heads_of(input(3)) : Heads(),
                   .scale = scale_,
                   .window = {window_[0].evaluate(call.symbols), window_[1].evaluate(call.symbols)},
                   .zero_masked_rows = zero_masked_rows_,
                   .output = call.outputs[0]->as<float>()});
    if (store().has_rest()) {
      const Frame frame = frame_for(call);
      for_row_blocks(frame, call.pool, 1, [&](int64_t matrix, Range rows) {
        store().finish(table(), frame,
                       {corner_of(frame, matrix, rows.begin), rows.size(), frame.columns()});
      });
    }
  }

 private:
  std::vector<std::optional<Region::View>> views_;
  Dims window_;
  float scale_;
  bool zero_masked_rows_;
};

}  // namespace

bool is_tuned_attention(const Node& node) {
  return node.is("ScaledDotProductAttention") && node.allows(Preservation::kRescaling) &&
         node.allows(Preservation::kSummaryState) && node.inputs[0]->shape.back() != 0;
}

CompiledKernel lower_attention(const Node& region, const kernels::KernelTable& table) {
  return {std::make_unique<AttentionKernel>(region, table),
          {region.inputs.begin(), region.inputs.end()}};
}

}  // namespace linnet::cpu
