#include "daemon/batch/output.h"

#include "model/io/error.h"

namespace coild::daemon::batch {
namespace {

constexpr std::string_view line_start = R"({"id":"batch_req_)";

std::string id_of(const Line& line) {
    return fmt::format("batch_req_{}", line.number);
}

/// A line is known by its custom_id, so the input may be edited between runs. A bad line that has
/// none is known by its number.
std::string key_of(const Line& line) {
    return line.custom_id ? to_line(*line.custom_id) : id_of(line);
}

}  // namespace

Output::Output(const std::filesystem::path& path, const Input& input)
    : file_(path, model::File::Mode::append) {
    if (!file_.try_lock()) model::fail("Another job is writing {}.", path.string());
    std::set<std::string> wanted;
    for (const Line& line : input.lines()) wanted.insert(key_of(line));
    const auto refuse = [&] {
        model::fail("{} holds something other than results of this input. Choose another output.",
                    path.string());
    };
    std::uint64_t whole_bytes = 0;
    for_each_line(file_, [&](std::uint64_t offset, std::uint64_t bytes) {
        if (!line_start.starts_with(read_text(file_, offset, std::min(bytes, line_start.size()))))
            refuse();
        if (offset + bytes == file_.size()) return;
        whole_bytes = offset + bytes + 1;
        const Json result = Json::parse(read_text(file_, offset, bytes), nullptr, false);
        const Json &id = member_of(result, "id"), &custom_id = member_of(result, "custom_id");
        if (!id.is_string()) refuse();
        const std::string key = custom_id.is_null() ? id.get<std::string>() : to_line(custom_id);
        if (wanted.contains(key)) {
            done_.insert(key);
            errors_ += member_of(result, "error").is_null() ? 0 : 1;
        } else if (!custom_id.is_null()) {
            refuse();
        }
    });
    std::filesystem::resize_file(path, whole_bytes);
}

bool Output::has(const Line& line) const {
    return done_.contains(key_of(line));
}

void Output::add(const Line& line, const Response& response) {
    Json body = Json::parse(response.body, nullptr, false);
    const Json& problem = member_of(body, "error");
    if (!body.is_object() || (response.status != 200 && !problem.is_object()))
        model::fail("The server answered line {} with status {} and \"{}\".", line.number,
                    response.status, model::printable(response.body));
    Json error;
    if (response.status != 200)
        error = {{"code", member_of(problem, "code")}, {"message", member_of(problem, "message")}};
    Json result = reserved_object(3);
    result["status_code"] = response.status;
    const Json id = member_of(body, "id");
    result["request_id"] = id.is_string() ? id : Json(id_of(line));
    result["body"] = std::move(body);
    write(line, std::move(result), std::move(error));
}

void Output::add_error(const Line& line) {
    const RequestError& error = line.error.value();
    write(line, nullptr, {{"code", error.code.name}, {"message", error.what()}});
}

void Output::write(const Line& line, Json response, Json error) {
    errors_ += error.is_null() ? 0 : 1;
    Json result = reserved_object(4);
    result["id"] = id_of(line);
    result["custom_id"] = line.custom_id ? Json(*line.custom_id) : Json();
    result["response"] = std::move(response);
    result["error"] = std::move(error);
    file_.append(to_line(result) + '\n');
    done_.insert(key_of(line));
}

}  // namespace coild::daemon::batch
