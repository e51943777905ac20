#include "tasks/speech/mapped_family.h"

#include <algorithm>

namespace linnet {
namespace {

class MappedFamily : public VoiceFamily {
 public:
  MappedFamily(std::shared_ptr<const VoiceFamily> inner, PhonemeMap map)
      : inner_(std::move(inner)), map_(std::move(map)) {
    for (const auto& entry : map_) longest_ = std::max(longest_, entry.first.size());
  }

  std::u32string respelled(std::u32string_view ipa) const override {
    std::u32string mapped;
    while (!ipa.empty()) {
      size_t length = std::min(longest_, ipa.size());
      while (length > 1 && !map_.contains(ipa.substr(0, length))) --length;
      const auto found = map_.find(ipa.substr(0, length));
      mapped += found != map_.end() ? found->second : ipa.substr(0, length);
      ipa.remove_prefix(length);
    }
    return inner_->respelled(mapped);
  }

  Traits traits() const override { return inner_->traits(); }
  PieceLimits limits(double speed) const override { return inner_->limits(speed); }
  void check(const Voice& voice, const Model& model) const override { inner_->check(voice, model); }

  std::vector<ModelInput> inputs(const VoiceConfig& config, const Model& model,
                                 const Utterance& utterance,
                                 const VoiceControls& controls) const override {
    return inner_->inputs(config, model, utterance, controls);
  }

  Range kept(std::span<const float> audio, const Utterance& utterance,
             const VoiceControls& controls) const override {
    return inner_->kept(audio, utterance, controls);
  }

 private:
  std::shared_ptr<const VoiceFamily> inner_;
  PhonemeMap map_;
  size_t longest_ = 1;
};

}  // namespace

std::shared_ptr<const VoiceFamily> with_phoneme_map(std::shared_ptr<const VoiceFamily> family,
                                                    PhonemeMap map) {
  return std::make_shared<MappedFamily>(std::move(family), std::move(map));
}

}  // namespace linnet
