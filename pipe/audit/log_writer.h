#pragma once

#include <condition_variable>
#include <cstdint>
#include <deque>
#include <mutex>
#include <string>
#include <thread>
#include <vector>

#include "model/io/file.h"
#include "model/tokenizer/token.h"
#include "pipe/audit/probes.h"

namespace coild::pipe {

/// What the audit found in one cycle.
struct CycleRecord {
    struct Row {
        std::uint64_t key = 0;  ///< A hash of its task's tokens up to its own.
        std::uint32_t position = 0;
        model::Token token = 0;
        std::vector<kernels::Checksum> sums;  ///< For the first so many probes.
    };

    std::uint64_t run = 0;  ///< How many times each step has run under this audit.
    std::string weights_version;
    std::vector<Row> rows;
    std::uint64_t dropped_rows = 0;
};

/// Writes an audit's file, as docs/audit.md describes it, on a thread of its own. It drops rows
/// rather than make the pipeline wait.
class AuditLogWriter {
public:
    /// Throws std::runtime_error if the file exists or cannot be made.
    AuditLogWriter(const AuditOptions& options, const std::vector<Probe>& probes);
    AuditLogWriter(const AuditLogWriter&) = delete;
    AuditLogWriter& operator=(const AuditLogWriter&) = delete;
    ~AuditLogWriter() { close(); }

    void add(CycleRecord record);

    /// Blocks until all is written. Later records are ignored.
    void close();

    AuditStats stats() const;

private:
    void run();
    void write(const CycleRecord& record);
    void drop(std::uint64_t rows, const std::string& reason);

    model::File file_;
    std::uint64_t room_bytes_;
    std::size_t row_bytes_;
    std::string text_;
    bool broken_ = false;  // The file may end in half a line, to which nothing must be added.

    mutable std::mutex mutex_;  // For all below.
    std::condition_variable changed_;
    std::deque<CycleRecord> queue_;
    std::size_t queued_bytes_ = 0;
    bool closing_ = false;
    AuditStats stats_;
    std::thread thread_;
};

}  // namespace coild::pipe
