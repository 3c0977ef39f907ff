// Files of this folder that the build embeds in the binary.
#pragma once

#include <string_view>

namespace coild::daemon::site::assets {

extern const std::string_view index_html;
extern const std::string_view page_css;
extern const std::string_view page_js;
extern const std::string_view markdown_js;
extern const std::string_view conversations_js;
extern const std::string_view gauges_js;
extern const std::string_view openapi_json;

}  // namespace coild::daemon::site::assets
