// The output of a batch job, in OpenAI's JSONL. It is also the job's only record of what is done.
#pragma once

#include <set>

#include "daemon/batch/input.h"

namespace coild::daemon::batch {

struct Response {
    long status = 0;
    std::string body;
};

class Output {
public:
    /// Opens or creates the file, and drops a last line that a kill has cut short. Throws
    /// std::runtime_error if another job is writing it, or if it is not an output of this input.
    Output(const std::filesystem::path& path, const Input& input);

    bool has(const Line& line) const;

    /// Adds the result of a line that was sent, or the error of one that could not be.
    void add(const Line& line, const Response& response);
    void add_error(const Line& line);

    /// Returns once all that was added is on the disk.
    void sync() { file_.sync(); }

    std::size_t lines() const { return done_.size(); }
    std::size_t errors() const { return errors_; }

private:
    void write(const Line& line, Json response, Json error);

    model::File file_;
    std::set<std::string> done_;  // The key of each line.
    std::size_t errors_ = 0;
};

}  // namespace coild::daemon::batch
