// Beast 1.81 asserts, needlessly, that the end of an empty chunked body arrives in one piece.
// A client must not be able to trip an assertion.
#define BOOST_DISABLE_ASSERTS

#include "daemon/protocols/http/message.h"

#include <fmt/core.h>

#include <boost/beast/http/basic_parser.hpp>
#include <boost/beast/http/status.hpp>
#include <charconv>

#include "daemon/schema/error.h"

namespace coild::daemon::http {
namespace {

namespace beast = boost::beast;

std::string_view view_of(beast::string_view text) {
    return {text.data(), text.size()};
}

std::string path_of(std::string_view target) {
    target = target.substr(0, target.find('?'));
    // A proxy may send the whole URL.
    if (const auto scheme = target.find("://"); !target.starts_with('/') && scheme != target.npos) {
        const auto slash = target.find('/', scheme + 3);
        target = slash == target.npos ? "/" : target.substr(slash);
    }
    std::string path;
    for (std::size_t i = 0; i < target.size(); ++i) {
        auto byte = static_cast<unsigned char>(target[i]);
        if (byte == '%' && i + 2 < target.size()) {
            const char* digits = &target[i + 1];
            unsigned char escaped = 0;
            if (std::from_chars(digits, digits + 2, escaped, 16).ptr == digits + 2) {
                byte = escaped;
                i += 2;
            }
        }
        path += static_cast<char>(byte);
    }
    return path;
}

}  // namespace

class RequestParser::Parser : public beast::http::basic_parser<true> {
public:
    Parser(Request& request, std::uint64_t max_head_bytes, std::uint64_t max_body_bytes)
        : request_(request), max_head_bytes_(max_head_bytes), max_body_bytes_(max_body_bytes) {
        header_limit(UINT32_MAX);  // Beast's count leaves out the fields that it has consumed.
        body_limit(max_body_bytes);
    }

    bool read(Part part, std::string& input) {
        const auto whole = [&] { return part == Part::head ? is_header_done() : is_done(); };
        std::string_view rest = input;
        beast::error_code error;
        while (!whole() && !rest.empty() && !error) {
            const std::size_t used = put(boost::asio::buffer(rest.data(), rest.size()), error);
            rest.remove_prefix(used);
            if (part == Part::head) head_bytes_ += used;
        }
        input.erase(0, input.size() - rest.size());
        if (error && error != beast::http::error::need_more) refuse(error);

        // What Beast leaves of a body is a chunk's size line or the trailer.
        const std::size_t unfinished_bytes = whole() ? 0 : input.size();
        if ((part == Part::head ? head_bytes_ : 0) + unfinished_bytes > max_head_bytes_) {
            throw RequestError(errors::headers_too_large,
                               fmt::format("The request's headers have more than {} bytes "
                                           "(http_max_header_bytes).",
                                           max_head_bytes_));
        }
        accepted_ = is_done();
        return whole();
    }

    /// Beast may also be done with a request that was then refused.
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
        if (is_header_done()) return;  // A trailer comes after the headers have been judged.
        std::string& values = request_.headers[lower_case(view_of(name))];
        if (!values.empty()) values += ", ";
        values += view_of(value);
    }

    void on_header_impl(Error& error) override {
        // Beast takes any other coding for no body, and the body would pass for the next request.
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
    std::uint64_t max_head_bytes_;
    std::uint64_t max_body_bytes_;
    std::uint64_t head_bytes_ = 0;
    bool accepted_ = false;
};

std::string_view Request::header(std::string_view name) const {
    const auto found = headers.find(name);
    return found == headers.end() ? std::string_view() : found->second;
}

RequestParser::RequestParser(Request& request, std::uint64_t max_head_bytes,
                             std::uint64_t max_body_bytes)
    : parser_(std::make_unique<Parser>(request, max_head_bytes, max_body_bytes)) {}

RequestParser::~RequestParser() = default;

bool RequestParser::read(Part part, std::string& input) {
    return parser_->read(part, input);
}

bool RequestParser::done() const {
    return parser_->accepted();
}

std::string_view reason_phrase(unsigned status) {
    if (status == 499) return "Client Closed Request";  // nginx's number, which no RFC has.
    return view_of(beast::http::obsolete_reason(beast::http::int_to_status(status)));
}

std::string lower_case(std::string_view text) {
    std::string lower(text);
    for (char& letter : lower) {
        if (letter >= 'A' && letter <= 'Z') letter = static_cast<char>(letter - 'A' + 'a');
    }
    return lower;
}

}  // namespace coild::daemon::http
