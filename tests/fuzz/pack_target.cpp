#include <spdlog/spdlog.h>
#include <xxhash.h>

#include <cstring>
#include <sstream>

#include "pipe/compile/compile.h"
#include "pipe/engine/inspect.h"
#include "pipe/pack/reuse.h"
#include "tests/fixtures/temporary_folder.h"
#include "tests/fuzz/parts.h"
#include "tests/fuzz/targets.h"

namespace coild::tests {
namespace {

/// Follows docs/pack-format.md as far as the bytes do.
std::string with_hashes_mended(std::string file) {
    constexpr std::size_t header_bytes = 24, entry_bytes = 28;
    const auto number = [&](std::size_t at, std::size_t bytes) {
        std::uint64_t value = 0;
        std::memcpy(&value, &file[at], bytes);
        return value;
    };
    const auto mend = [&](std::size_t at, std::uint64_t offset, std::uint64_t bytes) {
        if (offset > file.size() || bytes > file.size() - offset) return;
        const std::uint64_t hash = XXH3_64bits(&file[offset], bytes);
        std::memcpy(&file[at], &hash, sizeof hash);
    };
    if (file.size() < header_bytes) return file;
    const std::size_t table_end = std::min(file.size(), header_bytes + number(12, 4));
    for (std::size_t at = header_bytes; at + entry_bytes <= table_end;
         at += entry_bytes + number(at + 24, 4))
        mend(at + 16, number(at, 8), number(at + 8, 8));
    mend(16, header_bytes, number(12, 4));
    return file;
}

void write_sections(const std::filesystem::path& path, std::string_view input) {
    const std::map<std::string, InputPart> parts = parts_of(input);
    std::vector<std::string> names;
    names.reserve(parts.size());
    for (const auto& [name, part] : parts) names.push_back(name);
    pipe::ContainerWriter writer(path, names);
    for (const auto& [name, part] : parts) writer.add(name, part.text + part.filler);
    writer.commit();
}

/// What a start does on the host, for a device that takes the CPU's kernels.
void load_buffers(const std::shared_ptr<const pipe::Pack>& pack, const model::Model& opened) {
    const pipe::Layout layout{.context = opened.graph.context,
                              .width = opened.graph.width(),
                              .vocabulary = opened.graph.vocabulary(),
                              .tokens = static_cast<std::uint32_t>(opened.tokenizer.size()),
                              .weights = pack->manifest().formats(opened.graph),
                              .kv_blocks = 1,
                              .depth = 1,
                              .max_tasks = 1,
                              .max_rows = 1,
                              .max_logit_rows = 1,
                              .matmul_rows = 1,
                              .attention_rows = 1};
    const pipe::Plan plan = pipe::compile(opened.graph, layout);
    pack->kernels_for(plan, {});
    pipe::Source source(opened);
    source.reuse_buffers = std::bind_front(pipe::reuse_packed_buffers, pack);
    for (const pipe::Recipe& recipe : source.recipes(plan)) {
        std::vector<std::byte> buffer(plan.buffers[recipe.buffer].bytes);
        recipe.read(buffer);
    }
}

}  // namespace

/// A pack as it is on the disk, or else its sections as parts. Either way its hashes are right.
void fuzz_pack(std::string_view input) {
    static const TemporaryFolder folder;
    spdlog::set_level(spdlog::level::err);
    const std::filesystem::path path = folder.path() / "model.pack";
    if (input.starts_with('C'))
        write_file(path, with_hashes_mended(std::string(input)));
    else
        write_sections(path, input);

    std::ostringstream description;
    pipe::inspect_pack(path, input.size() % 2 == 0, description);
    const auto pack = std::make_shared<const pipe::Pack>(path);
    load_buffers(pack, model::open_model(pack->name(), pack->files(), model::Checkpoint(pack)));
}

}  // namespace coild::tests
