#include "pipe/disk/container.h"

#include "pipe/disk/mapping.h"
#include "pipe/program/kernel_cache.h"
#include "tests/catch.h"
#include "tests/fixtures/temporary_folder.h"
#include "tests/pipe/support/test_machine.h"

namespace coild::tests {
namespace {

using namespace pipe;

using SectionContents = std::vector<std::pair<std::string, std::string>>;

std::string patterned(std::size_t size) {
    std::string bytes(size, '\0');
    char* data = bytes.data();
    for (std::size_t i = 0; i < size; i++) data[i] = static_cast<char>(i * 7 + i / 251);
    return bytes;
}

void write_container(const std::filesystem::path& path, const SectionContents& contents) {
    std::vector<std::string> names;
    for (const auto& [name, content] : contents) names.push_back(name);
    ContainerWriter writer(path, names);
    for (const auto& [name, content] : contents) writer.add(name, content);
    writer.commit();
}

TEST_CASE("Sections come back as they were written, by every way of reading") {
    const TemporaryFolder folder;
    const SectionContents contents{
        {"empty", ""}, {"odd", "x"}, {"several windows", patterned((17 << 20) + 3)}, {"last", ""}};
    write_container(folder.path() / "c", contents);
    const Container container(folder.path() / "c");
    container.verify(test_workers());
    for (const auto& [name, content] : contents) {
        const Section& section = container.section(name);
        CHECK((container.read(name) == content));
        std::string from_disk(content.size(), '?');
        container.read_from_disk(section, std::as_writable_bytes(std::span(from_disk)));
        CHECK((from_disk == content));
        const Mapping mapping(container.file(), section.offset, section.bytes);
        CHECK((std::string_view(reinterpret_cast<char*>(mapping.bytes().data()),
                                mapping.bytes().size()) == content));
    }
    CHECK_THROWS_WITH(container.read("other"), mentions("no section other"));
}

TEST_CASE("Any changed byte and any cut is refused, with the name of the part that it is in") {
    const TemporaryFolder folder;
    const std::filesystem::path path = folder.path() / "c";
    write_container(path, {{"one", patterned(40)}, {"two", patterned(30)}});
    const std::string whole = read_file(path);
    constexpr std::size_t table_end = 24 + 2 * (28 + 3);
    REQUIRE(whole.size() == 512 + 30);
    const auto open = [&](const std::string& bytes) {
        std::filesystem::remove(path);  // Emptying a file would wait for the disk.
        write_file(path, bytes);
        Container(path).verify(test_workers());
    };
    for (std::size_t at = 0; at < whole.size(); at++) {
        CAPTURE(at);
        const std::string part = at < table_end  ? "table"
                                 : at < 256 + 40 ? "section one"
                                                 : "section two";
        std::string changed = whole;
        changed[at] = static_cast<char>(changed[at] ^ 1 << at % 8);
        CHECK_THROWS_WITH(open(changed), mentions(at < 12 ? "header" : part));
        CHECK_THROWS_WITH(open(whole.substr(0, at)),
                          mentions("cut short") && mentions(at < 24 ? "header" : part));
    }
    CHECK_THROWS_WITH(open(whole + '\0'), mentions("last section"));
}

TEST_CASE("A file that changes or shrinks while it is open is an error, not a crash") {
    const TemporaryFolder folder;
    const std::filesystem::path path = folder.path() / "c";
    write_container(path, {{"one", patterned(1 << 18)}});
    const Container container(path);
    std::vector<std::byte> out(1 << 18);

    std::string changed = read_file(path);
    changed.back()++;
    write_file(path, changed);
    CHECK_THROWS_WITH(container.read_from_disk(container.section("one"), out),
                      mentions("section one"));
    std::filesystem::resize_file(path, 300);
    CHECK_THROWS_WITH(container.read_from_disk(container.section("one"), out),
                      mentions("cut short"));
}

TEST_CASE("The kernel cache tells targets apart and drops the least recently used") {
    const TemporaryFolder folder;
    const auto target = [](std::size_t i) { return Target{.options = std::to_string(i)}; };
    const auto store = [&](std::size_t i) {
        cache_program(folder.path(), target(i), [&] { return "binary " + std::to_string(i); });
    };
    const auto age_all = [&] {
        for (const auto& entry : std::filesystem::directory_iterator(folder.path() / "kernels"))
            last_write_time(entry.path(), entry.last_write_time() - std::chrono::hours(1));
    };
    store(0);
    store(1);
    age_all();
    for (std::size_t i = 2; i < max_cached_programs; i++) store(i);
    CHECK(read_cached_program(folder.path(), target(0)) == "binary 0");
    store(max_cached_programs);
    for (std::size_t i = 0; i <= max_cached_programs; i++) {
        CHECK(read_cached_program(folder.path(), target(i)).value_or("dropped") ==
              (i == 1 ? "dropped" : "binary " + std::to_string(i)));
    }
}

}  // namespace
}  // namespace coild::tests
