find_package(CURL 7.84 REQUIRED)
find_package(fmt REQUIRED)
find_package(OpenSSL REQUIRED)
pkg_check_modules(PCRE2 REQUIRED IMPORTED_TARGET libpcre2-8>=10.40)
pkg_check_modules(UTF8PROC REQUIRED IMPORTED_TARGET libutf8proc)

# A subfolder may include only those before it. scripts/lint checks this.
set(folder_order io quant checkpoint graph weights tokenizer architectures gguf loader update
                 constraint chat/jinja chat hub)

# These subfolders have the loops over long texts and large files. The rest is a library of objects
# so that a quick build can optimise it less.
coild_find_sources(busy checkpoint/*.cpp gguf/*.cpp io/*.cpp tokenizer/*.cpp)
set(vectorized quant/coding.cpp quant/file_blocks.cpp quant/panel_blocks.cpp quant/quantize.cpp
               update/low_rank_delta.cpp weights/panels.cpp)
list(APPEND busy ${vectorized})
coild_find_sources(rest *.cpp)
list(REMOVE_ITEM rest ${busy})
add_library(coild_model_rest OBJECT ${rest})
coild_configure(coild_model_rest model)
target_compile_options(coild_model_rest PRIVATE ${light_optimization})
coild_library(model ${busy} $<TARGET_OBJECTS:coild_model_rest>)

foreach(target coild_model coild_model_rest)
    target_precompile_headers(${target} PRIVATE
        <algorithm> <filesystem> <functional> <map> <set> <fmt/format.h> <nlohmann/json.hpp>)
    target_link_libraries(${target}
        PUBLIC fmt::fmt nlohmann_json::nlohmann_json
        PRIVATE CURL::libcurl OpenSSL::Crypto PkgConfig::PCRE2 PkgConfig::UTF8PROC)
endforeach()

# Converting weights is the slow part of a start, and its loops are written to vectorise.
set_source_files_properties(${vectorized} PROPERTIES SKIP_PRECOMPILE_HEADERS ON
    COMPILE_OPTIONS "-O3;-fno-trapping-math;-ffp-contract=off" SKIP_UNITY_BUILD_INCLUSION ON)
