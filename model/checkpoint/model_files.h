// The small files that describe a model: everything in its folder but the weights.
#pragma once

#include <array>
#include <cstdint>
#include <filesystem>
#include <map>
#include <string>

#include "model/io/json_file.h"

namespace coild::model {

/// File names, and the content of each.
using ModelFiles = std::map<std::string, std::string>;

inline constexpr JsonLimits model_file_limits{.max_bytes = 64 << 20};

/// The files that say more about a model of any kind, if it has them.
inline constexpr std::array optional_files{"generation_config.json", "tokenizer_config.json",
                                           "special_tokens_map.json", "chat_template.jinja",
                                           "chat_template.json"};

/// If a model has the first, these say how sentence-transformers makes its embeddings.
inline constexpr std::array embedding_files{"modules.json", "sentence_bert_config.json",
                                            "1_Pooling/config.json"};

/// The files that stand in for a tokenizer.json.
inline constexpr std::array vocab_files{"added_tokens.json", "vocab.json", "merges.txt"};

/// The keys under which tokenizer_config.json and special_tokens_map.json name special tokens.
inline constexpr std::array special_token_keys{"bos_token", "eos_token", "unk_token", "sep_token",
                                               "pad_token", "cls_token", "mask_token"};

/// Reads those of the files that the folder has and that coild uses.
ModelFiles read_model_files(const std::filesystem::path& folder);

/// Parses one of the files, which errors call `origin`/`name`. If it is missing, it reads as an
/// empty object.
JsonFile parse_model_file(const std::string& origin, const ModelFiles& files,
                          const std::string& name);

}  // namespace coild::model
