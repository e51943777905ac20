// The text of the product kernel. tiles.h tells what its threads do.
#pragma once

#include "backends/gpu/emit/template.h"
#include "backends/gpu/lower/packed_weights.h"
#include "backends/gpu/lower/tiles.h"

namespace linnet::gpu::product_text {

std::string_view kernel();
std::string_view joining_kernel();  // of the splits

// Each sets `load_right` and `decode_right`, which gives the float4 w0 to w3 along the depth.
void add_packed_right(Format format, Fields& fields);
void add_tensor_right(bool is_along_columns, Fields& fields);

// Sets `multiply`, and gives the functions that it needs. `precision` is that of kHalves.
std::string add_arithmetic(Arithmetic arithmetic, DType precision, Format format, Fields& fields);

std::string_view decoding_functions(Format format);

}  // namespace linnet::gpu::product_text
