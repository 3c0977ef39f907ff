#include "daemon/service/admin.h"

#include <nlohmann/json.hpp>

#include "daemon/log/log.h"
#include "daemon/schema/error.h"

namespace coild::daemon {
namespace {

void start_audit(pipe::Pipeline& pipeline, const AuditSettings& settings) {
    try {
        pipeline.start_audit(settings.options());
    } catch (const std::invalid_argument& error) {
        throw RequestError(errors::invalid_request, error.what());
    } catch (const std::runtime_error& error) {
        throw RequestError(errors::invalid_request, error.what(), "file");
    }
    log_record(spdlog::level::info, "Auditing", {{"file", settings.file}});
}

void log_update(const UpdateRequest& request, const pipe::UpdateResult& result) {
    Json values;
    if (!request.revert) values["path"] = request.path;
    values["from"] = result.previous_version;
    values["to"] = result.weights_version;
    values["changed_tensors"] = result.changed_tensors;
    log_record(spdlog::level::info, request.revert ? "Reverted the weights" : "Updated the weights",
               values);
}

}  // namespace

pipe::UpdateResult Admin::update(const UpdateRequest& request, const pipe::Yield& yield) const {
    const ModelRegistry::Pointer model = models_.resolve(request);
    if (request.path.empty() != request.revert)
        throw RequestError(errors::invalid_request, R"(Give either "path" or "revert".)", "path");
    pipe::UpdateResult result;
    try {
        pipe::Updater& updater = model->updater();
        result = request.revert ? updater.revert(yield) : updater.update(request.path, yield);
    } catch (const std::runtime_error& error) {
        throw RequestError(errors::bad_update, error.what(), "path");
    }
    log_update(request, result);
    return result;
}

AuditState Admin::audit(const AuditRequest& request, const pipe::Yield& yield) const {
    const ModelRegistry::Pointer model = models_.resolve(request);
    if ((request.action == "on") == request.settings.file.empty()) {
        throw RequestError(errors::invalid_request,
                           R"("file" goes with the action "on", and with no other.)", "file");
    }
    pipe::Pipeline& pipeline = model->pipeline();
    if (request.action == "off") return {false, pipeline.stop_audit(yield)};
    if (request.action == "on") start_audit(pipeline, request.settings);
    const auto stats = pipeline.audit_stats();
    return {stats.has_value(), stats};
}

}  // namespace coild::daemon
