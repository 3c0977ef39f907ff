#pragma once

#include "model/loader/model.h"

namespace coild::model {

/// Sets `model.embedding` from the files of sentence-transformers. What coild does not implement
/// is an error in an encoder, and a warning in a decoder, which has other uses.
void read_embedding_config(Model& model);

}  // namespace coild::model
