#include "daemon/service/served_model.h"

#include <utility>

#include "model/io/utf8.h"

namespace coild::daemon {

ServedModel::ServedModel(std::string_view name, std::shared_ptr<pipe::LoadedModel> loaded,
                         Chat chat)
    : name_(model::repair_utf8(name)),  // The name may be a path, which need not be UTF-8.
      loaded_(std::move(loaded)),
      chat_(std::move(chat)),
      task_builder_(loaded_->model(), loaded_->info().context) {}

}  // namespace coild::daemon
