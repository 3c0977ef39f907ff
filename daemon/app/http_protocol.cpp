#include "daemon/app/http_protocol.h"

#include <algorithm>
#include <iterator>

#include "daemon/protocols/anthropic/routes.h"
#include "daemon/protocols/http/protocol.h"
#include "daemon/protocols/ollama/routes.h"
#include "daemon/protocols/openai/routes.h"
#include "daemon/protocols/responses/routes.h"
#include "daemon/protocols/site/routes.h"

namespace coild::daemon {

Protocol http_protocol() {
    http::Routes routes;
    for (const auto some :
         {openai::routes, responses::routes, anthropic::routes, ollama::routes, site::routes})
        std::ranges::copy(some(), std::back_inserter(routes));
    return http::protocol(std::move(routes));
}

}  // namespace coild::daemon
