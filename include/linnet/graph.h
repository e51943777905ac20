// Graphs built node by node, and custom operators. base.h states the conventions.
#ifndef LINNET_GRAPH_H
#define LINNET_GRAPH_H

#include "linnet/model.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct linnet_graph linnet_graph;

// In a shape, any negative size is one that may change from run to run.
#define LINNET_SIZE_VARIES (-1)

// ---- Attributes

typedef enum linnet_attribute_kind LINNET_INT_ENUM {
  LINNET_ATTRIBUTE_INTEGER = 1,  // also a flag, or a linnet_dtype as for Cast's "to"
  LINNET_ATTRIBUTE_REAL = 2,
  LINNET_ATTRIBUTE_TEXT = 3,
  LINNET_ATTRIBUTE_INTEGERS = 4,
  LINNET_ATTRIBUTE_REALS = 5,
  LINNET_ATTRIBUTE_TEXTS = 6,
  LINNET_ATTRIBUTE_TENSOR = 7,
  LINNET_ATTRIBUTE_GRAPH = 8
} linnet_attribute_kind;

// A setting of a node. Only the field that `kind` names is read. These come in arrays, so this
// struct never grows.
typedef struct linnet_attribute {
  const char* name;
  linnet_attribute_kind kind;
  float real;
  int64_t integer;
  const char* text;
  const int64_t* integers;
  const float* reals;
  const char* const* texts;
  size_t count;  // of a list; or the bytes of `text`, which may be 0 if a zero byte ends it
  const linnet_tensor* tensor;
  const linnet_graph* graph;  // a branch of If, or the body of Loop or Scan, as it is now
} linnet_attribute;

// ---- Custom operators
//
// A linnet_operators is Linnet's own operators and those added to it. Give it in the options of a
// model or a graph, which keep the operators that it has at that moment.

// A dense, row-major input or output. An element of fewer than 8 bits takes a whole byte here, and
// is sign-extended. Strings are refused. These come in arrays, so this struct never grows.
typedef struct linnet_operand {
  linnet_dtype dtype;  // LINNET_DTYPE_UNDEFINED for an input that is left out
  size_t rank;
  int64_t shape[LINNET_MAX_RANK];
  size_t element_count;  // 0 while a size varies
  void* data;            // aligned to its type; never write an input's
} linnet_operand;

// All that this points to is valid during the callback.
typedef struct linnet_operator_call {
  size_t struct_size;
  const linnet_operand* inputs;
  size_t input_count;  // without those left out at the end
  linnet_operand* outputs;
  size_t output_count;
  const linnet_attribute* attributes;  // all of the definition's, in its order
  size_t attribute_count;
  int64_t opset;  // the version of its domain that the model or the node states
  bool is_run;    // false while a graph is built or a model loaded
} linnet_operator_call;

// Called on any thread, and on several at once. To fail, `return linnet_set_last_error(status,
// "why");`: the function that led to the call returns that status, and names the node and the why.
typedef linnet_status (*linnet_operator_callback)(const linnet_operator_call* call, void* user);

// Which elements of its data inputs an operator reads. Unless that is any, the operator must be
// pure, and may be called on pieces of them: a node with one output then lets a model stream.
typedef enum linnet_operator_access LINNET_INT_ENUM {
  LINNET_ACCESS_ANY = 0,
  // The same position. The data inputs and the outputs all have one shape.
  LINNET_ACCESS_ELEMENTWISE = 1,
  // Position i of window_axis reads from i - window_before to i + window_after. The data inputs and
  // the outputs have one rank, and one size along that axis. Pieces overlap, so treat the ends of
  // each as the ends of the whole.
  LINNET_ACCESS_WINDOW = 2
} linnet_operator_access;

