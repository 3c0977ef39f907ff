#include "model/tokenizer/character_map.h"

#include <openssl/evp.h>
#include <utf8proc.h>

#include <cstring>

#include "model/io/utf8.h"

namespace coild::model {

CharacterMap::CharacterMap(JsonValue encoded) {
    const std::string& text = encoded.text();
    std::string bytes(text.size(), '\0');
    const int size = EVP_DecodeBlock(reinterpret_cast<unsigned char*>(bytes.data()),
                                     reinterpret_cast<const unsigned char*>(text.data()),
                                     static_cast<int>(text.size()));
    std::uint32_t trie_bytes = 0;
    if (size >= 4) std::memcpy(&trie_bytes, bytes.data(), 4);
    if (trie_bytes == 0 || trie_bytes % 4 != 0 || trie_bytes > static_cast<std::size_t>(size) - 4)
        encoded.refuse("it is not SentencePiece's table in base64");
    trie_.resize(trie_bytes / 4);
    std::memcpy(trie_.data(), &bytes[4], trie_bytes);
    replacements_ = bytes.substr(4 + std::size_t{trie_bytes}, size - 4 - trie_bytes);
    constexpr std::size_t max_replacement_bytes = 64;
    std::size_t run = 0;
    for (const char byte : replacements_) {
        run = byte == 0 ? 0 : run + 1;
        if (run > max_replacement_bytes)
            encoded.refuse("a replacement in it is longer than the limit of 64 bytes");
    }
}

std::string CharacterMap::operator()(std::string_view text) const {
    std::string result;
    const auto add = [&](std::string_view grapheme) {
        if (const auto whole = grapheme.size() < 6 ? find(grapheme) : std::nullopt) {
            result += *whole;
            return;
        }
        while (!grapheme.empty()) {
            const std::string_view character = character_at(grapheme, 0);
            result += find(character).value_or(character);
            grapheme.remove_prefix(character.size());
        }
    };
    utf8proc_int32_t state = 0, previous = 0;
    std::size_t start = 0;
    for (std::size_t at = 0; at < text.size(); at += character_at(text, at).size()) {
        const auto point = static_cast<utf8proc_int32_t>(code_point_of(character_at(text, at)));
        if (at != 0 && utf8proc_grapheme_break_stateful(previous, point, &state)) {
            add(text.substr(start, at - start));
            start = at;
        }
        previous = point;
    }
    add(text.substr(start));
    return repair_utf8(result);  // A damaged table may hold anything.
}

// A unit of the trie has its label in the low byte, a flag for a leaf in bit 8, and from bit 10 on
// the offset of its children, which bit 9 scales by 256. A leaf has bit 31 set.
std::optional<std::string_view> CharacterMap::find(std::string_view text) const {
    const auto offset = [](std::uint32_t unit) { return unit >> 10 << ((unit & 0x200) >> 6); };
    std::uint32_t node = offset(trie_[0]);
    for (const unsigned char byte : text) {
        node ^= byte;
        if (byte == 0 || node >= trie_.size() || (trie_[node] & 0x800000ff) != byte) break;
        const bool has_leaf = (trie_[node] & 0x100) != 0;
        node ^= offset(trie_[node]);
        if (!has_leaf) continue;
        if (node >= trie_.size() || (trie_[node] & 0x7fffffff) >= replacements_.size()) break;
        return &replacements_[trie_[node] & 0x7fffffff];
    }
    return std::nullopt;
}

}  // namespace coild::model
