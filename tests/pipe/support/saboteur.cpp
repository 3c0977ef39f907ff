#include "tests/pipe/support/saboteur.h"

#include <dlfcn.h>

#include "pipe/device/transfer.h"

namespace coild::tests {
namespace {

Saboteur* active_saboteur = nullptr;

}  // namespace

Saboteur::Saboteur(std::size_t launch, std::function<void()> act, std::string prefix)
    : target_(launch), act_(std::move(act)), prefix_(std::move(prefix)) {
    active_saboteur = this;
}

Saboteur::~Saboteur() {
    active_saboteur = nullptr;
}

void Saboteur::before_launch(const cl::Kernel& kernel) {
    if (kernel.getInfo<CL_KERNEL_FUNCTION_NAME>().starts_with(prefix_) && launches_++ == target_)
        act_();
}

void flip_bit(pipe::DeviceBytes place, std::size_t bit) {
    const pipe::DeviceBytes target = (place + bit / 8).first(1);
    std::byte value{};
    copy(std::span(&value, 1), target);
    value ^= std::byte{1} << bit % 8;
    copy(target, std::span(&value, 1));
}

}  // namespace coild::tests

// The program's own definition takes the place of the library's.
extern "C" cl_int clEnqueueNDRangeKernel(cl_command_queue queue, cl_kernel kernel,
                                         cl_uint dimensions, const size_t* offset,
                                         const size_t* size, const size_t* group,
                                         cl_uint wait_count, const cl_event* waits,
                                         cl_event* event) {
    static const auto real = reinterpret_cast<decltype(&clEnqueueNDRangeKernel)>(
        dlsym(RTLD_NEXT, "clEnqueueNDRangeKernel"));
    if (coild::tests::active_saboteur != nullptr)
        coild::tests::active_saboteur->before_launch(cl::Kernel(kernel, true));
    return real(queue, kernel, dimensions, offset, size, group, wait_count, waits, event);
}
