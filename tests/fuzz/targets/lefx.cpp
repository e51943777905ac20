// An extension of the voice that the fixtures extend.
#include <array>
#include <string_view>

#include "engine/open_source.h"
#include "formats/lefx/overlay.h"
#include "formats/packed_folder.h"
#include "fuzz/checksums.h"
#include "fuzz/models.h"
#include "fuzz/target.h"
#include "tasks/speech/lexicon.h"

namespace linnet::fuzz {
namespace {

void fuzz_lefx(std::string_view bytes) {
  static const auto base = lef::Reader::open(LINNET_FUZZ_VOICE);
  const auto extension = lefx::Extension::copying("input", with_lef_checksums(bytes));
  if (const auto lexicon = extension->lexicon()) attempt([&] { Lexicon::parse(*lexicon); });
  const std::array requests = {lefx::Request{extension}};
  const auto active =
      lefx::Attachments("base", base).with(requests).active([](const lefx::Extension&) {
        return true;
      });
  if (extension->changes_model()) run_model(source_in(folder_of(lefx::overlay(base, active))));
}

const Registration kRegistration("lefx", fuzz_lefx);

}  // namespace
}  // namespace linnet::fuzz
