#include "model/update/revision.h"

#include <algorithm>

#include "model/architectures/architecture.h"
#include "model/io/error.h"
#include "model/loader/model.h"
#include "model/update/adapter.h"
#include "model/update/replacement.h"

namespace coild::model {
namespace {

/// Reads a range of a matrix's transpose, by way of the band of columns that holds it.
void read_turned(const Stored& stored, std::uint64_t first, std::span<float> out) {
    const std::vector<std::uint64_t> shape = stored.checkpoint.info(stored.name).shape;
    const std::uint64_t rows = shape[0], columns = shape[1], end = first + out.size();
    check_element_range(stored.name, rows * columns, first, out.size());
    const std::uint64_t first_column = first / rows;
    std::vector<float> band((end + rows - 1) / rows - first_column);
    for (std::uint64_t row = 0; row < rows; ++row) {
        stored.checkpoint.read(stored.name, row * columns + first_column, band);
        for (std::size_t column = 0; column < band.size(); ++column) {
            const std::uint64_t at = (first_column + column) * rows + row;
            if (at >= first && at < end) out[at - first] = band[column];
        }
    }
}

void require_mergeable(const Stored& stored, const std::filesystem::path& adapter) {
    bool usable = !is_quantized(stored.checkpoint.info(stored.name).element);
    std::string reason = "It is quantised.";
    try {
        float probe = 0;
        if (usable) stored.checkpoint.read(stored.name, 0, {&probe, 1});
    } catch (const std::exception& error) {
        usable = false;
        reason = error.what();
    }
    if (usable) return;
    fail(
        "{} cannot be merged, because there are no unquantised source weights for {}. {} Update "
        "with the unquantised checkpoint first.",
        adapter.string(), stored.name, reason);
}

/// The network as the files describe it, whatever has been done since to the model's own copy.
Network described_network(const Model& model) {
    const JsonFile config = parse_model_file(model.origin, model.files, "config.json");
    return find_architecture(config.root()).read_network(config.root(), model.checkpoint);
}

}  // namespace

/// A flat table with an entry for each slot, so that revisions form no chain.
class Revision::Tensors final : public TensorSource {
public:
    explicit Tensors(const Model& model)
        : network_(std::make_shared<Network>(described_network(model))),
          slots_(std::make_shared<Slots>(*network_, model.checkpoint)) {
        for (const auto& [key, slot] : slots_->all()) {
            entries_.emplace(slot.name, Entry{{model.checkpoint, slot.name}});
        }
        // It is part of the network, so it stays, and the model can be opened from any revision.
        if (model.checkpoint.contains(rotary_divisors)) {
            entries_.emplace(rotary_divisors, Entry{{model.checkpoint, rotary_divisors}});
        }
    }

    /// These return the names of the tensors that they change.
    std::set<std::string> replace(const std::filesystem::path& path) {
        std::set<std::string> touched;
        for (auto& [name, stored] : open_replacement(path, *network_, *slots_)) {
            entries_.at(name) = {std::move(stored)};
            touched.insert(name);
        }
        if (touched.empty()) fail("{} has no tensors.", path.string());
        return touched;
    }

    std::set<std::string> adapt(const std::filesystem::path& folder) {
        std::map<std::string, LowRankDelta> deltas = read_adapter(folder, *slots_);
        if (deltas.empty()) fail("The adapter in {} has no tensors.", folder.string());
        std::set<std::string> touched;
        for (auto& [name, entry] : entries_) {
            if (std::exchange(entry.delta, nullptr)) touched.insert(name);
        }
        for (auto& [name, delta] : deltas) {
            Entry& entry = entries_.at(name);
            require_mergeable(entry.stored, folder);
            entry.delta = std::make_shared<LowRankDelta>(std::move(delta));
            touched.insert(name);
        }
        return touched;
    }

    bool contains(const std::string& name) const override { return entries_.contains(name); }

    TensorInfo info(const std::string& name) const override {
        const Stored& stored = find(name).stored;
        TensorInfo info = stored.checkpoint.info(stored.name);
        if (stored.turned) {
            std::ranges::reverse(info.shape);
            info.transposed = !info.transposed;
            if (is_quantized(info.element)) info.element = Element::widened;  // Its runs are cut.
        }
        return info;
    }

    void read(const std::string& name, std::uint64_t first, std::span<float> out) const override {
        const auto& [stored, delta] = find(name);
        if (stored.turned) {
            read_turned(stored, first, out);
        } else {
            stored.checkpoint.read(stored.name, first, out);
        }
        if (delta) delta->add_to(first, out);
    }

    void read_scales(const std::string& name, std::uint64_t first,
                     std::span<float> out) const override {
        const Stored& stored = find(name).stored;
        stored.checkpoint.read_scales(stored.name, first, out);
    }

private:
    struct Entry {
        Stored stored;
        std::shared_ptr<const LowRankDelta> delta;
    };

    const Entry& find(const std::string& name) const {
        const auto found = entries_.find(name);
        if (found == entries_.end()) fail("The model has no tensor {}.", printable(name));
        return found->second;
    }

    std::shared_ptr<const Network> network_;
    std::shared_ptr<const Slots> slots_;
    std::map<std::string, Entry> entries_;
};

Revision::Revision(const Model& model) : Revision(std::make_shared<Tensors>(model), {}) {}

Revision::Revision(const std::shared_ptr<const Tensors>& source, std::set<std::string> touched)
    : source_(source), tensors_(source), touched_(std::move(touched)) {}

Revision Revision::with(const std::filesystem::path& path) const {
    if (!exists(path)) fail("{} does not exist.", printable(path.string()));
    const auto folder = path.filename() == adapter_weights_file ? path.parent_path() : path;
    const auto next = std::make_shared<Tensors>(*source_);
    return {next, exists(folder / adapter_config_file) ? next->adapt(folder) : next->replace(path)};
}

}  // namespace coild::model
