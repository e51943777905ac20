// A bare vocabulary does not say how to split a text. These supply the settings and the added
// tokens that tokenizer.json would have held.
#pragma once

#include "text/tokenizers/description.h"

namespace linnet::tokenizers {

// For vocab.json and vocab.txt, from the configs beside them.
void describe_family(Description& description);

// For vocab.bin.
void describe_blueprint(Description& description);

}  // namespace linnet::tokenizers
