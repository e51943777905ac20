#include <string_view>

#include "engine/open_source.h"
#include "formats/lef/reader.h"
#include "formats/packed_folder.h"
#include "fuzz/checksums.h"
#include "fuzz/models.h"
#include "fuzz/target.h"

namespace linnet::fuzz {
namespace {

void fuzz_lef(std::string_view bytes) {
  const auto reader = lef::Reader::copying("input", with_lef_checksums(bytes));
  attempt([&] { reader->verify(); });  // the hash is not mended, but is compared last
  run_model(source_in(folder_of(reader)));
}

const Registration kRegistration("lef", fuzz_lef);

}  // namespace
}  // namespace linnet::fuzz
