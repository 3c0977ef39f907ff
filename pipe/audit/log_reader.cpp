#include "pipe/audit/log_reader.h"

#include <charconv>
#include <optional>

#include "model/io/error.h"
#include "model/io/file.h"
#include "model/io/json_file.h"
#include "model/io/text.h"

namespace coild::pipe {
namespace {

constexpr std::size_t max_log_line_bytes = 32 << 20;

std::vector<std::uint64_t> read_hex_numbers(model::JsonValue value) {
    const std::string& digits = value.text();
    std::vector<std::uint64_t> numbers(digits.size() / 16);
    bool sound = digits.size() % 16 == 0;
    for (std::size_t i = 0; i < numbers.size(); i++) {
        const char* end = digits.data() + 16 * (i + 1);
        sound = sound && std::from_chars(end - 16, end, numbers[i], 16).ptr == end;
    }
    if (!sound) value.refuse("it must be numbers of 16 hexadecimal digits each");
    return numbers;
}

std::uint64_t read_hex_number(model::JsonValue value) {
    const std::vector<std::uint64_t> numbers = read_hex_numbers(value);
    if (numbers.size() != 1) value.refuse("it must be 16 hexadecimal digits");
    return numbers[0];
}

std::vector<Probe> read_log_header(model::JsonValue header) {
    if (!header["format"] || header["format"].text() != "coild-audit")
        header["format"].refuse("this is not an audit log");
    if (header["version"].integer(1, INT32_MAX) != 1)
        header["version"].refuse("this coild reads version 1");
    std::vector<Probe> probes;
    for (const model::JsonValue& probe : header["probes"].items()) {
        probes.push_back({probe["step"].text(), probe["buffer"].text(), probe["after"].flag(false),
                          probe["written"].flag(false), probe["writer"].text()});
    }
    return probes;
}

AuditLog::Row read_log_row(model::JsonValue line) {
    AuditLog::Row row{static_cast<std::uint64_t>(line["run"].integer(0, INT64_MAX)),
                      read_hex_number(line["weights_version"]),
                      read_hex_number(line["key"]),
                      static_cast<std::uint32_t>(line["position"].integer(0, INT32_MAX)),
                      static_cast<model::Token>(line["token"].integer(INT32_MIN, INT32_MAX)),
                      read_hex_numbers(line["sums"])};
    for (const model::JsonValue& item : line["non_finite"].items()) {
        const std::vector<model::JsonValue> pair = item.items();
        if (pair.size() != 2) item.refuse("it must be a probe's index and a count");
        row.non_finite[pair[0].integer(0, INT32_MAX)] =
            static_cast<std::uint32_t>(pair[1].integer(0, UINT32_MAX));
    }
    return row;
}

void read_log_line(std::string_view text, const std::string& name, bool first, AuditLog& log) {
    const model::JsonFile line(text, name, {.max_bytes = max_log_line_bytes});
    if (first) {
        log.probes = read_log_header(line.root());
    } else if (line["end"]) {
        log.dropped_rows = line["dropped_rows"].integer(0, INT64_MAX);
        log.finished = true;
    } else {
        log.rows.push_back(read_log_row(line.root()));
    }
}

}  // namespace

AuditLog read_audit_log(const std::filesystem::path& path) {
    const model::File file(path);
    const std::uint64_t size = file.size();
    AuditLog log;
    std::string pending;
    std::size_t number = 0;
    const auto take = [&](std::string_view line) {
        const std::string name = fmt::format("{}, line {}", path.string(), ++number);
        if (number == 1 || !model::trimmed(line).empty())
            read_log_line(model::without_bom(line), name, number == 1, log);
    };
    for (std::uint64_t offset = 0; offset < size;) {
        const std::size_t old = pending.size();
        pending.resize(old + std::min<std::uint64_t>(size - offset, 1 << 20));
        file.read(offset, std::as_writable_bytes(std::span(pending).subspan(old)));
        offset += pending.size() - old;
        std::size_t start = 0;
        for (std::size_t end = pending.find('\n', old); end != std::string::npos;
             start = end + 1, end = pending.find('\n', start))
            take(std::string_view(pending).substr(start, end - start));
        pending.erase(0, start);
        if (pending.size() > max_log_line_bytes) take(pending);  // Which refuses it.
    }
    if (number == 0 || pending.ends_with('}')) take(pending);
    return log;
}

}  // namespace coild::pipe
