#include "daemon/schema/request_json.h"

#include <fmt/core.h>

#include <nlohmann/json.hpp>

#include "daemon/schema/error.h"
#include "daemon/schema/wording.h"
#include "model/io/json.h"

namespace coild::daemon {
namespace {

[[noreturn]] void throw_not_json(std::string_view text, std::size_t offset) {
    throw RequestError(errors::invalid_json,
                       offset >= text.size()
                           ? "The request is not JSON: it ends too early."
                           : fmt::format("The request is not JSON in UTF-8: see byte {}, at {}.",
                                         offset + 1, quote(text.substr(offset, 20))));
}

}  // namespace

Json parse_request(std::string_view text, std::uint32_t max_depth) {
    Json request;
    try {
        request = model::parse_json(text, "The request", {text.size(), max_depth});
    } catch (const model::JsonError& error) {
        if (error.kind == model::JsonError::Kind::syntax) throw_not_json(text, error.offset);
        if (error.kind == model::JsonError::Kind::too_deep) {
            throw RequestError(
                errors::too_large,
                fmt::format("The request nests more than {} levels deep (max_json_depth).",
                            max_depth));
        }
        throw RequestError(errors::invalid_json,
                           "The request has a number beyond a double's range.");
    }
    if (!request.is_object()) {
        throw RequestError(
            errors::invalid_request,
            fmt::format("A request must be an object; found {}.", describe(request)));
    }
    return request;
}

void read_request(const Fields& fields, const Json& object, UnknownFields unknown) {
    try {
        read_fields(fields, object, unknown);
    } catch (const FieldError& error) {
        throw RequestError(error.unknown ? errors::unknown_field : errors::invalid_request,
                           error.what(), error.field);
    }
}

}  // namespace coild::daemon