typedef struct linnet_operator_definition {
  size_t struct_size;
  const char* domain;  // one of your own, such as "com.example"; null or "" is ONNX's
  const char* name;

  // Inputs past min_inputs may be left out. A maximum of SIZE_MAX makes a list without gaps.
  size_t min_inputs;
  size_t max_inputs;
  size_t min_outputs;
  size_t max_outputs;

  // The names, kinds and default values of all that it accepts; a node with any other is refused.
  // The first required_attribute_count have no default. A tensor's may be null. None is a graph.
  const linnet_attribute* attributes;
  size_t attribute_count;
  size_t required_attribute_count;

  // Checks the inputs, and sets the dtype, rank and shape of each output. They come as those of the
  // first input, which they keep if this is null.
  //
  // It is called when a node is added or loaded. Only constant inputs have data then, and sizes
  // that vary are negative: equal ones are the same size, while others may or may not be. Copy such
  // a size to an output that shares it, and give LINNET_SIZE_VARIES for one that must be computed.
  //
  // It is called again before each `compute`, with all sizes and data, and must give all sizes. If
  // it contradicts its first answer, the run fails.
  linnet_operator_callback infer;

  // Writes every element of the outputs, which overlap no input. It is not called if all are empty,
  // and may not be if nothing reads them.
  linnet_operator_callback compute;

  void* user;
  linnet_release_callback release;  // follows the last model or graph that has the operator

  // Its outputs follow from its inputs and attributes alone. Equal nodes may then be merged, and
  // one with constant inputs computed when it is added or loaded.
  bool is_pure;
  linnet_operator_access access;
  size_t data_input_count;  // `access` is about this many leading inputs; the others come whole
  int64_t window_axis;      // negative counts from the end
  int64_t window_before;
  int64_t window_after;
} linnet_operator_definition;

// One input, one output, and nothing promised.
#define LINNET_OPERATOR_DEFINITION_INIT \
  {sizeof(linnet_operator_definition),  \
   NULL,                                \
   NULL,                                \
   1,                                   \
   1,                                   \
   1,                                   \
   1,                                   \
   NULL,                                \
   0,                                   \
   0,                                   \
   NULL,                                \
   NULL,                                \
   NULL,                                \
   NULL,                                \
   false,                               \
   LINNET_ACCESS_ANY,                   \
   1,                                   \
   0,                                   \
   0,                                   \
   0}

LINNET_API linnet_status linnet_operators_create(linnet_operators** operators);

// Fails if the domain and name are those of an operator added before, or of one of Linnet's. Where
// an ONNX file defines a function of that domain and name, its own function is used.
LINNET_API linnet_status linnet_operators_add(linnet_operators* operators,
                                              const linnet_operator_definition* definition);

LINNET_API linnet_status linnet_operators_destroy(linnet_operators* operators);

// ---- Building a graph
//
// A call that fails leaves the graph as it was. A graph is for one call at a time, but several may
// compile or optimise it, or take it as an attribute, at once; a call that breaks this rule fails.

// A value of one graph. It needs no destroying, and every other graph refuses it.
typedef uint64_t linnet_value;

#define LINNET_NO_VALUE ((linnet_value)0)

typedef struct linnet_graph_options {
  size_t struct_size;
  const char* name;                   // for messages; null is "graph"
  int64_t opset;                      // the version of ONNX's operators that its nodes follow
  const linnet_operators* operators;  // null for Linnet's own alone
} linnet_graph_options;

#define LINNET_GRAPH_OPTIONS_INIT {sizeof(linnet_graph_options), NULL, 23, NULL}

LINNET_API linnet_status linnet_graph_create(const linnet_graph_options* options,
                                             linnet_graph** graph);
LINNET_API linnet_status linnet_graph_destroy(linnet_graph* graph);

// Each size is fixed, or LINNET_SIZE_VARIES. `size_names` is null, or has for each axis null or a
// name such as "batch". Only a size that varies may have one; those with one name are equal.
LINNET_API linnet_status linnet_graph_add_input(linnet_graph* graph, const char* name,
                                                linnet_dtype dtype, const int64_t* shape,
                                                const char* const* size_names, size_t rank,
                                                linnet_value* value);

// Copies the elements.
LINNET_API linnet_status linnet_graph_add_constant(linnet_graph* graph, const linnet_tensor* tensor,
                                                   linnet_value* value);

