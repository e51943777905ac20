// Between Python's arrays and tensors. The usual types share their memory; linnet/_arrays.py
// prepares and restores the rest.
#pragma once

#include <nanobind/ndarray.h>

#include "calls.h"
#include "linnet/tensor.h"

namespace linnet::python {

using TensorHandle = Handle<linnet_tensor, linnet_tensor_destroy, InChild::kUsable>;
using Samples = nb::ndarray<const float, nb::c_contig, nb::device::cpu>;

// A tensor over a Python object's memory, which it keeps alive.
class Borrowed {
 public:
  // A list or a number becomes the `expected` type, if that is given; an array keeps its own.
  // Errors name the value as `kind 'name'`.
  Borrowed(nb::handle value, linnet_dtype expected, const char* kind, const char* name);

  linnet_tensor* get() const { return tensor_.get(); }

 private:
  bool share(nb::handle value);
  void take_prepared(const nb::tuple& prepared);

  nb::ndarray<nb::ro, nb::device::cpu> array_;
  TensorHandle tensor_;
};

// A NumPy array that owns the tensor, which must be dense.
nb::object to_array(TensorHandle tensor);

// The array that `make(linnet_tensor**)` gives, which is called without the GIL.
template <typename Make>
nb::object array_from(const Make& make) {
  TensorHandle tensor;
  call([&] { return make(tensor.out()); });
  return to_array(std::move(tensor));
}

}  // namespace linnet::python
