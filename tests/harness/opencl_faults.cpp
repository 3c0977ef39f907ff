// Loaded in front of OpenCL with LD_PRELOAD, this makes a sound device misbehave. A test asks for a
// fault by making a file of its name in the folder OPENCL_FAULTS; the fault happens once, and takes
// the file away. While a file named "hold" is there, newly enqueued kernels do not start.
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <dlfcn.h>
#include <unistd.h>

#include <atomic>
#include <chrono>
#include <cstdlib>
#include <mutex>
#include <string>
#include <thread>

#include "kernels/abi/pages.h"

#define REAL(function) reinterpret_cast<decltype(&(function))>(dlsym(RTLD_NEXT, #function))

namespace {

std::atomic<cl_event> failed_event;
std::mutex gate_mutex;
bool gate_closed = false;

std::string fault_file(const char* fault) {
    const char* folder = std::getenv("OPENCL_FAULTS");
    return folder ? std::string(folder) + '/' + fault : "";
}

bool is_asked(const char* fault) {
    return access(fault_file(fault).c_str(), F_OK) == 0;
}

bool take_fault(const char* fault) {
    return unlink(fault_file(fault).c_str()) == 0;
}

void open_gate_when_released(cl_event gate) {
    for (;; std::this_thread::sleep_for(std::chrono::milliseconds(1))) {
        const std::lock_guard lock(gate_mutex);
        if (is_asked("hold")) continue;
        gate_closed = false;
        clSetUserEventStatus(gate, CL_COMPLETE);
        clReleaseEvent(gate);
        return;
    }
}

void close_gate_if_held(cl_command_queue queue) {
    const std::lock_guard lock(gate_mutex);
    if (gate_closed || !is_asked("hold")) return;
    gate_closed = true;
    cl_context context = nullptr;
    clGetCommandQueueInfo(queue, CL_QUEUE_CONTEXT, sizeof(cl_context), &context, nullptr);
    cl_event gate = clCreateUserEvent(context, nullptr);
    clEnqueueBarrierWithWaitList(queue, 1, &gate, nullptr);
    std::thread(open_gate_when_released, gate).detach();
}

}  // namespace

cl_int clEnqueueNDRangeKernel(cl_command_queue queue, cl_kernel kernel, cl_uint dimensions,
                              const size_t* offset, const size_t* global, const size_t* local,
                              cl_uint waits, const cl_event* wait_list, cl_event* event) {
    static const auto real = REAL(clEnqueueNDRangeKernel);
    if (take_fault("failed_enqueue")) return CL_OUT_OF_RESOURCES;
    close_gate_if_held(queue);
    const cl_int status =
        real(queue, kernel, dimensions, offset, global, local, waits, wait_list, event);
    if (status == CL_SUCCESS && event && take_fault("failed_command")) {
        clRetainEvent(*event);  // So that no later event gets the same address.
        if (cl_event earlier = failed_event.exchange(*event)) clReleaseEvent(earlier);
    }
    return status;
}

cl_int clGetEventInfo(cl_event event, cl_event_info name, size_t size, void* value,
                      size_t* size_needed) {
    static const auto real = REAL(clGetEventInfo);
    const cl_int status = real(event, name, size, value, size_needed);
    if (event == failed_event && name == CL_EVENT_COMMAND_EXECUTION_STATUS && value)
        *static_cast<cl_int*>(value) = CL_OUT_OF_RESOURCES;
    return status;
}

cl_int clEnqueueReadBuffer(cl_command_queue queue, cl_mem buffer, cl_bool blocking, size_t offset,
                           size_t size, void* host, cl_uint waits, const cl_event* wait_list,
                           cl_event* event) {
    static const auto real = REAL(clEnqueueReadBuffer);
    // The page must have arrived before it can be damaged.
    const bool damage = is_asked("corrupted_page") || is_asked("stale_page");
    const cl_int status = real(queue, buffer, damage ? CL_TRUE : blocking, offset, size, host,
                               waits, wait_list, event);
    auto* page = static_cast<coild::kernels::ControlPage*>(host);
    if (!damage || size < sizeof *page || page->magic != coild::kernels::control_magic)
        return status;
    if (take_fault("corrupted_page")) page->magic ^= 1;
    if (take_fault("stale_page")) --page->cycle;
    return status;
}
