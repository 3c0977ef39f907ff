#pragma once

#include "daemon/protocols/http/message.h"
#include "daemon/protocols/http/response.h"
#include "daemon/service/service.h"

namespace coild::daemon::http {

/// One request, and all that a route needs to answer it.
struct Exchange {
    Service& service;
    Request& request;
    Response& response;
    RequestHandle& handle;
    const pipe::Yield& yield;
};

}  // namespace coild::daemon::http
