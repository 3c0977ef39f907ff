find_package(Boost 1.81 REQUIRED CONFIG COMPONENTS context)
find_package(OpenCL REQUIRED)
pkg_check_modules(xxhash REQUIRED IMPORTED_TARGET libxxhash)

coild_library(pipe
    context.cpp cycle.cpp device/doorbell.cpp pipeline.cpp run_tasks.cpp weights/scrub.cpp
    weights/updater.cpp
    engine.cpp machine.cpp options_page.cpp pages.cpp spellings.cpp warm_up.cpp
    scheduler/admission.cpp scheduler/kv_blocks.cpp scheduler/scheduler.cpp
    device/device.cpp device/discovery.cpp device/memory.cpp device/quota.cpp
    device/transfer.cpp
    plan/arena.cpp plan/choose_layout.cpp plan/launches.cpp plan/plan.cpp
    plan/program.cpp plan/tuning.cpp
    weights/load.cpp weights/recipes.cpp weights/shipment.cpp weights/weights.cpp
    weights/checksum.cpp
    audit/auditor.cpp audit/diff.cpp audit/log_reader.cpp audit/log_writer.cpp audit/probes.cpp
    bench/bench.cpp bench/limits.cpp bench/profile.cpp bench/tune.cpp bench/workload.cpp)
add_subdirectory(pack)
target_link_libraries(coild_pipe
    PUBLIC coild_kernels coild_model Boost::context OpenCL::OpenCL spdlog::spdlog Threads::Threads
    PRIVATE PkgConfig::xxhash nlohmann_json::nlohmann_json)
target_compile_definitions(coild_pipe PUBLIC BOOST_ASIO_DISABLE_BOOST_COROUTINE)

# Every weight passes through this loop at the start, and it is written to vectorise.
set_source_files_properties(weights/checksum.cpp PROPERTIES
    COMPILE_OPTIONS -O3 SKIP_UNITY_BUILD_INCLUSION ON)

if(COILD_SANITIZERS)
    target_sources(coild_pipe PRIVATE sanitizer_fibers.cpp)
    target_compile_definitions(coild_pipe PUBLIC BOOST_USE_UCONTEXT)
endif()
if(COILD_SANITIZERS MATCHES thread)
    target_compile_definitions(coild_pipe PUBLIC BOOST_USE_TSAN)
elseif(COILD_SANITIZERS MATCHES address)
    target_compile_definitions(coild_pipe PUBLIC BOOST_USE_ASAN)
    # Nothing refers to this object, so from inside the archive it would never be linked.
    add_library(sanitizer_leaks OBJECT sanitizer_leaks.cpp)
    add_dependencies(coild_pipe sanitizer_leaks)
    target_link_libraries(coild_pipe INTERFACE $<TARGET_OBJECTS:sanitizer_leaks>)
endif()
