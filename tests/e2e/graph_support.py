"""Builds graphs and registers operators through the C API, from ONNX's messages and NumPy."""

import contextlib
import ctypes
from ctypes import POINTER, c_bool, c_char_p, c_float, c_int, c_int64, c_size_t, c_uint64, c_void_p

import numpy as np
from onnx import AttributeProto, TensorProto, helper, numpy_helper

import capi
from test_api_tensors import Tensor

VARIES = -1


class Attribute(ctypes.Structure):
    _fields_ = (
        ("name", c_char_p),
        ("kind", c_int),
        ("real", c_float),
        ("integer", c_int64),
        ("text", c_char_p),
        ("integers", POINTER(c_int64)),
        ("reals", POINTER(c_float)),
        ("texts", POINTER(c_char_p)),
        ("count", c_size_t),
        ("tensor", c_void_p),
        ("graph", c_void_p),
    )


class NodeOptions(capi.Struct):
    _fields_ = (
        ("struct_size", c_size_t),
        ("attributes", POINTER(Attribute)),
        ("attribute_count", c_size_t),
        ("domain", c_char_p),
        ("opset", c_int64),
        ("name", c_char_p),
    )


class GraphOptions(capi.Struct):
    _fields_ = (
        ("struct_size", c_size_t),
        ("name", c_char_p),
        ("opset", c_int64),
        ("operators", c_void_p),
    )


class ModelOptions(capi.Struct):
    _fields_ = (
        ("struct_size", c_size_t),
        ("device", c_char_p),
        ("no_fallback", c_bool),
        ("threads", ctypes.c_int32),
        ("scheduler", c_void_p),
        ("allocator", c_void_p),
        ("operators", c_void_p),
        ("max_weight_bytes", c_uint64),
        ("flags", c_uint64),
    )


class NamedTensor(ctypes.Structure):
    _fields_ = (("name", c_char_p), ("tensor", c_void_p))


class Operand(ctypes.Structure):
    _fields_ = (
        ("dtype", c_int),
        ("rank", c_size_t),
        ("shape", c_int64 * 10),
        ("element_count", c_size_t),
        ("data", c_void_p),
    )

    def sizes(self):
        return self.shape[: self.rank]

    def set(self, dtype, sizes):
        self.dtype, self.rank = helper.np_dtype_to_tensor_dtype(np.dtype(dtype)), len(sizes)
        self.shape[: self.rank] = sizes

    def numpy(self):
        """Over the same memory."""
        dtype = helper.tensor_dtype_to_np_dtype(self.dtype)
        memory = (ctypes.c_char * (self.element_count * dtype.itemsize)).from_address(
            self.data or 0
        )
        return np.frombuffer(memory, dtype).reshape(self.sizes())


class Call(capi.Struct):
    _fields_ = (
        ("struct_size", c_size_t),
        ("inputs", POINTER(Operand)),
        ("input_count", c_size_t),
        ("outputs", POINTER(Operand)),
        ("output_count", c_size_t),
        ("attributes", POINTER(Attribute)),
        ("attribute_count", c_size_t),
        ("opset", c_int64),
        ("is_run", c_bool),
    )


Callback = ctypes.CFUNCTYPE(c_int, POINTER(Call), c_void_p)


class Definition(capi.Struct):
    """The leading fields of linnet_operator_definition."""

    _fields_ = (
        ("struct_size", c_size_t),
        ("domain", c_char_p),
        ("name", c_char_p),
        ("min_inputs", c_size_t),
        ("max_inputs", c_size_t),
        ("min_outputs", c_size_t),
        ("max_outputs", c_size_t),
        ("attributes", POINTER(Attribute)),
        ("attribute_count", c_size_t),
        ("required_attribute_count", c_size_t),
        ("infer", Callback),
        ("compute", Callback),
    )


def array_of(kind, values):
    return (kind * len(values))(*values)


