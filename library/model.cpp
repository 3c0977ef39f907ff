// The library is a client of a private daemon, so its results and errors are the daemon's.
#include <spdlog/spdlog.h>

#include <mutex>
#include <nlohmann/json.hpp>
#include <span>

#include "coild/coild.h"
#include "daemon/app/private_daemon.h"
#include "daemon/log/log.h"
#include "pipe/disk/driver_folder.h"

namespace coild {
namespace {

using daemon::Client;
using daemon::Json;

/// Only the first model's cache folder counts, as a driver reads its settings once.
void prepare_process(const daemon::Config& config) {
    static const pipe::DriverFolder driver_folder(config.engine.cache_folder);
    static std::once_flag log_started;
    std::call_once(log_started, [] {
        // spdlog's own logger has no name, and writes to standard output.
        if (!spdlog::default_logger()->name().empty()) return;
        daemon::start_log(daemon::LogFormat::text);
        spdlog::default_logger()->set_level(spdlog::level::warn);
    });
}

/// Calls `work`, and turns what it throws into an Error, with `code` unless it has a better one.
template <typename Work>
auto with_errors(const char* code, Work work) {
    try {
        return work();
    } catch (const daemon::RequestRefused& error) {
        throw Error(error.code, error.what());
    } catch (const std::invalid_argument& error) {
        throw Error("invalid_request", error.what());
    } catch (const std::runtime_error& error) {
        throw Error(code, error.what());
    }
}

void add_options(const Options& options, Json& request) {
    const auto add = [&](const char* name, const auto& value) {
        if (value) request[name] = *value;
    };
    add("max_tokens", options.max_tokens);
    add("temperature", options.temperature);
    add("top_k", options.top_k);
    add("top_p", options.top_p);
    add("seed", options.seed);
    request["stop"] = options.stop;
    request["stream"] = options.on_text != nullptr;
    if (options.json_schema.empty()) return;
    const Json schema = Json::parse(options.json_schema, nullptr, false);
    if (schema.is_discarded()) throw Error("invalid_json", "The JSON schema is not valid JSON.");
    request["response_format"] = {{"type", "json_schema"}, {"json_schema", {{"schema", schema}}}};
}

}  // namespace

class Model::Engine {
public:
    explicit Engine(const daemon::Config& config) : daemon_(config, {}) {}

    /// Passes each reply to `on_reply`, which returns false to cancel the rest. What that throws
    /// ends the request too, and reaches the caller unchanged.
    Json ask(Json request, const std::function<bool(const Json&)>& on_reply = {}) const {
        request["id"] = Client::interruptible_id;
        std::exception_ptr thrown;
        Json last = with_errors("internal", [&] {
            const std::unique_ptr<Client> client = daemon_.connect();
            return client->request(std::move(request), [&](const Json& reply, const std::string&) {
                try {
                    if (thrown || !on_reply || on_reply(reply)) return;
                } catch (...) {
                    thrown = std::current_exception();
                }
                client->interrupt();
            });
        });
        if (thrown) std::rethrow_exception(thrown);
        return last;
    }

    Completion complete(Json request, const Options& options) const {
        request["op"] = "generate";
        add_options(options, request);
        Completion result;
        bool is_wanted = true;
        const Json last = ask(std::move(request), [&](const Json& reply) {
            if (!is_wanted) return true;  // It was on its way when the request was cancelled.
            const std::string text = reply.value("text", "");
            result.text += text;
            result.reasoning += reply.value("reasoning_content", "");
            for (const Json& token : reply.at("tokens")) result.tokens.push_back(token);
            return is_wanted = !options.on_text || text.empty() || options.on_text(text);
        });
        result.finish_reason = is_wanted ? last.value("finish_reason", "") : "cancelled";
        last.at("seed").get_to(result.seed);
        last.at("fingerprint").get_to(result.fingerprint);
        return result;
    }

private:
    daemon::PrivateDaemon daemon_;
};

Model::Model(const std::string& name, std::map<std::string, std::string> settings) {
    settings["model"] = name;
    engine_ = with_errors("load_failed", [&] {
        const daemon::Config config = daemon::embedded_config(settings);
        prepare_process(config);
        return std::make_unique<Engine>(config);
    });
}

Model::Model(Model&& other) noexcept = default;
Model& Model::operator=(Model&& other) noexcept = default;
Model::~Model() = default;

Completion Model::generate(std::string_view prompt, const Options& options) const {
    return engine_->complete({{"prompt", prompt}}, options);
}

Completion Model::chat(const std::vector<Message>& messages, const Options& options) const {
    Json list = Json::array();
    for (const auto& [role, content] : messages)
        list.push_back({{"role", role}, {"content", content}});
    return engine_->complete({{"messages", std::move(list)}}, options);
}

std::vector<std::vector<float>> Model::embed(const std::vector<std::string>& texts) const {
    std::vector<std::vector<float>> vectors;
    const auto add_vector = [&](const Json& reply) {
        reply.at("embedding").get_to(vectors.emplace_back());
        return true;
    };
    // Enough to fill the device's cycles, and few enough for the limits on one request.
    constexpr std::size_t texts_per_request = 128;
    for (std::span rest(texts); !rest.empty();) {
        const auto some = rest.first(std::min(rest.size(), texts_per_request));
        engine_->ask({{"op", "embed"}, {"prompts", std::vector(some.begin(), some.end())}},
                     add_vector);
        rest = rest.subspan(some.size());
    }
    return vectors;
}

std::vector<ScoredToken> Model::score(std::string_view text) const {
    const Json reply = engine_->ask({{"op", "score"}, {"prompt", text}});
    const Json& tokens = reply.at("tokens");
    std::vector<ScoredToken> scored;
    for (std::size_t index = 1; index < tokens.size(); ++index)
        scored.push_back({tokens[index], reply.at("logprobs").at(index)});
    return scored;
}

}  // namespace coild
