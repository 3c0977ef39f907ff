#include "daemon/protocols/socket/message.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <nlohmann/json.hpp>

#include "daemon/schema/request_json.h"
#include "daemon/schema/types.h"
#include "daemon/schema/wording.h"
#include "daemon/service/keys.h"

namespace coild::daemon {
namespace {

Type<Json> request_id() {
    return {"a number or a string of at most 256 bytes", Notation::json,
            [text = types::text(256)](const Json& value) {
                return value.is_number() ? value : Json(text.read(value));
            }};
}

/// Removes a member of the envelope, so that only the op's own fields are left.
Json take_member(Json& object, std::string_view name) {
    const auto member = object.find(name);
    if (member == object.end()) return nullptr;
    Json value = std::move(*member);
    object.erase(member);
    return value;
}

const Op& find_op(const Json& name) {
    std::vector<std::string_view> names;
    for (const Op& op : ops()) {
        if (name.is_string() && name.get_ref<const std::string&>() == op.name) return op;
        names.push_back(op.name);
    }
    const std::string list = fmt::format("The ops are {}.", fmt::join(names, ", "));
    if (name.is_null())
        throw RequestError(errors::invalid_request, "\"op\" is missing. " + list, "op");
    const std::string hint = name.is_string() ? suggest(name.get<std::string>(), names) : "";
    throw RequestError(errors::unknown_op,
                       fmt::format("Unknown op {}.{} {}", describe(name), hint, list), "op");
}

}  // namespace

Fields fields_of(ModelRequest& /*request*/) {
    return {};
}

Fields fields_of(CancelRequest& request) {
    return {required(field("target", request.target, request_id(), "The request to cancel"))};
}

std::span<const Op> ops() {
    static const std::vector<Op> table{
        {"generate", GenerateRequest{}},
        {"score", ScoreRequest{}},
        {"embed", EmbedRequest{}},
        {"tokenize", TokenizeRequest{}},
        {"detokenize", DetokenizeRequest{}},
        {"cancel", CancelRequest{}},
        {"status", StatusRequest{}},
        {"update", UpdateRequest{}},
        {"audit", AuditRequest{}},
        {"rerank", RerankRequest{}},
        {"load", LoadRequest{}},
        {"unload", UnloadRequest{}},
        {"verify", VerifyRequest{}},
    };
    return table;
}

Fields fields_of(Message& message) {
    return {field("id", message.id, request_id(), "Echoed in the replies"),
            field("api_key", message.api_key, types::text(Keys::max_key_bytes),
                  "An API key or an admin key")};
}

Message parse_message(std::string_view line, std::uint32_t max_depth) {
    Message message;
    try {
        Json object = parse_request(line, max_depth);
        // The id goes first, so that any other error can name it.
        for (const Field& part : fields_of(message)) {
            Json envelope;
            envelope[part.name] = take_member(object, part.name);
            read_request({part}, envelope);
        }
        message.has_envelope = true;
        const Op& op = find_op(take_member(object, "op"));
        message.op = op.name;
        message.request = op.defaults;
        std::visit(
            [&](auto& request) {
                if constexpr (requires { model_field(request); })
                    read_request(fields_of(request) + Fields{model_field(request)}, object);
                else if constexpr (requires { fields_of(request); })
                    read_request(fields_of(request), object);
            },
            message.request);
    } catch (const RequestError& error) {
        message.request = error;
    }
    return message;
}

}  // namespace coild::daemon
