#pragma once

#include <string>
#include <vector>

#include "calls.h"
#include "linnet/model.h"

namespace linnet::python {

using ModelHandle = Handle<linnet_model, linnet_model_destroy>;
using SessionHandle = Handle<linnet_session, linnet_session_destroy>;

nb::dict port_record(const linnet_port& port);

// A model, and a session for each thread that has run it at one time.
class Model {
 public:
  explicit Model(ModelHandle handle);

  nb::dict describe() const;
  nb::dict metadata() const;

  // The outputs with these `names`, or for None, all of them.
  nb::list run(const nb::dict& feeds, nb::handle names, uint64_t seed);

 private:
  ModelHandle handle_;
  std::vector<linnet_port> inputs_;
  std::vector<linnet_port> outputs_;
  IdlePool<SessionHandle> sessions_;
};

}  // namespace linnet::python
