#include "model/hub/names.h"

#include <strings.h>

#include <algorithm>
#include <cctype>
#include <filesystem>
#include <functional>

#include "model/gguf/gguf_parts.h"
#include "model/io/error.h"
#include "model/tokenizer/pattern.h"

namespace coild::model {
namespace {

/// The end of a file's name from its quantisation on, such as UD-Q4_K_XL, or else the whole name.
std::string quant_of(const std::string& file) {
    static const Pattern quant(
        R"((?i)^(UD-)?(I?Q\d|TQ\d|BF16|FP?16|FP?32|MXFP4)\w*(\.|-\d{5}-of-|-imat|$))");
    std::string name = std::filesystem::path(file).filename();
    for (std::size_t start = 0; start < name.size(); start++) {
        const bool starts_word =
            start == 0 || std::string_view("-._").find(name[start - 1]) != std::string::npos;
        if (!starts_word || !quant.found_in(std::string_view(name).substr(start))) continue;
        std::string found = name.substr(start, name.find_first_of("-.", start + 3) - start);
        for (char& letter : found) letter = static_cast<char>(std::toupper(letter));
        return found;
    }
    return name;
}

}  // namespace

HubName::HubName(std::string_view name) : repository(name.substr(0, name.find(':'))) {
    if (repository.size() < name.size()) quant = name.substr(repository.size() + 1);
}

// The cache writes a slash as two hyphens, so a name with two hyphens could collide with another.
bool HubName::is_valid() const {
    return is_plain_path(repository) && std::ranges::count(repository, '/') <= 1 &&
           repository.find("--") == std::string::npos && (quant.empty() || is_plain_path(quant));
}

bool is_plain_path(std::string_view text) {
    const auto allowed = [](unsigned char c) {
        return std::isalnum(c) != 0 ||
               std::string_view("-_./+").find(static_cast<char>(c)) != std::string_view::npos;
    };
    const std::string enclosed = fmt::format("/{}/", text);
    return text.size() <= 200 && std::ranges::all_of(text, allowed) &&
           enclosed.find("//") == std::string::npos && enclosed.find("/.") == std::string::npos;
}

std::vector<std::string> gguf_models(std::span<const std::string> files) {
    // These hold a vision tower and an importance matrix.
    static const Pattern no_model(R"((?i)mmproj|(^|/)imatrix[^/]*$|\.imatrix\.gguf$)");
    std::vector<std::string> models;
    for (const std::string& file : files) {
        if (file.ends_with(".gguf") && is_plain_path(file) && !no_model.found_in(file) &&
            !is_later_gguf_part(file))
            models.push_back(file);
    }
    std::ranges::sort(models);
    return models;
}

bool picks(std::string_view quant, const std::string& file) {
    return quant.empty() || quant == file ||
           strcasecmp(std::string(quant).c_str(), quant_of(file).c_str()) == 0;
}

std::vector<std::string> picked_files(std::string_view quant, std::span<const std::string> models) {
    if (std::ranges::count(models, quant) != 0) return {std::string(quant)};
    std::vector<std::string> files;
    std::ranges::copy_if(models, std::back_inserter(files), std::bind_front(picks, quant));
    return files;
}

std::string gguf_name(const std::string& repository, const std::string& file,
                      std::span<const std::string> models) {
    const std::string quant = quant_of(file);
    const auto picked = std::ranges::count_if(models, std::bind_front(picks, quant));
    return repository + ':' + (picked > 1 ? file : quant);
}

void fail_as_ambiguous(std::string_view name, std::span<const std::string> choices) {
    fail("{} could be any of these; name one: {}.", printable(name), fmt::join(choices, ", "));
}

}  // namespace coild::model
