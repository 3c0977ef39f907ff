// The general types of fields. Bounds are inclusive.
#pragma once

#include <cstdint>
#include <limits>
#include <string>
#include <vector>

#include "daemon/schema/field.h"

namespace coild::daemon::types {

constexpr std::int64_t max_count = std::numeric_limits<std::int32_t>::max();

Type<bool> boolean();

/// Accepts 2.0 as 2, as JSON Schema does.
Type<std::int64_t> integer(std::int64_t min, std::int64_t max = max_count);

Type<double> number(double min, double max = std::numeric_limits<double>::infinity());

/// Bytes, as a number or with a unit: K, M, G, T and KiB to TiB are powers of 1024; KB to TB of
/// 1000.
Type<std::uint64_t> size(std::uint64_t min);

Type<std::string> text();
Type<std::string> text(std::size_t max_bytes);
/// A file's name. It may not have a zero byte, where the system would silently cut it.
Type<std::string> path();
Type<std::string> one_of(const std::vector<std::string>& names);

/// A list of strings that are not empty. One string stands for a list of one.
Type<std::vector<std::string>> texts(std::size_t max_items, std::size_t max_bytes);

/// Calls `read` on each item of a list, or on a value that stands alone.
void for_each_item(const Json& value, std::size_t max_items,
                   const std::function<void(const Json&)>& read);

/// The schema of what for_each_item() takes, given that of an item.
std::string list_schema(std::string_view item, std::size_t max_items);

}  // namespace coild::daemon::types
