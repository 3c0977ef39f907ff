#include "model/update/adapter_files.h"

#include "model/io/error.h"

namespace coild::model {
namespace {

std::vector<float> read_factor(const std::string& origin, const StoredPair::Matrix& matrix,
                               std::uint64_t rows, std::uint64_t columns) {
    const auto& [file, name] = matrix;
    if (!file.contains(name))
        fail("{} lacks {}, the other half of a pair.", origin, printable(name));
    require_shape(origin, name, file.info(name).shape, {rows, columns});
    std::vector<float> values(rows * columns);
    file.read(name, 0, values);
    return values;
}

}  // namespace

void add_lora_pair(const StoredPair& stored, const Parameters& parameters, Adapter& adapter) {
    const Parameter* parameter = parameters.find(stored.module + ".weight");
    if (parameter == nullptr || !(parameter->is_product || stored.module.ends_with("lm_head"))) {
        fail(
            "{} adapts {}, but the model being served has no linear layer with weights of its own "
            "by that name.",
            stored.origin, printable(stored.module));
    }
    const std::uint64_t inputs = parameter->shape[parameter->inputs_first ? 0 : 1];
    const std::uint64_t outputs = parameter->shape[parameter->inputs_first ? 1 : 0];
    LoraPair pair{stored.rank, stored.scale};
    pair.b = read_factor(stored.origin, stored.b, outputs, stored.rank);
    pair.a = read_factor(stored.origin, stored.a, stored.rank, inputs);
    if (!adapter.try_emplace(parameter->name, std::move(pair)).second)
        fail("{} adapts {} twice, under different names.", stored.origin, parameter->name);
}

}  // namespace coild::model
