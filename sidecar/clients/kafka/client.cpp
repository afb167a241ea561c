#include "clients/kafka/client.hpp"

#include <fmt/format.h>
#include <librdkafka/rdkafka.h>
#include <syslog.h>

#include <algorithm>
#include <array>
#include <thread>
#include <utility>

#include "base/log.hpp"

namespace tupletrail::kafka {
namespace {

using Conf = std::unique_ptr<rd_kafka_conf_t, void (*)(rd_kafka_conf_t*)>;
using Reason = std::array<char, 512>;

constexpr auto kFirstAttempt = std::chrono::milliseconds(1000);
constexpr auto kLongestAttempt = std::chrono::milliseconds(3000);
constexpr auto kShortestAttempt = std::chrono::milliseconds(20);
constexpr int kFirstVersionWithKafka4Scram = 0x020601ff;

Conf new_conf() {
  return {rd_kafka_conf_new(), rd_kafka_conf_destroy};
}

std::optional<std::string> set(const Conf& conf, const std::string& name,
                               const std::string& value) {
  Reason reason{};
  if (rd_kafka_conf_set(conf.get(), name.c_str(), value.c_str(), reason.data(), reason.size()) ==
      RD_KAFKA_CONF_OK) {
    return std::nullopt;
  }
  return reason.data();
}

void set_all(const Conf& conf, const Properties& properties) {
  for (const auto& [name, value] : properties) {
    if (set(conf, name, value)) {
      throw Error(fmt::format("librdkafka refuses the setting {}", name));
    }
  }
}

std::string advice(std::string_view trouble) {
  if (trouble.find("SCRAM") != std::string_view::npos &&
      library_version() < kFirstVersionWithKafka4Scram) {
    return fmt::format("; SCRAM with Kafka 4 needs librdkafka 2.6.1 or later, and this is {}",
                       library_version_text());
  }
  return {};
}

}  // namespace

std::optional<std::string> check_property(const std::string& name, const std::string& value) {
  return set(new_conf(), name, value);
}

int library_version() {
  return rd_kafka_version();
}

std::string library_version_text() {
  return rd_kafka_version_str();
}

Client::Client(Kind kind, Options options, const Properties& defaults, const Properties& required,
               const Configure& configure)
    : options_(std::move(options)), handle_(nullptr, rd_kafka_destroy) {
  Conf conf = new_conf();
  set_all(conf, {{"client.id", "tupletrail"},
                 {"socket.nagle.disable", "true"},
                 {"socket.keepalive.enable", "true"},
                 {"reconnect.backoff.max.ms", "1000"},
                 {"log.thread.name", "false"}});
  set_all(conf, defaults);
  if (options_.tokens) {
    set_all(conf, {{"security.protocol", "sasl_ssl"}, {"sasl.mechanism", "OAUTHBEARER"}});
    // On librdkafka's own thread, since not every client is polled.
    rd_kafka_conf_enable_sasl_queue(conf.get(), 1);
    rd_kafka_conf_set_oauthbearer_token_refresh_cb(
        conf.get(), [](rd_kafka_t* handle, const char* /*settings*/, void* self) {
          static_cast<Client*>(self)->give_token(handle);
        });
  }
  set_all(conf, options_.properties);
  set_all(conf, required);
  set_all(conf, {{"bootstrap.servers", fmt::format("{}", fmt::join(options_.brokers, ","))},
                 {"allow.auto.create.topics", "false"}});
  rd_kafka_conf_set_opaque(conf.get(), this);
  rd_kafka_conf_set_log_cb(
      conf.get(), [](const rd_kafka_t* handle, int level, const char* facility, const char* text) {
        log::debug("librdkafka: {}: {}", facility, text);
        if (level <= LOG_WARNING && std::string_view(facility) == "FAIL") {
          static_cast<Client*>(rd_kafka_opaque(handle))->note_trouble(text);
        }
      });
  // The log has told all that this would, and without a callback the errors pile up or repeat.
  rd_kafka_conf_set_error_cb(conf.get(), [](rd_kafka_t*, int, const char*, void*) {});
  if (configure) {
    configure(conf.get());
  }
  Reason reason{};
  rd_kafka_conf_t* given = conf.release();
  handle_.reset(rd_kafka_new(kind == Kind::kProducer ? RD_KAFKA_PRODUCER : RD_KAFKA_CONSUMER, given,
                             reason.data(), reason.size()));
  if (!handle_) {
    conf.reset(given);
    throw failure("set up a Kafka client", reason.data());
  }
  if (options_.tokens) {
    if (rd_kafka_error_t* error = rd_kafka_sasl_background_callbacks_enable(handle())) {
      const std::string cause = rd_kafka_error_string(error);
      rd_kafka_error_destroy(error);
      throw failure("set up a Kafka client", cause);
    }
  }
}

Client::~Client() = default;

// librdkafka asks again after four fifths of the token's life, or ten seconds after a failure.
void Client::give_token(rd_kafka_t* handle) try {
  const Token token = options_.tokens();
  std::vector<const char*> extensions;
  for (const auto& [name, value] : token.extensions) {
    extensions.insert(extensions.end(), {name.c_str(), value.c_str()});
  }
  const auto expiry = std::chrono::floor<std::chrono::milliseconds>(token.expires_at);
  Reason reason{};
  // Its reason may quote the token.
  if (rd_kafka_oauthbearer_set_token(handle, token.value.c_str(), expiry.time_since_epoch().count(),
                                     "tupletrail", extensions.data(), extensions.size(),
                                     reason.data(), reason.size()) != RD_KAFKA_RESP_ERR_NO_ERROR) {
    throw Error("librdkafka refuses the token or an extension");
  }
} catch (const std::exception& error) {
  const std::string trouble = fmt::format("no token for Kafka: {}", error.what());
  log::warn("{}", trouble);
  note_trouble(trouble);
  rd_kafka_oauthbearer_set_token_failure(handle, trouble.c_str());
}

void Client::close() {
  topics_.clear();
  handle_.reset();
}

rd_kafka_topic_t* Client::topic_handle(std::string_view topic) {
  const std::scoped_lock lock(topics_mutex_);
  auto found = topics_.find(topic);
  if (found == topics_.end()) {
    std::string name(topic);
    TopicHandle created(rd_kafka_topic_new(handle(), name.c_str(), nullptr),
                        rd_kafka_topic_destroy);
    if (!created) {
      throw failure("use topic " + name, rd_kafka_err2str(rd_kafka_last_error()));
    }
    found = topics_.emplace(std::move(name), std::move(created)).first;
  }
  return found->second.get();
}

void Client::retry(std::string_view action, const std::function<bool(int)>& attempt) {
  using Clock = std::chrono::steady_clock;
  auto deadline = Clock::now() + options_.timeout;
  for (auto allowed = kFirstAttempt;; allowed = std::min(allowed * 2, kLongestAttempt)) {
    const auto start = Clock::now();
    if (attempt(static_cast<int>(std::min(allowed, options_.timeout).count()))) {
      return;
    }
    if (options_.cancelled()) {
      throw failure(action, "interrupted");
    }
    if (progressed_.exchange(false)) {
      deadline = Clock::now() + options_.timeout;
    }
    if (Clock::now() >= deadline) {
      throw failure(action, fmt::format("no answer from Kafka within {} s",
                                        std::chrono::duration<double>(options_.timeout).count()));
    }
    std::this_thread::sleep_until(start + kShortestAttempt);
  }
}

void Client::note_trouble(std::string_view trouble) {
  const std::scoped_lock lock(trouble_mutex_);
  trouble_ = trouble;
}

Error Client::failure(std::string_view action, std::string_view cause) {
  const std::scoped_lock lock(trouble_mutex_);
  const std::string latest = trouble_.empty() ? "" : fmt::format(" (latest trouble: {})", trouble_);
  return Error{fmt::format("cannot {}: {}{}{}", action, cause, latest, advice(trouble_))};
}

}  // namespace tupletrail::kafka
