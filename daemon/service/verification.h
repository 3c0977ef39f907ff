// Whether a model and a seed give exactly a reply. Its tokens go through the model as a prompt's
// do, and the device chooses a token after each as it would when generating.
#pragma once

#include <optional>

#include "daemon/schema/json.h"
#include "daemon/service/service.h"

namespace coild::daemon {

struct Verdict {
    /// Null if there is none. Else it has the "kind" (token, logprob or text), the place, and what
    /// was "given" and is "expected" there.
    Json difference;
    Summary summary;
};

Verdict verify(Service& service, VerifyRequest request, RequestHandle& handle,
               const pipe::Yield& yield);

}  // namespace coild::daemon
