#include "model/update/tensor_set.h"

#include <algorithm>

#include "model/architectures/rotary.h"
#include "model/io/error.h"
#include "model/loader/model.h"
#include "model/update/adapter.h"
#include "model/update/low_rank_delta.h"
#include "model/update/replacement.h"

namespace coild::model {
namespace {

/// Reads a range of a matrix's transpose, by way of the band of columns that holds it.
void read_transposed(const StoredParameter& stored, std::uint64_t first, std::span<float> out) {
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

void require_mergeable(const StoredParameter& stored, const std::filesystem::path& adapter) {
    bool usable = !stored.checkpoint.info(stored.name).format->is_quantized();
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

}  // namespace

/// A table with an entry for each parameter. Each set has its own, so sets form no chain.
class TensorSet::Tensors final : public TensorSource {
public:
    explicit Tensors(const Model& model)
        : graph_(std::make_shared<Graph>(model.graph)),
          parameters_(std::make_shared<Parameters>(*graph_, model.checkpoint)) {
        for (const auto& [key, parameter] : parameters_->all()) {
            entries_.emplace(parameter.name, Entry{{model.checkpoint, parameter.name}});
        }
        // No update changes the divisors, but the model cannot be opened again without them.
        if (model.checkpoint.contains(rotary_divisors)) {
            entries_.emplace(rotary_divisors, Entry{{model.checkpoint, rotary_divisors}});
        }
    }

    /// These return the names of the tensors that they change.
    std::set<std::string> replace(const std::filesystem::path& path) {
        std::set<std::string> touched;
        for (auto& [name, stored] : open_replacement(path, *graph_, *parameters_)) {
            entries_.at(name) = {std::move(stored)};
            touched.insert(name);
        }
        if (touched.empty()) fail("{} has no tensors.", path.string());
        return touched;
    }

    std::set<std::string> adapt(const std::filesystem::path& folder) {
        Adapter adapter = read_adapter(folder, *graph_, *parameters_);
        std::set<std::string> touched;
        for (auto& [name, entry] : entries_) {
            if (std::exchange(entry.delta, nullptr)) touched.insert(name);
        }
        for (auto& [name, pair] : adapter) {
            const Parameter& parameter = *parameters_->find(name);
            if (!parameter.is_product) {
                fail(
                    "{} adapts lm_head, which has no weights of its own to merge into, as it is "
                    "tied to the embedding. Serve it with --adapter.",
                    folder.string());
            }
            Entry& entry = entries_.at(name);
            require_mergeable(entry.stored, folder);
            entry.delta = std::make_shared<LowRankDelta>(std::move(pair), parameter.inputs_first);
            touched.insert(name);
        }
        return touched;
    }

    bool contains(const std::string& name) const override { return entries_.contains(name); }

    TensorInfo info(const std::string& name) const override {
        const StoredParameter& stored = find(name).stored;
        TensorInfo info = stored.checkpoint.info(stored.name);
        if (stored.is_transposed) {
            std::ranges::reverse(info.shape);
            info.transposed = !info.transposed;
            // Quantised blocks run along the stored rows, so they cannot be kept.
            if (info.format->is_quantized()) info.format = &format_named("other");
        }
        return info;
    }

    void read(const std::string& name, std::uint64_t first, std::span<float> out) const override {
        const auto& [stored, delta] = find(name);
        if (stored.is_transposed) {
            read_transposed(stored, first, out);
        } else {
            stored.checkpoint.read(stored.name, first, out);
        }
        if (delta) delta->add_to(first, out);
    }

    QuantBlocks read_quants(const std::string& name, std::uint64_t first,
                            std::size_t count) const override {
        const StoredParameter& stored = find(name).stored;
        return stored.checkpoint.read_quants(stored.name, first, count);
    }

private:
    struct Entry {
        StoredParameter stored;
        std::shared_ptr<const LowRankDelta> delta;
    };

    const Entry& find(const std::string& name) const {
        const auto found = entries_.find(name);
        if (found == entries_.end()) fail("The model has no tensor {}.", printable(name));
        return found->second;
    }

    std::shared_ptr<const Graph> graph_;
    std::shared_ptr<const Parameters> parameters_;
    std::map<std::string, Entry> entries_;
};

TensorSet::TensorSet(const Model& model) : TensorSet(std::make_shared<Tensors>(model), {}) {}

TensorSet::TensorSet(const std::shared_ptr<const Tensors>& source, std::set<std::string> touched)
    : source_(source), tensors_(source), touched_(std::move(touched)) {}

TensorSet TensorSet::with(const std::filesystem::path& path) const {
    if (!exists(path)) fail("{} does not exist.", printable(path.string()));
    const auto folder = path.filename() == adapter_weights_file ? path.parent_path() : path;
    const auto next = std::make_shared<Tensors>(*source_);
    return {next, exists(folder / adapter_config_file) ? next->adapt(folder) : next->replace(path)};
}

}  // namespace coild::model
