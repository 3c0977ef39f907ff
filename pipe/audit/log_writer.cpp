#include "pipe/audit/log_writer.h"

#include <fcntl.h>
#include <unistd.h>

#include <cstring>
#include <iterator>

#include <spdlog/spdlog.h>
#include <nlohmann/json.hpp>

#include "pipe/weights/checksum.h"

namespace coild::pipe {
namespace {

constexpr std::size_t max_queued_bytes = 64 << 20;

/// The log has the clients' tokens, so it is for the daemon's user alone.
model::File create_private(const std::filesystem::path& path) {
    const int descriptor = open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (descriptor < 0) {
        throw std::runtime_error(fmt::format("The audit log {} cannot be made: {}.", path.string(),
                                             std::strerror(errno)));
    }
    ::close(descriptor);
    return model::File(path, model::File::Mode::append);
}

std::string header_line(const std::vector<Probe>& probes, const std::string& model) {
    nlohmann::ordered_json header{{"format", "coild-audit"}, {"version", 1}, {"model", model}};
    for (const Probe& probe : probes) {
        header["probes"].push_back({{"step", probe.step},
                                    {"buffer", probe.buffer},
                                    {"after", probe.after},
                                    {"written", probe.written},
                                    {"writer", probe.writer}});
    }
    return header.dump() + '\n';
}

void append_sums(std::string& text, const std::vector<kernels::Checksum>& sums) {
    text.resize(text.size() + 16 * sums.size());
    char* digit = text.data() + text.size() - 16 * sums.size();
    for (const kernels::Checksum& sum : sums) {
        const Checksum number = number_of(sum);
        for (int shift = 60; shift >= 0; shift -= 4)
            *digit++ = "0123456789abcdef"[number >> shift & 15];
    }
}

}  // namespace

AuditLogWriter::AuditLogWriter(const AuditOptions& options, const std::vector<Probe>& probes)
    : file_(create_private(options.file)),
      room_bytes_(options.max_file_bytes),
      row_bytes_(probes.size() * sizeof(kernels::Checksum)) {
    const std::string header = header_line(probes, options.model);
    try {
        file_.append(header);
    } catch (const std::runtime_error&) {
        ::unlink(options.file.c_str());  // Or it would be in the way of the next try.
        throw;
    }
    room_bytes_ -= std::min<std::uint64_t>(room_bytes_, header.size());
    thread_ = std::thread([this] { run(); });
}

void AuditLogWriter::add(CycleRecord record) {
    const std::lock_guard lock(mutex_);
    if (closing_) return;
    drop(record.dropped_rows, "the log on the device was full");
    const std::size_t bytes = record.rows.size() * row_bytes_;
    if (queued_bytes_ > max_queued_bytes) return drop(record.rows.size(), "the disk was too slow");
    queued_bytes_ += bytes;
    queue_.push_back(std::move(record));
    changed_.notify_one();
}

void AuditLogWriter::close() {
    {
        const std::lock_guard lock(mutex_);
        if (std::exchange(closing_, true)) return;
    }
    changed_.notify_one();
    thread_.join();
}

AuditStats AuditLogWriter::stats() const {
    const std::lock_guard lock(mutex_);
    return stats_;
}

void AuditLogWriter::run() {
    std::unique_lock lock(mutex_);
    for (;;) {
        changed_.wait(lock, [&] { return closing_ || !queue_.empty(); });
        if (queue_.empty()) break;
        const CycleRecord record = std::move(queue_.front());
        queue_.pop_front();
        queued_bytes_ -= record.rows.size() * row_bytes_;
        lock.unlock();
        write(record);
        lock.lock();
    }
    if (broken_) return;
    try {
        file_.append(fmt::format("{{\"end\":true,\"rows\":{},\"dropped_rows\":{}}}\n", stats_.rows,
                                 stats_.dropped_rows));
    } catch (const std::runtime_error& error) {
        spdlog::warn("{}", error.what());
    }
}

void AuditLogWriter::write(const CycleRecord& record) {
    std::uint64_t non_finite = 0;
    text_.clear();
    const auto out = std::back_inserter(text_);
    for (const CycleRecord::Row& row : record.rows) {
        fmt::format_to(out,
                       R"({{"run":{},"weights_version":"{}","key":"{:016x}","position":{},)"
                       R"("token":{},"non_finite":[)",
                       record.run, record.weights_version, row.key, row.position, row.token);
        for (std::size_t i = 0; i < row.sums.size(); i++) {
            const std::uint32_t count = row.sums[i].non_finite;
            if (count != 0)
                fmt::format_to(out, "{}[{},{}]", text_.back() == '[' ? "" : ",", i, count);
            non_finite += count;
        }
        text_ += R"(],"sums":")";
        append_sums(text_, row.sums);
        text_ += "\"}\n";
    }

    std::string problem = text_.size() > room_bytes_ ? "the file reached its size limit" : "";
    try {
        if (problem.empty()) file_.append(text_);
    } catch (const std::runtime_error& error) {
        problem = error.what();
        broken_ = true;
    }
    room_bytes_ = problem.empty() ? room_bytes_ - text_.size() : 0;

    const std::lock_guard lock(mutex_);
    stats_.non_finite += non_finite;
    if (problem.empty())
        stats_.rows += record.rows.size();
    else
        drop(record.rows.size(), problem);
}

void AuditLogWriter::drop(std::uint64_t rows, const std::string& reason) {
    stats_.dropped_rows += rows;
    if (rows == 0 || !stats_.problem.empty()) return;
    stats_.problem = reason;
    spdlog::warn("The audit log {} is missing rows: {}{}", file_.path().string(), reason,
                 reason.ends_with('.') ? "" : ".");
}

}  // namespace coild::pipe
