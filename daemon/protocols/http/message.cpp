// Beast 1.81 asserts, needlessly, that the end of an empty chunked body arrives in one piece.
// A client must not be able to trip an assertion.
#define BOOST_DISABLE_ASSERTS

#include "daemon/protocols/http/message.h"

#include <fmt/core.h>

#include <boost/beast/core/buffers_to_string.hpp>
#include <boost/beast/http/basic_parser.hpp>
#include <boost/beast/http/chunk_encode.hpp>
#include <boost/beast/http/message.hpp>
#include <boost/url/parse.hpp>

#include "daemon/schema/error.h"

namespace coild::daemon::http {
namespace {

namespace beast = boost::beast;

std::string_view view_of(beast::string_view text) {
    return {text.data(), text.size()};
}

/// A target that is not a valid URL is returned as it is. No route has such a path.
std::string path_of(std::string_view target) {
    target = target.substr(0, target.find('?'));  // Clients often leave a query unescaped.
    // A proxy may send the whole URL.
    const auto url = target.starts_with('/') ? boost::urls::parse_origin_form(target)
                                             : boost::urls::parse_absolute_uri(target);
    if (!url) return std::string(target);
    return url->encoded_path().empty() ? "/" : url->path();
}

}  // namespace

// Beast's ready-made parser stores no header above 64 KiB, and http_max_header_bytes may allow
// more.
class RequestParser::Parser : public beast::http::basic_parser<true> {
public:
    Parser(Request& request, std::uint64_t max_header_bytes, std::uint64_t max_body_bytes)
        : request_(request), max_header_bytes_(max_header_bytes), max_body_bytes_(max_body_bytes) {
        header_limit(UINT32_MAX);  // read() counts, because Beast forgets what it has consumed.
        body_limit(max_body_bytes);
    }

    bool read(Part part, std::string& input) {
        const auto whole = [&] { return part == Part::headers ? is_header_done() : is_done(); };
        std::string_view rest = input;
        beast::error_code error;
        while (!whole() && !rest.empty() && !error) {
            const std::size_t used = put(boost::asio::buffer(rest.data(), rest.size()), error);
            rest.remove_prefix(used);
            if (part == Part::headers) header_bytes_ += used;
        }
        input.erase(0, input.size() - rest.size());
        if (error && error != beast::http::error::need_more) refuse(error);

        // In a body, the only input that Beast leaves unread is an unfinished chunk header or
        // trailer.
        const std::size_t unfinished_bytes = whole() ? 0 : input.size();
        if ((part == Part::headers ? header_bytes_ : 0) + unfinished_bytes > max_header_bytes_) {
            throw RequestError(errors::headers_too_large,
                               fmt::format("The request's headers have more than {} bytes "
                                           "(http_max_header_bytes).",
                                           max_header_bytes_));
        }
        accepted_ = is_done();
        return whole();
    }

    /// Unlike Beast's is_done(), this is false for a request that read() has refused.
    bool accepted() const { return accepted_; }

private:
    using Error = beast::error_code;
    using Text = beast::string_view;

    [[noreturn]] void refuse(const Error& error) const {
        if (error == beast::http::error::body_limit) {
            throw RequestError(
                errors::too_large,
                fmt::format("The body has more than {} bytes (max_line_bytes).", max_body_bytes_));
        }
        throw RequestError(errors::invalid_request,
                           fmt::format("The request is not HTTP/1.1: {}.", error.message()));
    }

    void on_request_impl(beast::http::verb /*verb*/, Text method, Text target, int version,
                         Error& /*error*/) override {
        request_.method = view_of(method);
        request_.path = path_of(view_of(target));
        request_.is_http_1_0 = version == 10;
    }

    void on_field_impl(beast::http::field /*field*/, Text name, Text value,
                       Error& /*error*/) override {
        if (is_header_done()) return;  // A trailer must not change headers that were checked.
        std::string& values = request_.headers[lower_case(view_of(name))];
        if (!values.empty()) values += ", ";
        values += view_of(value);
    }

    void on_header_impl(Error& error) override {
        // With any other coding, Beast assumes no body and would read the body as the next request.
        const auto coding = request_.headers.find("transfer-encoding");
        if (coding != request_.headers.end() && lower_case(coding->second) != "chunked")
            error = beast::http::error::bad_transfer_encoding;
        request_.keep_alive = keep_alive();
    }

    std::size_t on_body_impl(Text bytes, Error& /*error*/) override {
        request_.body += view_of(bytes);
        return bytes.size();
    }

    std::size_t on_chunk_body_impl(std::uint64_t /*left*/, Text bytes, Error& error) override {
        return on_body_impl(bytes, error);
    }

    void on_response_impl(int /*status*/, Text /*reason*/, int /*version*/,
                          Error& /*error*/) override {}
    void on_body_init_impl(const boost::optional<std::uint64_t>& /*length*/,
                           Error& /*error*/) override {}
    void on_chunk_header_impl(std::uint64_t /*size*/, Text /*extensions*/,
                              Error& /*error*/) override {}
    void on_finish_impl(Error& /*error*/) override {}

    Request& request_;
    std::uint64_t max_header_bytes_;
    std::uint64_t max_body_bytes_;
    std::uint64_t header_bytes_ = 0;
    bool accepted_ = false;
};

std::string_view Request::header(std::string_view name) const {
    const auto found = headers.find(name);
    return found == headers.end() ? std::string_view() : found->second;
}

RequestParser::RequestParser(Request& request, std::uint64_t max_header_bytes,
                             std::uint64_t max_body_bytes)
    : parser_(std::make_unique<Parser>(request, max_header_bytes, max_body_bytes)) {}

RequestParser::~RequestParser() = default;

bool RequestParser::read(Part part, std::string& input) {
    return parser_->read(part, input);
}

bool RequestParser::done() const {
    return parser_->accepted();
}

std::string format_response_headers(unsigned status, const Headers& headers) {
    beast::http::response_header<> response;
    if (status == 499) response.reason("Client Closed Request");  // The status is nginx's.
    for (const auto& [name, value] : headers) response.insert(name, value);
    return beast::buffers_to_string(beast::http::fields::writer(response, 11, status).get());
}

std::string format_chunk(std::string_view bytes) {
    return beast::buffers_to_string(
        beast::http::make_chunk(boost::asio::buffer(bytes.data(), bytes.size())));
}

std::string format_last_chunk() {
    return beast::buffers_to_string(beast::http::make_chunk_last());
}

std::optional<Origin> parse_origin(std::string_view text) {
    using enum boost::urls::host_type;
    const auto url = boost::urls::parse_uri(text);
    // Boost.URL 1.81 reads the name 1.2.3.4.example as an address and a path.
    if (!url || !url->has_authority() || !url->encoded_path().empty()) return std::nullopt;
    const bool is_address = url->host_type() == ipv4 || url->host_type() == ipv6;
    return Origin{std::string(url->encoded_authority()),
                  is_address || url->encoded_host() == "localhost"};
}

std::string lower_case(std::string_view text) {
    std::string lower(text);
    for (char& letter : lower) {
        if (letter >= 'A' && letter <= 'Z') letter = static_cast<char>(letter - 'A' + 'a');
    }
    return lower;
}

}  // namespace coild::daemon::http
