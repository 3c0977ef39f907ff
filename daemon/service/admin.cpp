#include "daemon/service/admin.h"

#include "daemon/log/log.h"
#include "daemon/schema/error.h"
#include "model/io/utf8.h"

namespace coild::daemon {

Admin::Admin(pipe::LoadedModel& model) : pipeline_(model.pipeline()), updater_(model.updater()) {}

pipe::UpdateResult Admin::update(const UpdateRequest& request, const pipe::Yield& yield) {
    if (request.path.empty() != request.revert)
        throw RequestError(errors::invalid_request, R"(Give either "path" or "revert".)", "path");
    pipe::UpdateResult result;
    try {
        result = request.revert ? updater_.revert(yield) : updater_.update(request.path, yield);
    } catch (const std::runtime_error& error) {
        throw RequestError(errors::bad_update, model::repair_utf8(error.what()), "path");
    }
    LogRecord record(request.revert ? "Reverted the weights" : "Updated the weights");
    if (!request.revert) record.add("path", request.path);
    record.add("from", result.previous_version).add("to", result.weights_version);
    record.add("changed_tensors", result.changed_tensors).write(spdlog::level::info);
    return result;
}

AuditState Admin::audit(const AuditRequest& request, const pipe::Yield& yield) {
    if ((request.action == "on") == request.settings.file.empty()) {
        throw RequestError(errors::invalid_request,
                           R"("file" goes with the action "on", and with no other.)", "file");
    }
    if (request.action == "off") return {false, pipeline_.stop_audit(yield)};
    if (request.action == "on") start_audit(request.settings);
    const auto stats = pipeline_.audit_stats();
    return {stats.has_value(), stats};
}

void Admin::start_audit(const AuditSettings& settings) {
    try {
        pipeline_.start_audit(settings.options());
    } catch (const std::invalid_argument& error) {
        throw RequestError(errors::invalid_request, model::repair_utf8(error.what()));
    } catch (const std::runtime_error& error) {
        throw RequestError(errors::invalid_request, model::repair_utf8(error.what()), "file");
    }
    LogRecord("Auditing").add("file", settings.file).write(spdlog::level::info);
}

}  // namespace coild::daemon
