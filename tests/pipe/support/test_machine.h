#pragma once

#include "pipe/engine/runtime.h"
#include "pipe/machine/machine.h"

namespace coild::tests {

/// The runtime that lends its devices and workers to the tests of one program. It is never
/// destroyed, because at exit the driver may be gone before it.
inline pipe::Runtime& test_runtime() {
    static auto& runtime = *new pipe::Runtime;
    return runtime;
}

inline pipe::WorkerPool& test_workers() {
    return test_runtime().workers();
}

inline pipe::Machine make_machine(const pipe::Source& source,
                                  const pipe::EngineOptions& options = {}) {
    return {test_runtime().devices(options), test_workers(), source, options, {}};
}

}  // namespace coild::tests
