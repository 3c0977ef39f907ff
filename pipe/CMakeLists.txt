find_package(Boost 1.81 REQUIRED CONFIG COMPONENTS context)
find_package(OpenCL REQUIRED)
find_package(OpenSSL REQUIRED)
pkg_check_modules(xxhash REQUIRED IMPORTED_TARGET libxxhash)

# The subfolders, lowest first. A file may include only from its own folder and those before it.
set(folder_order api async device plan compile disk program state scheduler weights machine audit exec pack engine bench check)

coild_find_sources(sources *.cpp)
list(FILTER sources EXCLUDE REGEX sanitizer_)
coild_library(pipe ${sources})
target_precompile_headers(coild_pipe PRIVATE
    <algorithm> <filesystem> <future> <map> <set> <boost/asio/spawn.hpp>
    <boost/asio/steady_timer.hpp> <nlohmann/json.hpp> <spdlog/spdlog.h> [["pipe/device/opencl.h"]])
target_link_libraries(coild_pipe
    PUBLIC coild_kernels coild_model Boost::context OpenCL::OpenCL spdlog::spdlog Threads::Threads
    PRIVATE OpenSSL::Crypto PkgConfig::xxhash nlohmann_json::nlohmann_json)
# The last two make Asio allocate through operator new, and so reach the reserve of memory.
target_compile_definitions(coild_pipe PUBLIC BOOST_ASIO_DISABLE_BOOST_COROUTINE
    BOOST_ASIO_DISABLE_STD_ALIGNED_ALLOC BOOST_ASIO_DISABLE_BOOST_ALIGN)

# A cycle takes milliseconds on the device and microseconds here.
target_compile_options(coild_pipe PRIVATE ${light_optimization})

# Every weight passes through this loop at the start, and it is written to vectorise.
set_source_files_properties(weights/checksum.cpp PROPERTIES
    COMPILE_OPTIONS -O3 SKIP_PRECOMPILE_HEADERS ON SKIP_UNITY_BUILD_INCLUSION ON)

# Its constants have names that others use for variables.
set_source_files_properties(check/sample_models.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)

if(COILD_SANITIZERS)
    target_sources(coild_pipe PRIVATE async/sanitizer_fibers.cpp)
    target_compile_definitions(coild_pipe PUBLIC BOOST_USE_UCONTEXT)
endif()
if(COILD_SANITIZERS MATCHES thread)
    target_compile_definitions(coild_pipe PUBLIC BOOST_USE_TSAN)
elseif(COILD_SANITIZERS MATCHES address)
    target_compile_definitions(coild_pipe PUBLIC BOOST_USE_ASAN)
    # Nothing refers to this object, so from inside the archive it would never be linked.
    add_library(sanitizer_leaks OBJECT async/sanitizer_leaks.cpp)
    add_dependencies(coild_pipe sanitizer_leaks)
    target_link_libraries(coild_pipe INTERFACE $<TARGET_OBJECTS:sanitizer_leaks>)
endif()
