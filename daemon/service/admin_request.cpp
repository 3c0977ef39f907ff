#include "daemon/service/admin_request.h"

#include <algorithm>
#include <array>

#include "daemon/schema/types.h"

namespace coild::daemon {
namespace {

Type<std::vector<std::string>> buffer_kinds() {
    const auto kind = types::one_of({"activations", "cache", "weights"});
    return {"any of activations, cache and weights", Notation::texts,
            [kind](const Json& value) {
                std::vector<std::string> kinds;
                types::for_each_item(value, 3,
                                     [&](const Json& item) { kinds.push_back(kind.read(item)); });
                if (kinds.empty()) reject(value);
                return kinds;
            },
            types::list_schema(kind.schema, 3)};
}

Fields audit_fields(AuditSettings& settings, const std::array<std::string_view, 4>& names) {
    return {
        field(names[0], settings.file, types::path(), "Audit into this file, which must be new"),
        field(names[1], settings.steps, types::texts(64, 256),
              "Audit only the steps whose names match these shell patterns"),
        field(names[2], settings.buffers, buffer_kinds(),
              "The kinds of buffer to audit; by default, activations"),
        field(names[3], settings.max_bytes, types::size(4096),
              "The size at which the audit's file is full")};
}

}  // namespace

pipe::AuditOptions AuditSettings::options(std::string model) const {
    const auto has = [this](const char* kind) { return std::ranges::count(buffers, kind) > 0; };
    return {.file = file,
            .steps = steps,
            .activations = has("activations"),
            .cache = has("cache"),
            .weights = has("weights"),
            .max_file_bytes = max_bytes,
            .model = std::move(model)};
}

Fields fields_of(UpdateRequest& request) {
    return {field("path", request.path, types::path(),
                  "A checkpoint, a file of some tensors or a LoRA adapter"),
            field("revert", request.revert, types::boolean(),
                  "Go back to the weights that the daemon started with")};
}

Fields fields_of(AuditRequest& request) {
    return Fields{field("action", request.action, types::one_of({"on", "off", "status"}),
                        "What to do")} +
           audit_fields(request.settings, {"file", "steps", "buffers", "max_bytes"});
}

Fields audit_keys(AuditSettings& settings) {
    return audit_fields(settings, {"audit", "audit_steps", "audit_buffers", "audit_max_bytes"});
}

}  // namespace coild::daemon
