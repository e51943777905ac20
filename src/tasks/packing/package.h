// A model that is being packed, in memory.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "formats/lef/graph.h"
#include "formats/lef/writer.h"
#include "formats/packed_folder.h"

namespace linnet::packing {

struct Package {
  // Views of it as it is now. Their tensors are the very Constants of `tensors`, whatever `coded`
  // holds.
  std::shared_ptr<const lef::Provider> provider() const;
  ModelPath folder() const { return folder_of(provider()); }
  Manifest manifest() const { return Manifest::of(folder()); }
  std::shared_ptr<const ModelSource> source() const;  // what samples run on

  // Simplifies the model, and makes it the graph. Its constants become the tensors, or join them if
  // the model is rebuilt. Gives those, with their uses in `model`. If no stored graph can hold it,
  // this changes nothing, and gives nothing but the `obstacle`.
  std::optional<std::vector<lef::GraphTensor>> set_graph(ImportedModel& model,
                                                         std::string* obstacle = nullptr);
  void set_graph(const lef::GraphParts& parts);

  // A source's model, with the work on large constants left in its graph that would make the file
  // larger. Edit that of source(), and then give it to set_graph().
  ImportedModel import(const ModelSource& model) const;

  void write(lef::Writer& writer) const;  // all but the commit

  std::string name;  // for messages
  lef::Metadata metadata;
  std::map<std::string, lef::Bytes, std::less<>> files;
  std::map<std::string, lef::StoredGraph, std::less<>> graphs;

  NamedConstants tensors;          // as the source has them
  std::vector<std::string> order;  // the names of those that the graph reads, by first use
  // What is written in place of a tensor. The others are written as they are.
  std::map<std::string, lef::CodedTensor, std::less<>> coded;

  std::shared_ptr<const ModelSource> original;  // what source() stands for
  uint64_t original_bytes = 0;                  // of the files that were read
};

// What samples run on, for any packed folder: its graph, or for an ONNX decoder the step that
// `generate` runs.
std::shared_ptr<const ModelSource> subject_in(const ModelPath& folder);

}  // namespace linnet::packing
