// The syntax of HTTP/1.1 and of its URLs. Beast and Boost.URL are slow to compile, so only
// message.cpp includes them.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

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
    enum class Part { headers, body };

    /// Fills `request`, which must outlive this.
    RequestParser(Request& request, std::uint64_t max_header_bytes, std::uint64_t max_body_bytes);
    ~RequestParser();

    /// Takes bytes off the front of `input` until `part` is complete, and returns whether it is.
    /// Throws RequestError for input that is not HTTP or that passes a limit.
    bool read(Part part, std::string& input);

    /// Whether the whole request has been read. A request without a body is done after its headers.
    bool done() const;

private:
    class Parser;
    std::unique_ptr<Parser> parser_;
};

using Headers = std::vector<std::pair<std::string, std::string>>;

/// A response's status line and headers, up to and including the blank line.
std::string format_response_headers(unsigned status, const Headers& headers);

/// `bytes` may not be empty.
std::string format_chunk(std::string_view bytes);
std::string format_last_chunk();

struct Origin {
    std::string authority;  ///< The host and the port, in the form of a Host header.
    bool is_address_or_localhost;
};

/// Parses an Origin header. It returns nothing for "null", and for anything else without a host.
std::optional<Origin> parse_origin(std::string_view text);

/// For the words of HTTP that are compared without regard to case.
std::string lower_case(std::string_view text);

}  // namespace coild::daemon::http
