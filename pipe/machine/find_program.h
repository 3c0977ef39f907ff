#pragma once

#include <filesystem>

#include "model/io/progress.h"
#include "pipe/program/program.h"
#include "pipe/weights/source.h"

namespace coild::pipe {

/// A plan's program: the source's, or the kernel cache's, or else a new one, which is then cached.
cl::Program find_program(const Device& device, const Source& source, const Plan& plan,
                         const Layout& layout, const std::filesystem::path& cache_folder,
                         const model::Progress& progress);

}  // namespace coild::pipe
