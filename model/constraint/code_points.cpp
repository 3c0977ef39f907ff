#include "model/constraint/code_points.h"

#include <utf8proc.h>

#include <algorithm>
#include <map>

namespace coild::model::constraints {

CodePoints::CodePoints(std::vector<Range> ranges) {
    std::ranges::sort(ranges);
    for (const Range range : ranges) {
        if (ranges_.empty() || range.low > ranges_.back().high + 1) ranges_.push_back(range);
        ranges_.back().high = std::max(ranges_.back().high, range.high);
    }
}

CodePoints CodePoints::category(std::string_view name) {
    static const auto categories = [] {
        std::map<std::string_view, std::vector<Range>> runs;
        for (utf8proc_int32_t low = 0, next = 1; low <= static_cast<int>(last); ++next) {
            if (next <= static_cast<int>(last) && utf8proc_category(next) == utf8proc_category(low))
                continue;
            runs[utf8proc_category_string(low)].push_back(
                {static_cast<char32_t>(low), static_cast<char32_t>(next - 1)});
            low = next;
        }
        return runs;
    }();
    std::vector<Range> ranges;
    for (const auto& [full_name, runs] : categories)
        if (!name.empty() && full_name.starts_with(name))
            ranges.insert(ranges.end(), runs.begin(), runs.end());
    return CodePoints(std::move(ranges));
}

bool CodePoints::has_any(Range range) const {
    const auto found = std::ranges::lower_bound(ranges_, range.low, {}, &Range::high);
    return found != ranges_.end() && found->low <= range.high;
}

bool CodePoints::has_all(Range range) const {
    const auto found = std::ranges::lower_bound(ranges_, range.high, {}, &Range::high);
    return found != ranges_.end() && found->low <= range.low;
}

CodePoints CodePoints::operator~() const {
    CodePoints gaps;
    char32_t next = 0;
    for (const Range range : ranges_) {
        if (range.low > next) gaps.ranges_.push_back({next, range.low - 1});
        next = range.high + 1;
    }
    if (next <= last) gaps.ranges_.push_back({next, last});
    return gaps;
}

CodePoints CodePoints::operator|(const CodePoints& other) const {
    std::vector<Range> both = ranges_;
    both.insert(both.end(), other.ranges_.begin(), other.ranges_.end());
    return CodePoints(std::move(both));
}

}  // namespace coild::model::constraints
