#include "daemon/service/admin.h"

#include <nlohmann/json.hpp>

#include "daemon/log/log.h"
#include "daemon/schema/error.h"
#include "daemon/schema/wording.h"

namespace coild::daemon {
namespace {

void start_audit(ServedModel& model, const AuditSettings& settings) {
    try {
        model.pipeline().start_audit(settings.options(model.name()));
    } catch (const std::invalid_argument& error) {
        throw RequestError(errors::invalid_request, error.what());
    } catch (const std::runtime_error& error) {
        throw RequestError(errors::invalid_request, error.what(), "file");
    }
    log_record(spdlog::level::info, "Auditing", {{"model", model.name()}, {"file", settings.file}});
}

void log_update(const ServedModel& model, const UpdateRequest& request,
                const pipe::UpdateResult& result) {
    Json values{{"model", model.name()}};
    if (!request.revert) values["path"] = request.path;
    values["from"] = result.previous_version;
    values["to"] = result.weights_version;
    values["changed_tensors"] = result.changed_tensors;
    log_record(spdlog::level::info, request.revert ? "Reverted the weights" : "Updated the weights",
               values);
}

}  // namespace

pipe::UpdateResult Admin::update(const UpdateRequest& request, const pipe::Yield& yield) const {
    const auto model = service_.model_for(request, handle_, yield);
    if (request.path.empty() != request.revert)
        throw RequestError(errors::invalid_request, R"(Give either "path" or "revert".)", "path");
    if (handle_.use().adapter != 0) {
        throw RequestError(errors::invalid_request,
                           fmt::format("{} is an adapter. Update its model, {}.",
                                       quote(handle_.use().name), quote(model->name())),
                           "model");
    }
    pipe::UpdateResult result;
    try {
        pipe::Updater& updater = model->updater();
        result = request.revert ? updater.revert(yield) : updater.update(request.path, yield);
    } catch (const std::runtime_error& error) {
        throw RequestError(errors::bad_update, error.what(), "path");
    }
    log_update(*model, request, result);
    return result;
}

AuditState Admin::audit(const AuditRequest& request, const pipe::Yield& yield) const {
    const auto model = service_.model_for(request, handle_, yield);
    if ((request.action == "on") == request.settings.file.empty()) {
        throw RequestError(errors::invalid_request,
                           R"("file" goes with the action "on", and with no other.)", "file");
    }
    pipe::Pipeline& pipeline = model->pipeline();
    if (request.action == "off") return {false, pipeline.stop_audit(yield)};
    if (request.action == "on") start_audit(*model, request.settings);
    const auto stats = pipeline.audit_stats();
    return {stats.has_value(), stats};
}

bool Admin::unload(const UnloadRequest& request, const pipe::Yield& yield) const {
    const NamedModel named = service_.models().catalog().find(request.model);
    handle_.use().name = named.entry->name;
    return service_.models().unload(*named.entry, yield);
}

}  // namespace coild::daemon
