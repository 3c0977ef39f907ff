// The target that reads a batch job's files, and resumes the job.
#include <algorithm>
#include <nlohmann/json.hpp>
#include <set>

#include "daemon/batch/output.h"
#include "tests/fixtures/temporary_folder.h"
#include "tests/fuzz/parts.h"
#include "tests/fuzz/targets.h"

namespace coild::tests {
namespace {

void check_batch_lines(const daemon::batch::Input& input) {
    std::set<std::string> ids;
    std::set<std::size_t> numbers;
    for (const daemon::batch::Line& line : input.lines()) {
        expect(numbers.insert(line.number).second, "a line is run once");
        expect(!line.custom_id || ids.insert(*line.custom_id).second, "a custom_id is unique");
        if (line.error) continue;
        const daemon::batch::Request request = input.request(line);
        expect(line.custom_id && request.url.starts_with("/v1/") &&
                   nlohmann::json::parse(request.body).is_object(),
               "a line without an error is a request");
    }
}

void check_finished_batch(const std::filesystem::path& path, const daemon::batch::Input& input,
                          std::size_t errors) {
    const std::string before = read_file(path);
    try {
        const daemon::batch::Output output(path, input);
        expect(output.lines() == input.lines().size() && output.errors() == errors,
               "a finished job has nothing left to do, and the same errors");
    } catch (const std::runtime_error&) {
        expect(false, "a job can resume from its own output");
    }
    expect(read_file(path) == before, "resuming leaves whole lines as they are");
}

}  // namespace

/// The input file. The part "output" is what an earlier run left, and the server answers every
/// request with the part "200", or else with "400". A bad line refuses the input, but only once the
/// job is done.
void fuzz_batch(std::string_view input) {
    static const TemporaryFolder folder;
    std::map<std::string, std::string> parts = texts_of(input);
    const auto requests_path = folder.path() / "requests", results_path = folder.path() / "results";
    write_file(requests_path, parts[""]);
    write_file(results_path, parts["output"]);
    const daemon::batch::Input requests(requests_path, {.max_line_bytes = 2048});
    check_batch_lines(requests);

    const long status = parts.contains("200") ? 200 : 400;
    std::size_t errors = 0;
    {
        daemon::batch::Output output(results_path, requests);
        for (const daemon::batch::Line& line : requests.lines()) {
            if (output.has(line)) continue;
            if (line.error)
                output.add_error(line);
            else
                output.add(line, {status, parts[std::to_string(status)]});
        }
        errors = output.errors();
    }
    check_finished_batch(results_path, requests, errors);
    for (const daemon::batch::Line& line : requests.lines())
        if (line.error) throw daemon::RequestError(*line.error);
}

}  // namespace coild::tests
