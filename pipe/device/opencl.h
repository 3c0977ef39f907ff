// Khronos's C++ bindings, held to OpenCL 1.2. A failed call throws cl::Error.
#pragma once

#define CL_HPP_ENABLE_EXCEPTIONS
#define CL_HPP_MINIMUM_OPENCL_VERSION 120
#define CL_HPP_TARGET_OPENCL_VERSION 120
#include <CL/opencl.hpp>

#include <stdexcept>
#include <string>
#include <vector>

namespace coild::pipe {

/// One event for each command that was enqueued without waiting.
using Events = std::vector<cl::Event>;

/// Such as "clCreateBuffer failed with OpenCL error -4 (out of memory)".
inline std::string describe(const cl::Error& error) {
    const bool memory =
        error.err() == CL_MEM_OBJECT_ALLOCATION_FAILURE || error.err() == CL_OUT_OF_HOST_MEMORY;
    return std::string(error.what()) + " failed with OpenCL error " + std::to_string(error.err()) +
           (memory ? " (out of memory)" : "");
}

/// What the user is told of a call that failed before serving began.
inline std::runtime_error setup_error(const cl::Error& error) {
    return std::runtime_error("The device could not be set up: " + describe(error) + ".");
}

/// Returns CL_COMPLETE, a positive value while the command is pending, or a negative error.
inline cl_int status_of(const cl::Event& event) {
    cl_int status = CL_COMPLETE;
    const cl_int error =
        clGetEventInfo(event(), CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof status, &status, nullptr);
    return error != CL_SUCCESS ? error : status;
}

}  // namespace coild::pipe
