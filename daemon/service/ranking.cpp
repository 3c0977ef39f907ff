#include "daemon/service/ranking.h"

#include <algorithm>
#include <nlohmann/json.hpp>
#include <numeric>

namespace coild::daemon {

Json ranking_json(const RerankRequest& request, const Summary& summary) {
    const auto score = [&](std::size_t index) { return summary.prompts[index].embedding.at(0); };
    std::vector<std::size_t> order(summary.prompts.size());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::stable_sort(order, std::greater(), score);
    order.resize(std::min<std::size_t>(order.size(), request.top_n.value_or(UINT32_MAX)));

    Json results = Json::array();
    for (const std::size_t index : order) {
        Json& result = results.emplace_back();
        result["index"] = index;
        result["relevance_score"] = as_decimal(score(index));
        if (request.return_documents)
            result["document"]["text"] = std::get<std::string>(request.prompts[index]);
    }
    return results;
}

}  // namespace coild::daemon
