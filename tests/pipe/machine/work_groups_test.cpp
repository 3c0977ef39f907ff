#include <dlfcn.h>

#include "pipe/machine/machine.h"
#include "tests/catch.h"
#include "tests/fixtures/temporary_folder.h"
#include "tests/fixtures/tiny_model.h"
#include "tests/pipe/support/test_machine.h"

namespace coild::tests {
namespace {

/// While one exists, the driver says that the draft model's `propose` kernel can have 16 lanes.
struct NarrowPropose {
    NarrowPropose() { active = true; }
    NarrowPropose(const NarrowPropose&) = delete;
    NarrowPropose& operator=(const NarrowPropose&) = delete;
    ~NarrowPropose() { active = false; }

    static inline bool active = false;
};

TEST_CASE("A draft model whose kernels fit no work-group is refused at the start") {
    const TemporaryFolder folder;
    write_tiny_model(folder.path());
    const model::Model tiny = model::open_model(folder.path());
    pipe::Source source(tiny);
    source.set_draft(pipe::Source(tiny));
    const pipe::EngineOptions options{.kernels = "gpu", .tuning = {{"TEAM", 32}}};
    const NarrowPropose narrow;
    CHECK_THROWS_WITH(make_machine(source, options), mentions("need work-groups of 32"));
}

}  // namespace
}  // namespace coild::tests

// The program's own definition takes the place of the library's.
extern "C" cl_int clGetKernelWorkGroupInfo(cl_kernel kernel, cl_device_id device,
                                           cl_kernel_work_group_info name, size_t size, void* value,
                                           size_t* size_out) {
    static const auto real = reinterpret_cast<decltype(&clGetKernelWorkGroupInfo)>(
        dlsym(RTLD_NEXT, "clGetKernelWorkGroupInfo"));
    const cl_int status = real(kernel, device, name, size, value, size_out);
    if (coild::tests::NarrowPropose::active && name == CL_KERNEL_WORK_GROUP_SIZE &&
        value != nullptr &&
        cl::Kernel(kernel, true).getInfo<CL_KERNEL_FUNCTION_NAME>() == "step_propose")
        *static_cast<size_t*>(value) = 16;
    return status;
}
