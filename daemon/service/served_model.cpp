#include "daemon/service/served_model.h"

#include <utility>

namespace coild::daemon {

ServedModel::ServedModel(std::string name, std::shared_ptr<pipe::LoadedModel> loaded, Chat chat)
    : name_(std::move(name)),
      loaded_(std::move(loaded)),
      chat_(std::move(chat)),
      task_builder_(loaded_->model(), loaded_->info().context) {}

}  // namespace coild::daemon
