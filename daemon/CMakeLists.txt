find_package(CLI11 REQUIRED)
find_package(fmt REQUIRED)
find_package(OpenSSL REQUIRED)
pkg_check_modules(prometheus REQUIRED IMPORTED_TARGET prometheus-cpp-core)
pkg_check_modules(systemd REQUIRED IMPORTED_TARGET libsystemd)

coild_find_sources(sources *.cpp)
list(REMOVE_ITEM sources main.cpp)
coild_library(daemon ${sources})
target_precompile_headers(coild_daemon PRIVATE
    <algorithm> <filesystem> <functional> <list> <map> <set> <variant> <boost/asio/spawn.hpp>
    <boost/asio/steady_timer.hpp> <nlohmann/json.hpp> <spdlog/spdlog.h>)

target_compile_definitions(coild_daemon PRIVATE COILD_VERSION="${PROJECT_VERSION}")
target_link_libraries(coild_daemon
    PUBLIC coild_pipe coild_model nlohmann_json::nlohmann_json
    PRIVATE CLI11::CLI11 fmt::fmt OpenSSL::Crypto PkgConfig::prometheus PkgConfig::systemd
            spdlog::spdlog Threads::Threads)

include(http/CMakeLists.txt)

add_executable(coild main.cpp)
target_link_libraries(coild PRIVATE coild_daemon)
