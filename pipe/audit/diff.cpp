#include "pipe/audit/diff.h"

#include <algorithm>
#include <tuple>

#include "model/io/error.h"
#include "pipe/audit/log_reader.h"

namespace coild::pipe {
namespace {

using LogRow = AuditLog::Row;

/// Every computation of one row in a log.
struct Repeats {
    std::vector<const LogRow*> all;
    std::map<std::uint64_t, const LogRow*> furthest;  ///< By version of the weights.

    /// The one to compare with a row of the other log: on the same weights if there is one.
    const LogRow& counterpart(const LogRow& row) const {
        const auto found = furthest.find(row.weights_version);
        return *(found != furthest.end() ? found : furthest.begin())->second;
    }
};

using RowsByKey = std::map<std::uint64_t, Repeats>;
using ProbePair = std::pair<std::size_t, std::size_t>;

RowsByKey by_key(const AuditLog& log) {
    RowsByKey rows;
    for (const LogRow& row : log.rows) {
        Repeats& repeats = rows[row.key];
        repeats.all.push_back(&row);
        const LogRow*& furthest = repeats.furthest[row.weights_version];
        if (furthest == nullptr || furthest->sums.size() < row.sums.size()) furthest = &row;
    }
    return rows;
}

std::vector<ProbePair> common_probes(const AuditLog& a, const AuditLog& b) {
    const auto name = [](const Probe& probe) {
        return std::tuple(probe.step, probe.buffer, probe.after);
    };
    std::map<std::tuple<std::string, std::string, bool>, std::size_t> in_b;
    for (std::size_t i = 0; i < b.probes.size(); i++) in_b.emplace(name(b.probes[i]), i);
    std::vector<ProbePair> common;
    for (std::size_t i = 0; i < a.probes.size(); i++) {
        if (const auto found = in_b.find(name(a.probes[i])); found != in_b.end())
            common.emplace_back(i, found->second);
    }
    return common;
}

struct Mismatch {
    const LogRow *a = nullptr, *b = nullptr;
    ProbePair probe;

    /// The order of running. A fault comes before its effects in both logs, so either will do.
    auto order() const { return std::tuple(b->run, probe.second, b->position); }
};

AuditDifference::Kind kind_of(const Mismatch& mismatch, const AuditLog& a,
                              const std::vector<ProbePair>& common) {
    using enum AuditDifference::Kind;
    const Probe& probe = a.probes[mismatch.probe.first];
    if (mismatch.a->weights_version != mismatch.b->weights_version) return different_weights;
    if (probe.after) return probe.written ? different_output : changed_during_step;
    const bool writer_seen = std::ranges::any_of(
        common, [&](const ProbePair& pair) { return a.probes[pair.first].step == probe.writer; });
    return probe.writer.empty() || writer_seen ? changed_between_steps : different_input;
}

AuditDifference describe_mismatch(const Mismatch& mismatch, const AuditLog& a,
                                  const std::vector<ProbePair>& common) {
    const Probe& probe = a.probes[mismatch.probe.first];
    const auto non_finite = [](const LogRow& row, std::size_t index) {
        return row.non_finite.contains(index) ? row.non_finite.at(index) : 0;
    };
    return {kind_of(mismatch, a, common),
            probe.step,
            probe.buffer,
            probe.after,
            probe.writer,
            mismatch.a->position,
            mismatch.a->token,
            {mismatch.a->run, mismatch.b->run},
            {non_finite(*mismatch.a, mismatch.probe.first),
             non_finite(*mismatch.b, mismatch.probe.second)}};
}

std::string verdict(const AuditDifference& difference) {
    using enum AuditDifference::Kind;
    const std::string writer = model::printable(difference.writer);
    switch (difference.kind) {
        case different_output:
            return "Same input, different output: the step went wrong, or read weights or cached "
                   "keys and values that differ and were not audited.";
        case changed_between_steps:
            return writer.empty()
                       ? "Changed between steps: no step writes this buffer."
                       : "Changed between steps: it was the same when " + writer + " wrote it.";
        case changed_during_step:
            return "Changed during the step, which only reads it.";
        case different_input:
            return "Different input: " + writer + " wrote it, and was not audited in both.";
        default:
            return "Different weights: the two rows have different values of weights_version.";
    }
}

}  // namespace

AuditDiff diff_audit_logs(const std::filesystem::path& a_path,
                          const std::filesystem::path& b_path) {
    const AuditLog a = read_audit_log(a_path), b = read_audit_log(b_path);
    const std::vector<ProbePair> common = common_probes(a, b);
    const RowsByKey a_rows = by_key(a), b_rows = by_key(b);
    AuditDiff diff{.rows = {a_rows.size(), b_rows.size()},
                   .dropped_rows = {a.dropped_rows, b.dropped_rows},
                   .finished = {a.finished, b.finished},
                   .common_probes = common.size()};

    std::optional<Mismatch> first;
    const auto differ = [&](const LogRow& left, const LogRow& right) {
        const auto found = std::ranges::find_if(common, [&](const ProbePair& pair) {
            return pair.first < left.sums.size() && pair.second < right.sums.size() &&
                   left.sums[pair.first] != right.sums[pair.second];
        });
        if (found == common.end()) return false;
        const Mismatch mismatch{&left, &right, *found};
        if (!first || mismatch.order() < first->order()) first = mismatch;
        return true;
    };
    for (const auto& [key, lefts] : a_rows) {
        const auto found = b_rows.find(key);
        if (found == b_rows.end() || common.empty()) continue;
        bool differs = false;
        const Repeats& rights = found->second;
        for (const LogRow* left : lefts.all) differs |= differ(*left, rights.counterpart(*left));
        for (const LogRow* right : rights.all) differs |= differ(lefts.counterpart(*right), *right);
        diff.common_rows++;
        diff.differing_rows += differs ? 1 : 0;
    }
    if (first) diff.first = describe_mismatch(*first, a, common);
    return diff;
}

std::string AuditDiff::text() const {
    std::string lines =
        fmt::format("Compared {} rows that both logs have, of {} and {}, on {} checksums a row.\n",
                    common_rows, rows[0], rows[1], common_probes);
    if (dropped_rows[0] + dropped_rows[1] != 0) {
        lines += fmt::format("A log was full: {} and {} rows were dropped.\n", dropped_rows[0],
                             dropped_rows[1]);
    }
    for (const int log : {0, 1}) {
        if (finished[log]) continue;
        lines += fmt::format(
            "The {} log is unfinished: its audit still runs, was killed or filled the disk.\n",
            log == 0 ? "first" : "second");
    }
    if (!first)
        return lines + (common_rows == 0 ? "There is nothing to compare.\n" : "None differs.\n");
    lines += fmt::format(
        "{} differ. The first difference is in {}, {} step {}, at position {} (token {}), in runs "
        "{} and {} of the step.\n{}\n",
        differing_rows, model::printable(first->buffer), first->after ? "after" : "before",
        model::printable(first->step), first->position, first->token, first->runs[0],
        first->runs[1], verdict(*first));
    if (first->non_finite[0] + first->non_finite[1] != 0) {
        lines += fmt::format("The buffer has {} and {} NaN or infinite values.\n",
                             first->non_finite[0], first->non_finite[1]);
    }
    return lines;
}

}  // namespace coild::pipe
