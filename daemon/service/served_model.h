#pragma once

#include <memory>
#include <string>
#include <vector>

#include "daemon/service/automaton_cache.h"
#include "daemon/service/chat.h"
#include "daemon/service/task_builder.h"
#include "daemon/service/task_limit.h"
#include "pipe/engine/loaded_model.h"

namespace coild::daemon {

/// A loaded model under the name that clients know, with all that the service keeps for it.
class ServedModel {
public:
    ServedModel(std::string name, std::shared_ptr<pipe::LoadedModel> loaded, Chat chat);

    const std::string& name() const { return name_; }

    const model::Model& model() const { return loaded_->model(); }
    const model::Tokenizer& tokenizer() const { return model().tokenizer; }
    const pipe::EngineInfo& engine() const { return loaded_->info(); }
    const pipe::Pipeline& pipeline() const { return loaded_->pipeline(); }
    const Chat& chat() const { return chat_; }
    const TaskBuilder& task_builder() const { return task_builder_; }

    pipe::LoadedModel& loaded() { return *loaded_; }
    pipe::Pipeline& pipeline() { return loaded_->pipeline(); }
    pipe::Updater& updater() { return loaded_->updater(); }
    TaskLimit& task_limit() { return task_limit_; }
    AutomatonCache& automata() { return automata_; }

private:
    std::string name_;
    std::shared_ptr<pipe::LoadedModel> loaded_;
    Chat chat_;
    TaskBuilder task_builder_;
    TaskLimit task_limit_;
    AutomatonCache automata_;
};

}  // namespace coild::daemon
