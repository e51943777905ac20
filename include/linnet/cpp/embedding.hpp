// Texts to vectors. See linnet/embedding.h.
#ifndef LINNET_CPP_EMBEDDING_HPP
#define LINNET_CPP_EMBEDDING_HPP

#include <string>
#include <vector>

#include "linnet/cpp/base.hpp"
#include "linnet/cpp/language.hpp"
#include "linnet/cpp/tensor.hpp"
#include "linnet/embedding.h"

namespace linnet {
inline namespace v1 {

// The C structs, with their defaults filled in.
struct EmbedderOptions : linnet_embedder_options {
  EmbedderOptions() : linnet_embedder_options LINNET_EMBEDDER_OPTIONS_INIT {}
};
struct EmbeddingOptions : linnet_embedding_options {
  EmbeddingOptions() : linnet_embedding_options LINNET_EMBEDDING_OPTIONS_INIT {}
};

class Embedder : public Handle<linnet_embedder, linnet_embedder_destroy> {
 public:
  using Handle::Handle;

  static Embedder load(const std::string& name, const EmbedderOptions& options = {}) {
    return Embedder(
        detail::result_of<linnet_embedder*>(linnet_embedder_load, name.c_str(), &options));
  }

  linnet_embedder_info info() const {
    return detail::struct_of<linnet_embedder_info>(linnet_embedder_get_info, get());
  }

  std::vector<float> embed(const std::string& text, const EmbeddingOptions& options = {}) const {
    return embed_all({text}, options).to_vector();
  }
  // [texts, dimensions]
  Tensor embed_all(const std::vector<std::string>& texts,
                   const EmbeddingOptions& options = {}) const {
    const std::vector<const char*> pointers = detail::whole_texts(texts);
    return Tensor::made_by(linnet_embedder_embed, get(), pointers.data(), pointers.size(),
                           &options);
  }
};

}  // namespace v1
}  // namespace linnet

#endif  // LINNET_CPP_EMBEDDING_HPP
