// The two steps that use the KV cache. It starts as NaN, so reading an unwritten position shows.
#include <algorithm>
#include <cmath>

#include "tests/catch.h"
#include "tests/kernels/support/checks.h"
#include "tests/oracle/formats.h"

namespace coild::tests {
namespace {

/// Gives slot 0 blocks that are neither neighbours nor in order.
void write_scattered_table(Rig& rig) {
    const pipe::Layout& layout = rig.layout();
    std::vector<std::uint32_t> table;
    for (const std::uint32_t blocks : {layout.kv_blocks, layout.window.blocks})
        for (std::uint32_t i = 0; i < layout.context_blocks(); i++)
            table.push_back(blocks - 1 - 3 * i);
    rig.write(pipe::page::tables, table);
}

std::size_t query_size_of(const model::op::Attend& sizes) {
    return std::size_t{sizes.heads} * sizes.head_width;
}

std::size_t key_size_of(const model::op::Attend& sizes) {
    return std::size_t{sizes.kv_heads} * sizes.head_width;
}

/// A row as attention sees it, with the keys and values rounded as the cache stores them.
oracle::Vector as_cached(const Rig& rig, oracle::Vector qkv) {
    for (std::size_t i = query_size_of(rig.attention());
         i < qkv.size() && rig.layout().kv_type == pipe::KvType::f16; i++)
        qkv[i] = oracle::round_to_f16(qkv[i]);
    return qkv;
}

oracle::Vector read_cache(const Rig& rig) {
    const pipe::BufferId cache = rig.buffer("layer0.cache");
    if (rig.layout().kv_type == pipe::KvType::f32) {
        const auto floats = rig.read<float>(cache);
        return {floats.begin(), floats.end()};
    }
    oracle::Vector values;
    for (const std::uint16_t bits : rig.read<std::uint16_t>(cache))
        values.push_back(oracle::f16_value(bits));
    return values;
}

}  // namespace

TEST_CASE("store_kv writes its rows' keys and values to their blocks, and nothing else") {
    const std::string family = EACH_FAMILY,
                      format = GENERATE(as<std::string>{}, "f32", "f16", "q4");
    CAPTURE(family, format);
    Rig& rig = Rig::shared(family, format);
    const std::size_t queries = query_size_of(rig.attention()),
                      width = key_size_of(rig.attention());
    const std::size_t head_width = rig.attention().head_width;
    const std::uint32_t first = 27, count = 13;
    write_scattered_table(rig);
    std::mt19937 random(4);
    oracle::Rows qkv;
    for (std::size_t r = 0; r < count; r++)
        qkv.push_back(random_floats(random, queries + 2 * width, 5));
    rig.write_rows(rig.buffer("qkv"), qkv);
    rig.gather(count, first);
    rig.run("layer0.store_kv");

    // A block's layout is described in kernels/lib/kv.cl. Each is found by its first value.
    const oracle::Vector cache = read_cache(rig);
    const std::size_t stride = (head_width + 15) / 16 * 16, tokens = kernels::kv_block_tokens;
    for (std::size_t r = 0; r < count; r++) {
        const std::size_t place = (first + r) % tokens;
        const oracle::Vector row = as_cached(rig, qkv[r]);
        for (std::size_t head = 0; head < rig.attention().kv_heads; head++) {
            const double* source = &row[queries + head * head_width];
            std::size_t block = 0;
            while (cache.at(block + (tokens + place) * stride) != source[width])
                block += 2 * tokens * stride;
            const double* values = &cache[block + (tokens + place) * stride];
            oracle::Vector key(stride);
            for (std::size_t d = 0; d < stride; d++) key[d] = cache[block + d * tokens + place];
            CAPTURE(r, head);
            require_close(key, {source, source + head_width}, 0);
            require_close({values, values + stride}, {source + width, source + width + head_width},
                          0);
        }
    }
    const std::size_t written =
        std::ranges::count_if(cache, [](double x) { return !std::isnan(x); });
    CHECK(written == stride * 2 * count * rig.attention().kv_heads);
}

TEST_CASE("attention mixes the values up to each row's position, through a whole context") {
    const std::string family = EACH_FAMILY;
    const std::string format = GENERATE("f32", "f16", "bf16", "q8", "q4", "windows-f32");
    CAPTURE(family, format);
    Rig& rig = Rig::shared(family, format);
    const model::op::Attend sizes = rig.attention();
    const std::size_t queries = query_size_of(sizes);
    const double scale = sizes.scale;
    write_scattered_table(rig);

    std::mt19937 random(5);
    oracle::Rows cached;
    for (std::uint32_t chunk = 0; cached.size() < rig.layout().context; chunk++) {
        const auto first = static_cast<std::uint32_t>(cached.size());
        const std::uint32_t count = std::min(1 + chunk * 5 % 13, rig.layout().context - first);
        // Every third chunk has scores whose exponentials no float holds.
        const double query_size = chunk % 3 == 2 ? 128 : 4;
        oracle::Rows qkv;
        for (std::size_t r = 0; r < count; r++) {
            qkv.push_back(random_floats(random, queries + 2 * key_size_of(sizes), 1));
            for (std::size_t i = 0; i < queries; i++) qkv[r][i] *= query_size;
            cached.push_back(as_cached(rig, qkv[r]));
        }
        rig.write_rows(rig.buffer("qkv"), qkv);
        rig.gather(count, first);
        rig.run("layer0.store_kv");
        rig.run("layer0.attention");

        // An error in a score is a relative error in its weight, and the values are below 1.
        const double tolerance = float_rounding * (16 + scale * query_size * sizes.head_width);
        const oracle::Rows out = rig.read_rows(rig.buffer("attended"), count, queries);
        for (std::size_t r = 0; r < count; r++) {
            CAPTURE(first, count, r);
            require_close(out[r], oracle::attend(sizes, {cached.data(), first + r + 1}), tolerance);
        }
    }
}

TEST_CASE("A NaN reaches the rows that have it in their window, and no others") {
    const std::string family = EACH_FAMILY, format = GENERATE("windows-f32", "windows-mixed");
    CAPTURE(family, format);
    Rig& rig = Rig::shared(family, format);
    const model::op::Attend sizes = rig.attention();
    const std::uint32_t rows = 20, poisoned = 243;
    write_scattered_table(rig);
    for (std::uint32_t first = 0; first < 300; first += rows) {
        for (const auto& [step, operand] :
             {std::pair("layer0.attention", 4), {"layer0.store_kv", 3}, {"layer0.store_kv", 4}}) {
            const pipe::BufferId buffer = rig.step(step).operands.at(operand).buffer;
            const std::size_t size = rig.machine().plan.buffers[buffer].row_bytes / sizeof(float);
            oracle::Rows values(rows, oracle::Vector(size, 0.5));
            if (first == poisoned / rows * rows) values[poisoned % rows].assign(size, NAN);
            rig.write_rows(buffer, values);
        }
        rig.gather(rows, first);
        rig.run("layer0.store_kv");
        rig.run("layer0.attention");
        const oracle::Rows out = rig.read_rows(rig.buffer("attended"), rows, query_size_of(sizes));
        for (std::uint32_t position = first; position < first + rows; position++) {
            CAPTURE(position);
            CHECK(std::isnan(out[position - first][0]) ==
                  (position >= poisoned && position < poisoned + sizes.window));
        }
    }
}

TEST_CASE("A cache of bytes costs attention little, even with a few large dimensions in the keys",
          "[instructions]") {
    const std::string family = EACH_FAMILY;
    CAPTURE(family);
    Rig& rig = Rig::shared(family, "mixed");
    const model::op::Attend sizes = rig.attention();
    const std::size_t queries = query_size_of(sizes), keys = key_size_of(sizes);
    const auto write_input = [&](const char* step, std::size_t operand, const oracle::Rows& rows,
                                 std::size_t first, std::size_t size) {
        oracle::Rows parts;
        for (const oracle::Vector& row : rows) parts.emplace_back(&row[first], &row[first] + size);
        rig.write_rows(rig.step(step).operands.at(operand).buffer, parts);
    };
    write_scattered_table(rig);

    std::mt19937 random(6);
    oracle::Rows cached;
    double squares = 0, error_squares = 0;
    for (std::uint32_t chunk = 0; cached.size() < rig.layout().context; chunk++) {
        const auto first = static_cast<std::uint32_t>(cached.size());
        const std::uint32_t count =
            std::min(chunk % 2 == 0 ? 1 : 1 + chunk * 7 % 40, rig.layout().context - first);
        oracle::Rows qkv;
        for (std::size_t r = 0; r < count; r++) {
            oracle::Vector& row = qkv.emplace_back(random_floats(random, queries + 2 * keys, 2));
            for (std::size_t i = queries + 5; i < queries + keys; i += sizes.head_width)
                row[i] += 30;
            cached.push_back(row);
        }
        write_input("layer0.attention", 4, qkv, 0, queries);
        write_input("layer0.store_kv", 3, qkv, queries, keys);
        write_input("layer0.store_kv", 4, qkv, queries + keys, keys);
        rig.gather(count, first);
        rig.run("layer0.store_kv");
        rig.run("layer0.attention");
        const auto split =
            rig.read<std::uint32_t>(rig.buffer("sizes"))[kernels::domain_split_tiles];
        REQUIRE(split == (count == 1 && first >= 256 ? 1 : 0));

        const oracle::Rows out = rig.read_rows(rig.buffer("attended"), count, queries);
        for (std::size_t r = 0; r < count; r++) {
            const oracle::Vector expected = oracle::attend(sizes, {cached.data(), first + r + 1});
            require_close(out[r], expected, 0.1);
            for (std::size_t i = 0; i < queries; i++) {
                squares += std::pow(expected[i], 2);
                error_squares += std::pow(out[r][i] - expected[i], 2);
            }
        }
    }
    // Rounding moves a score by its step / sqrt(12) times the query's size, 1.15. The step is
    // 32 / 127 for a key as it is, which makes 8 %, and 7 / 127 once it is spread.
    CHECK(std::sqrt(error_squares / squares) < 0.04);
}

}  // namespace coild::tests
