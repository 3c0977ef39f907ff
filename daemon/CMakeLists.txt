find_package(Boost 1.81 REQUIRED CONFIG COMPONENTS url)
find_package(CLI11 REQUIRED)
find_package(CURL 7.84 REQUIRED)
find_package(fmt REQUIRED)
find_package(OpenSSL REQUIRED)
pkg_check_modules(libedit REQUIRED IMPORTED_TARGET libedit)
pkg_check_modules(prometheus REQUIRED IMPORTED_TARGET prometheus-cpp-core)
pkg_check_modules(systemd REQUIRED IMPORTED_TARGET libsystemd)

# A subfolder may include only those before it.
set(folder_order schema log net service server protocols/socket protocols/http protocols/openai
                 protocols/responses protocols/anthropic protocols/ollama protocols/site systemd app
                 batch cli)

coild_find_sources(sources *.cpp)
list(REMOVE_ITEM sources main.cpp)
coild_library(daemon ${sources})
target_precompile_headers(coild_daemon PRIVATE
    <algorithm> <filesystem> <functional> <list> <map> <set> <variant> <boost/asio/spawn.hpp>
    <boost/asio/steady_timer.hpp> <nlohmann/json.hpp> <spdlog/spdlog.h>)

target_compile_definitions(coild_daemon PRIVATE COILD_VERSION="${PROJECT_VERSION}")
target_link_libraries(coild_daemon
    PUBLIC coild_pipe coild_model nlohmann_json::nlohmann_json
    PRIVATE Boost::url CLI11::CLI11 CURL::libcurl fmt::fmt OpenSSL::Crypto PkgConfig::libedit
            PkgConfig::prometheus PkgConfig::systemd spdlog::spdlog Threads::Threads)

# The loops over long texts are in model/, so little here would gain from more optimisation.
target_compile_options(coild_daemon PRIVATE ${light_optimization})

# Only this source includes Beast and Boost.URL. It turns their assertions off, so it stands alone.
set_source_files_properties(protocols/http/message.cpp PROPERTIES
    SKIP_PRECOMPILE_HEADERS ON SKIP_UNITY_BUILD_INCLUSION ON)

set(assets index.html page.css page.js markdown.js conversations.js gauges.js openapi.json)
list(TRANSFORM assets PREPEND protocols/site/)
set(assets_source ${CMAKE_CURRENT_BINARY_DIR}/site_assets.cpp)
add_custom_command(
    OUTPUT ${assets_source}
    COMMAND ${CMAKE_COMMAND} -DOUTPUT=${assets_source} "-DFILES=${assets}"
            -P protocols/site/embed_assets.cmake
    WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}
    DEPENDS protocols/site/embed_assets.cmake ${assets}
    VERBATIM)
# As part of coild_daemon, the command would make all its sources wait for the libraries below it.
add_library(coild_site_assets OBJECT ${assets_source})
coild_configure(coild_site_assets daemon)
target_sources(coild_daemon PRIVATE $<TARGET_OBJECTS:coild_site_assets>)

add_executable(coild main.cpp)
target_link_libraries(coild PRIVATE coild_daemon)
