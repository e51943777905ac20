// What linnet/language.h defines for the other models of text and speech.
#pragma once

#include <memory>
#include <string>

#include "linnet/language.h"
#include "text/tokenizer.h"

namespace linnet::api {

std::string storage_of(linnet_weights weights);  // as CheckpointOptions takes it

linnet_tokenizer* publish_tokenizer(std::shared_ptr<const Tokenizer> tokenizer);

}  // namespace linnet::api
