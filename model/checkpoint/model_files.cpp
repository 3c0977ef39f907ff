#include "model/checkpoint/model_files.h"

#include "model/io/file.h"

namespace coild::model {

ModelFiles read_model_files(const std::filesystem::path& folder) {
    ModelFiles files;
    const auto read = [&](const char* name) {
        if (!exists(folder / name)) return false;
        files[name] = read_text_file(folder / name, model_file_limits.max_bytes);
        return true;
    };
    read("config.json");
    for (const char* name : optional_files) read(name);
    for (const char* name : embedding_files) read(name);
    if (!read("tokenizer.json")) {
        for (const char* name : vocab_files) read(name);
    }
    return files;
}

JsonFile parse_model_file(const std::string& origin, const ModelFiles& files,
                          const std::string& name) {
    const auto file = files.find(name);
    return {file == files.end() ? "{}" : std::string_view(file->second),
            (std::filesystem::path(origin) / name).string()};
}

}  // namespace coild::model
