find_package(CLI11 REQUIRED)
find_package(fmt REQUIRED)
find_package(OpenSSL REQUIRED)
pkg_check_modules(prometheus REQUIRED IMPORTED_TARGET prometheus-cpp-core)
pkg_check_modules(systemd REQUIRED IMPORTED_TARGET libsystemd)

set(asio_sources
    cli/backend.cpp
    cli/bench.cpp
    cli/pack.cpp
    cli/serve.cpp
    entrances.cpp
    instance.cpp
    net/listener.cpp
    net/outbox.cpp
    net/socket.cpp
    server.cpp
    service/admin.cpp
    service/call.cpp
    service/generation.cpp
    service/metrics.cpp
    service/request_log.cpp
    service/service.cpp
    service/worker.cpp
    socket/client.cpp
    socket/connection.cpp
    socket/replies.cpp
    socket/session.cpp
    systemd/activation.cpp
    systemd/watchdog.cpp
    wire/status.cpp)
set(plain_sources
    cli/audit.cpp
    cli/chat.cpp
    cli/command_line.cpp
    cli/describe.cpp
    cli/devices.cpp
    cli/generate.cpp
    cli/inspect.cpp
    cli/perplexity.cpp
    cli/progress_bar.cpp
    cli/signals.cpp
    cli/status.cpp
    cli/text_reader.cpp
    cli/tune.cpp
    cli/update.cpp
    config.cpp
    input/field.cpp
    input/types.cpp
    input/wording.cpp
    log.cpp
    log_sink.cpp
    net/address.cpp
    service/admin_request.cpp
    service/automata.cpp
    service/chat.cpp
    service/keys.cpp
    service/limits.cpp
    service/output_form.cpp
    service/output_text.cpp
    service/queue.cpp
    service/request.cpp
    service/task_builder.cpp
    socket/line_splitter.cpp
    socket/message.cpp
    systemd/notify.cpp
    wire/embedding.cpp
    wire/json_reader.cpp
    wire/json_writer.cpp)
coild_library(daemon ${asio_sources} ${plain_sources})

# A unity build then compiles Asio once, and the two halves side by side.
set_target_properties(coild_daemon PROPERTIES UNITY_BUILD_MODE GROUP)
set_source_files_properties(${asio_sources} PROPERTIES UNITY_GROUP asio)
set_source_files_properties(${plain_sources} PROPERTIES UNITY_GROUP plain)

target_compile_definitions(coild_daemon PRIVATE COILD_VERSION="${PROJECT_VERSION}")
target_link_libraries(coild_daemon
    PUBLIC coild_pipe coild_model nlohmann_json::nlohmann_json
    PRIVATE CLI11::CLI11 fmt::fmt OpenSSL::Crypto PkgConfig::prometheus PkgConfig::systemd
            spdlog::spdlog Threads::Threads)

include(http/CMakeLists.txt)

add_executable(coild main.cpp)
target_link_libraries(coild PRIVATE coild_daemon)
