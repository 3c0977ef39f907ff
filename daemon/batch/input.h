// The input of a batch job: OpenAI's JSONL, a request on each line.
#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "daemon/schema/error.h"
#include "daemon/schema/json.h"
#include "daemon/service/limits.h"
#include "model/io/file.h"

namespace coild::daemon::batch {

/// What is remembered of a line. Its text stays in the file.
struct Line {
    std::size_t number = 0;  ///< From 1.
    std::uint64_t offset = 0, bytes = 0;
    std::optional<std::string> custom_id;  ///< Absent if it has none, or an earlier line's.
    std::optional<RequestError> error;     ///< Why it cannot be sent.
    /// Sorting by this brings together the lines of one model whose prompts start alike.
    std::vector<std::uint32_t> order;
};

struct Request {
    std::string url;
    std::string body;
};

class Input {
public:
    /// Reads and checks every line. Throws std::runtime_error if the file cannot be read.
    Input(const std::filesystem::path& path, const Limits& limits);

    /// All but the blank ones, in the order in which to run them.
    const std::vector<Line>& lines() const { return lines_; }

    /// Reads a line without an error again. Any thread may call it.
    Request request(const Line& line) const;

private:
    Json parse(const Line& line) const;

    model::File file_;
    Limits limits_;
    std::vector<Line> lines_;
};

/// Calls `visit` with the place of each line of a file, less its line end. The last may have none.
void for_each_line(const model::File& file,
                   const std::function<void(std::uint64_t offset, std::uint64_t bytes)>& visit);

std::string read_text(const model::File& file, std::uint64_t offset, std::uint64_t bytes);

}  // namespace coild::daemon::batch
