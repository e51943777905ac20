// What the CPU backend can lower, and the kernel for each kind.
#pragma once

#include "backends/cpu/region_kernel.h"

namespace linnet::cpu {

// A Region without a core.
CompiledRows lower_pointwise(const Node& region, const kernels::KernelTable& table);

// Conv and ConvTranspose along one axis, channels-last.
bool is_tuned_convolution(const Node& node);
bool is_light_convolution(const Node& region);  // and so worth chaining

CompiledRows lower_convolution(const Node& region, const kernels::KernelTable& table,
                               Packer& weights);

// Conv, MaxPool and AveragePool over images, channels-last.
bool is_tuned_image_convolution(const Node& node);
bool is_tuned_pooling(const Node& node);
// Whether it does so little work for each element that it gains from a chain.
bool is_light_image_convolution(const Node& region);
CompiledRows lower_image_convolution(const Node& region, const kernels::KernelTable& table,
                                     Packer& weights);
CompiledRows lower_depthwise_image(const Node& region, const kernels::KernelTable& table,
                                   Packer& weights);
CompiledRows lower_pooling(const Node& region, const kernels::KernelTable& table);

bool is_tuned_attention(const Node& node);
CompiledKernel lower_attention(const Node& region, const kernels::KernelTable& table);
CompiledKernel lower_cached_attention(const Node& node, const kernels::KernelTable& table);

bool is_tuned_matmul(const Node& node);
CompiledKernel lower_matmul(const Node& region, const kernels::KernelTable& table,
                            WeightStore& weights);

// Softmax and the normalisations, along the last axis.
bool is_tuned_row_reduction(const Node& node);
CompiledKernel lower_row_reduction(const Node& region, const kernels::KernelTable& table);

bool is_tuned_noise(const Node& node);
CompiledKernel lower_noise(const Node& node, const kernels::KernelTable& table);

// With the usual activations, and neither clipping nor peepholes.
bool is_tuned_recurrence(const Node& node);
CompiledKernel lower_recurrence(const Node& node, const kernels::KernelTable& table,
                                Packer& weights);

// `kernels` are those of the members.
CompiledKernel lower_chain(std::span<Node* const> members, std::vector<CompiledRows> kernels);

}  // namespace linnet::cpu