typedef struct linnet_node_options {
  size_t struct_size;
  const linnet_attribute* attributes;
  size_t attribute_count;
  const char* domain;  // null or "" is ONNX's
  int64_t opset;       // of that domain; 0 is the graph's for ONNX's, and 1 for any other
  const char* name;    // for messages and profiles; null makes one up
} linnet_node_options;

#define LINNET_NODE_OPTIONS_INIT {sizeof(linnet_node_options), NULL, 0, NULL, 0, NULL}

// Adds the operator `op`, such as "Conv", with inputs, attributes and outputs as ONNX specifies
// them. LINNET_NO_VALUE leaves an input out, and `outputs` may overlap `inputs`.
//
// An unknown operator or attribute gives LINNET_ERROR_NOT_IMPLEMENTED, and a node that ONNX forbids
// LINNET_ERROR_MODEL. Sizes that do not fit give LINNET_ERROR_INVALID_ARGUMENT: now, or if they
// vary, in each run where they do not.
LINNET_API linnet_status linnet_graph_add_node(linnet_graph* graph, const char* op,
                                               const linnet_value* inputs, size_t input_count,
                                               const linnet_node_options* options,
                                               linnet_value* outputs, size_t output_count);

// Lets a branch or a body read a value of `outer`. It can then only be an attribute of a node of
// `outer`. A value from further out must be captured by each graph on the way.
LINNET_API linnet_status linnet_graph_add_capture(linnet_graph* graph, linnet_graph* outer,
                                                  linnet_value outer_value, linnet_value* value);

LINNET_API linnet_status linnet_graph_add_output(linnet_graph* graph, const char* name,
                                                 linnet_value value);

// What is inferred of a value. The name of a size may be a formula, such as "2*n - 1". The pointers
// are valid until the graph is destroyed.
//
// From a node whose rank or axes only a run can tell, as when an input gives ReduceSum its axes,
// values have no rank and LINNET_DTYPE_UNDEFINED, and types and shapes are checked in the first
// run. Such a value can be an output only by way of a Cast, which states its type.
LINNET_API linnet_status linnet_graph_describe_value(linnet_graph* graph, linnet_value value,
                                                     linnet_port* port);

// ---- Optimising and compiling
//
// Neither changes the graph, which may grow and be compiled again. Both take the operators from
// the graph, and not from `options`.

// Optimises the graph as it is now, and makes a model that is independent of it.
LINNET_API linnet_status linnet_graph_compile(const linnet_graph* graph,
                                              const linnet_model_options* options,
                                              linnet_model** model);

// What linnet_graph_compile would make of a graph for the device in `options`. It never changes.
typedef struct linnet_optimization linnet_optimization;

LINNET_API linnet_status linnet_graph_optimize(const linnet_graph* graph,
                                               const linnet_model_options* options,
                                               linnet_optimization** optimization);
LINNET_API linnet_status linnet_optimization_destroy(linnet_optimization* optimization);

// The texts here and below are for people, may change with the version, and are valid until the
// optimization is destroyed. "Before" has constants folded and operators in Linnet's own terms.
typedef struct linnet_optimization_info {
  size_t struct_size;
  const char* text_before;  // a node on each line
  const char* text_after;
  size_t node_count_before;
  size_t node_count_after;
  size_t rewrite_count;
} linnet_optimization_info;

#define LINNET_OPTIMIZATION_INFO_INIT {sizeof(linnet_optimization_info), NULL, NULL, 0, 0, 0}

LINNET_API linnet_status linnet_optimization_get_info(const linnet_optimization* optimization,
                                                      linnet_optimization_info* info);

typedef struct linnet_rewrite_info {
  size_t struct_size;
  const char* rule;     // such as "fuse"
  const char* node;     // where
  const char* refusal;  // why it was not applied, or "" if it was
} linnet_rewrite_info;

#define LINNET_REWRITE_INFO_INIT {sizeof(linnet_rewrite_info), NULL, NULL, NULL}

// In the order in which they were tried.
LINNET_API linnet_status linnet_optimization_get_rewrite(const linnet_optimization* optimization,
                                                         size_t index, linnet_rewrite_info* info);

#ifdef __cplusplus
}
#endif

#endif  // LINNET_GRAPH_H