class Scope(contextlib.ExitStack):
    """Destroys the handles that it makes."""

    def __init__(self, operators=None):
        super().__init__()
        self.operators = operators

    def make(self, kind, function, *args):
        handle = capi.make(function, *args)
        self.callback(capi.call, f"linnet_{kind}_destroy", handle)
        return handle

    def tensor(self, array):
        shape = np.array(array.shape, np.int64), array.ndim
        if array.dtype.kind in "OU":
            texts = array_of(c_char_p, [text.encode() for text in array.flat])
            arguments = *shape, texts, None, len(texts)
            return self.make("tensor", "linnet_tensor_create_strings", *arguments)
        proto = numpy_helper.from_array(array)
        arguments = proto.data_type, *shape, proto.raw_data, len(proto.raw_data), None
        return self.make("tensor", "linnet_tensor_create_from", *arguments)

    def attribute(self, proto, graph=None):
        name, value = proto.name.encode(), helper.get_attribute_value(proto)
        match proto.type:
            case AttributeProto.INT:
                return Attribute(name, 1, integer=value)
            case AttributeProto.FLOAT:
                return Attribute(name, 2, real=value)
            case AttributeProto.STRING:
                return Attribute(name, 3, text=value, count=len(value))
            case AttributeProto.INTS:
                return Attribute(name, 4, integers=array_of(c_int64, value), count=len(value))
            case AttributeProto.FLOATS:
                return Attribute(name, 5, reals=array_of(c_float, value), count=len(value))
            case AttributeProto.STRINGS:
                return Attribute(name, 6, texts=array_of(c_char_p, value), count=len(value))
            case AttributeProto.TENSOR:
                return Attribute(name, 7, tensor=self.tensor(numpy_helper.to_array(value)))
        return Attribute(name, 8, graph=Graph(self, value, graph.opsets, graph).handle)

    def model_options(self, device):
        return ModelOptions(device=device.encode(), threads=1, operators=self.operators)

    def load(self, model, device):
        data = model.SerializeToString()
        options = self.model_options(device)
        return self.make("model", "linnet_model_load_memory", data, len(data), options)

    def build(self, model, device):
        opsets = {opset.domain: opset.version for opset in model.opset_import}
        graph = Graph(self, model.graph, opsets).handle
        return self.make("model", "linnet_graph_compile", graph, self.model_options(device))

    def run(self, model, inputs):
        session = self.make("session", "linnet_session_create", model, None)
        named = [NamedTensor(name.encode(), self.tensor(array)) for name, array in inputs.items()]
        outputs = (c_void_p * capi.make("linnet_session_output_count", session))()
        arguments = array_of(NamedTensor, named), len(named), None, len(outputs), outputs
        capi.call("linnet_session_run", session, *arguments)
        for output in outputs:
            self.callback(capi.call, "linnet_tensor_destroy", output)
        return [Tensor("copy", output).numpy() for output in outputs]


class Graph:
    """A GraphProto, added node by node."""

    def __init__(self, scope, proto, opsets, outer=None):
        self.scope, self.opsets, self.outer, self.values = scope, opsets, outer, {"": 0}
        options = GraphOptions(opset=opsets.get("", 1), operators=scope.operators)
        self.handle = scope.make("graph", "linnet_graph_create", options)
        for port in proto.input:
            self.values[port.name] = self.add_input(port.name, port.type.tensor_type)
        for constant in proto.initializer:
            tensor = scope.tensor(numpy_helper.to_array(constant))
            self.values[constant.name] = capi.make("linnet_graph_add_constant", self.handle, tensor)
        for node in proto.node:
            self.add_node(node)
        for port in proto.output:
            capi.call("linnet_graph_add_output", self.handle, port.name, self.value(port.name))

    def value(self, name):
        if name not in self.values:
            outer = self.outer.handle, self.outer.value(name)
            self.values[name] = capi.make("linnet_graph_add_capture", self.handle, *outer)
        return self.values[name]

    def add_input(self, name, declared):
        axes = declared.shape.dim
        shape = [axis.dim_value if axis.HasField("dim_value") else VARIES for axis in axes]
        names = array_of(c_char_p, [axis.dim_param.encode() for axis in axes])
        arguments = declared.elem_type or TensorProto.FLOAT, array_of(c_int64, shape), names
        return capi.make("linnet_graph_add_input", self.handle, name, *arguments, len(shape))

    def add_node(self, node):
        attributes = [self.scope.attribute(attribute, self) for attribute in node.attribute]
        options = NodeOptions(
            attributes=array_of(Attribute, attributes),
            attribute_count=len(attributes),
            domain=node.domain.encode(),
            opset=self.opsets[node.domain] if node.domain else 0,
        )
        inputs = array_of(c_uint64, [self.value(name) for name in node.input])
        outputs = (c_uint64 * len(node.output))()
        arguments = inputs, len(inputs), options, outputs, len(outputs)
        capi.call("linnet_graph_add_node", self.handle, node.op_type, *arguments)
        self.values |= {
            name: value for name, value in zip(node.output, outputs, strict=True) if name
        }
