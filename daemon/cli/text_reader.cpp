#include "daemon/cli/text_reader.h"

#include <fmt/core.h>
#include <sys/stat.h>

#include <algorithm>
#include <cstring>
#include <stdexcept>

#include "model/io/utf8.h"

namespace coild::daemon {
namespace {

/// A piece may grow to this many times its usual size in order to end between two words.
constexpr std::size_t max_piece_stretch = 32;

/// Where a word ends in `text`, at or after `from`. That is at a space or a line end that follows
/// something visible.
std::size_t find_word_end(std::string_view text, std::size_t from) {
    for (const char separator : {' ', '\n'}) {
        for (std::size_t at = text.find(separator, from); at != std::string_view::npos;
             at = text.find(separator, at + 1)) {
            // A character outside ASCII might be a space. The only one that counts as visible here
            // is the full stop of Chinese and Japanese.
            const std::string_view before = text.substr(0, at);
            if ((before.back() > ' ' && before.back() < 0x7f) || before.ends_with("\u3002"))
                return at;
        }
    }
    return std::string_view::npos;
}

}  // namespace

TextReader::TextReader(const std::string& path, std::size_t piece_bytes)
    : name_(path == "-" ? "standard input" : path),
      file_(path == "-" ? stdin : std::fopen(path.c_str(), "rbe"),
            [](std::FILE* file) { return file == stdin ? 0 : std::fclose(file); }),
      piece_bytes_(piece_bytes) {
    if (!file_)
        throw std::runtime_error(fmt::format("Cannot open {}: {}.", name_, std::strerror(errno)));
    struct stat status {};
    if (fstat(fileno(file_.get()), &status) == 0 && S_ISREG(status.st_mode))
        file_bytes_ = static_cast<std::uint64_t>(status.st_size);
}

std::string TextReader::next() {
    // The last two bytes stay behind until the end, since they may be the last line's ending.
    const std::size_t reach = piece_bytes_ * max_piece_stretch;
    fill(reach + 2);
    std::size_t cut = find_word_end(std::string_view(text_).substr(0, reach), piece_bytes_);
    if (cut == std::string_view::npos) {
        cut = std::min(reach, text_.size());
        for (int back = 0; back < 3 && (text_[cut] & 0xc0) == 0x80; ++back) --cut;
    }
    std::string piece = text_.substr(0, cut);
    text_.erase(0, cut);
    check_utf8(piece);
    return piece;
}

std::string TextReader::rest(std::uint64_t max_bytes) {
    std::string text;
    for (std::string piece = next(); !piece.empty(); piece = next()) {
        text += piece;
        if (text.size() > max_bytes) {
            throw std::runtime_error(fmt::format(
                "The text of {} is longer than {} bytes (max_line_bytes).", name_, max_bytes));
        }
    }
    return text;
}

void TextReader::fill(std::size_t bytes) {
    while (!ended_ && text_.size() < bytes) {
        const int byte = std::getc(file_.get());
        if (byte == EOF) {
            if (std::ferror(file_.get())) {
                throw std::runtime_error(
                    fmt::format("Cannot read {}: {}.", name_, std::strerror(errno)));
            }
            if (text_.ends_with('\n')) text_.pop_back();
            ended_ = true;
            break;
        }
        if (byte == '\n' && text_.ends_with('\r')) text_.pop_back();
        text_ += static_cast<char>(byte);
        if (++bytes_read_ == 3 && text_ == "\xef\xbb\xbf") text_.clear();
    }
}

void TextReader::check_utf8(const std::string& piece) {
    const std::string_view valid(piece.data(), model::valid_utf8_length(piece));
    line_ += static_cast<std::uint64_t>(std::ranges::count(valid, '\n'));
    if (valid.size() == piece.size()) return;
    throw std::runtime_error(
        fmt::format("Line {} of {} is not UTF-8. Convert it with iconv.", line_, name_));
}

}  // namespace coild::daemon
