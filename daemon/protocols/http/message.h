// HTTP/1.1's syntax. Beast is slow to compile, so message.cpp alone includes it.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <string_view>

namespace coild::daemon::http {

struct Request {
    std::string method;
    std::string path;  ///< Percent-decoded, and without the query. It may hold any bytes.
    std::map<std::string, std::string, std::less<>> headers;  ///< The names are in lower case.
    std::string body;
    bool is_http_1_0 = false;
    bool keep_alive = false;

    /// Empty if there is no such header. The values of a repeated one are joined by commas.
    std::string_view header(std::string_view name) const;
};

/// Reads one request from bytes that arrive in any pieces.
class RequestParser {
public:
    enum class Part { head, body };

    /// Fills `request`, which must outlive this.
    RequestParser(Request& request, std::uint64_t max_head_bytes, std::uint64_t max_body_bytes);
    ~RequestParser();

    /// Takes bytes off the front of `input` until `part` is whole, and returns whether it is.
    /// Throws RequestError for what is not HTTP or passes a limit.
    bool read(Part part, std::string& input);

    /// Whether the whole request has been read. Without a body, that is so after the head.
    bool done() const;

private:
    class Parser;
    std::unique_ptr<Parser> parser_;
};

std::string_view reason_phrase(unsigned status);

/// For the words of HTTP that are compared without regard to case.
std::string lower_case(std::string_view text);

}  // namespace coild::daemon::http
