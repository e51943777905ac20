#include "backends/webnn/script_host.h"

#include "base/os/script.h"

namespace linnet::webnn {
namespace {

constexpr const char* kService = "webnn";  // bindings/js/src/webnn/service.ts

// A call has a fixed number of arguments, so lists go before it.
void send(std::span<const Host::Bytes> list) {
  for (const std::span<const std::byte> bytes : list) script::call(kService, "add", {bytes});
}

class ScriptHost : public Host {
 public:
  void check(std::string_view json) override { script::call(kService, "check", {json}); }

  GraphId build(std::string_view json, std::span<const Bytes> constants) override {
    send(constants);
    return static_cast<GraphId>(script::call(kService, "build", {json}).number);
  }

  void run(GraphId id, std::span<const Bytes> inputs, std::span<const Bytes> outputs) override {
    send(inputs);
    send(outputs);
    script::call(kService, "run", {static_cast<double>(id), static_cast<double>(inputs.size())});
  }

  void release(GraphId id) noexcept override { script::release(kService, "release", id); }
};

}  // namespace

std::shared_ptr<Host> open_script_host() { return std::make_shared<ScriptHost>(); }

}  // namespace linnet::webnn
