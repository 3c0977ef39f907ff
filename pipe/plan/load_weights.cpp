#include "pipe/plan/load_weights.h"

#include <algorithm>
#include <deque>
#include <future>

#include "model/weights/balance.h"
#include "model/weights/panels.h"
#include "pipe/device/cpu_share.h"
#include "pipe/device/transfer.h"
#include "pipe/plan/digest.h"

namespace coild::pipe {
namespace {

/// A buffer's bytes, ready to go to the device.
struct Contents {
    std::vector<std::byte> own;  ///< Empty if they were written in place.
    std::string digest;
};

/// Has `make` write a buffer's bytes, in place where the host can see it. Any thread may do this.
template <typename Make>
Contents produce(DeviceBytes place, const Make& make) {
    std::vector<std::byte> own(place.host().empty() ? place.size() : 0);
    const std::span<std::byte> bytes = own.empty() ? place.host() : std::span(own);
    make(bytes);
    return {std::move(own), digest({reinterpret_cast<const char*>(bytes.data()), bytes.size()})};
}

/// Returns the digest. Only one thread sends, since Oclgrind crashes on calls from a second.
std::string send(DeviceBytes place, Contents contents) {
    copy(place, contents.own.empty() ? place.host() : std::span(contents.own));
    return std::move(contents.digest);
}

}  // namespace

std::string load_weights(const model::Model& model, const Plan& plan, const Arena& arena,
                         const model::Progress& progress) {
    const bool balanced = std::ranges::any_of(
        plan.matrices, [](const MatrixSource& source) { return source.balance != Balance::none; });
    const std::vector<float> factors = balanced ? model::head_balance(model) : std::vector<float>();

    std::string digests;
    std::size_t done = 0;
    for (const VectorSource& source : plan.vectors) {
        const auto make = [&](std::span<std::byte> bytes) {
            std::vector<float> values(bytes.size() / sizeof(float));
            std::fill_n(values.begin(), source.size, source.constant);
            if (!source.tensor.empty())
                model.checkpoint.read(source.tensor, 0, {values.data(), source.size});
            if (source.balance == Balance::divide)
                for (std::size_t i = 0; i < source.size; i++) values[i] /= factors[i];
            copy(bytes, std::as_bytes(std::span(values)));
        };
        digests += send(arena[source.buffer], produce(arena[source.buffer], make));
        done += plan.buffers[source.buffer].bytes;
    }

    const auto load_matrix = [&](const MatrixSource& source) {
        return produce(arena[source.buffer], [&](std::span<std::byte> bytes) {
            model::pack_matrix(
                model.checkpoint, source.matrix, source.format,
                source.balance == Balance::multiply ? factors : std::span<const float>(), bytes);
        });
    };
    const std::size_t workers = std::min(usable_cpus(), 8U);
    std::deque<std::future<Contents>> loading;
    auto next = plan.matrices.begin();
    for (const MatrixSource& source : plan.matrices) {
        for (; next != plan.matrices.end() && loading.size() < 2 * workers; ++next)
            loading.push_back(std::async(std::launch::async, load_matrix, std::cref(*next)));
        digests += send(arena[source.buffer], loading.front().get());
        loading.pop_front();
        done += plan.buffers[source.buffer].bytes;
        if (progress) progress("Loading weights", done, plan.bytes(Role::weights));
    }
    return digest(digests);
}

}  // namespace coild::pipe
