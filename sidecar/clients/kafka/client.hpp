// What producers and consumers share. This folder is the one adapter over librdkafka.
#pragma once

#include <atomic>
#include <chrono>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include "base/cancelled.hpp"
#include "base/signals.hpp"
#include "base/time.hpp"

struct rd_kafka_s;
struct rd_kafka_conf_s;
struct rd_kafka_topic_s;

namespace tupletrail::kafka {

class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

using Properties = std::map<std::string, std::string>;

// For SASL OAUTHBEARER.
struct Token {
  std::string value;
  Timestamp expires_at;
  Properties extensions;
};
// Called from librdkafka's threads. Throws std::runtime_error.
using TokenSource = std::function<Token()>;

struct Options {
  std::vector<std::string> brokers;
  Properties properties;  // the user's, for librdkafka
  TokenSource tokens = nullptr;
  // Asked at least once a second during a wait. True ends the wait with an Error.
  Cancelled cancelled = signals::stop_requested;
  // The longest wait for one operation, while no record is delivered.
  std::chrono::milliseconds timeout = std::chrono::seconds(10);
};

// librdkafka's objection to a setting, if it has one. It may quote the value.
std::optional<std::string> check_property(const std::string& name, const std::string& value);

int library_version();  // 0x020601ff for 2.6.1
std::string library_version_text();

// Every method throws Error, which names the latest trouble with a broker (TLS, SASL, ...).
class Client {
 public:
  Client(const Client&) = delete;
  Client& operator=(const Client&) = delete;

 protected:
  enum class Kind : std::uint8_t { kProducer, kConsumer };
  using Configure = std::function<void(rd_kafka_conf_s*)>;

  // The user's properties override `defaults`, and `required` overrides those.
  Client(Kind kind, Options options, const Properties& defaults, const Properties& required,
         const Configure& configure = {});
  ~Client();

  [[nodiscard]] rd_kafka_s* handle() const { return handle_.get(); }
  rd_kafka_topic_s* topic_handle(std::string_view topic);
  void close();

  // Calls `attempt` with the milliseconds that it may take, until it returns true.
  void retry(std::string_view action, const std::function<bool(int)>& attempt);
  // Starts the timeout of the operation under way again.
  void note_progress() { progressed_.store(true, std::memory_order_relaxed); }
  void note_trouble(std::string_view trouble);
  Error failure(std::string_view action, std::string_view cause);

 private:
  friend class Admin;
  using TopicHandle = std::unique_ptr<rd_kafka_topic_s, void (*)(rd_kafka_topic_s*)>;

  void give_token(rd_kafka_s* handle);

  Options options_;
  std::atomic<bool> progressed_{false};
  std::mutex trouble_mutex_;
  std::string trouble_;
  std::unique_ptr<rd_kafka_s, void (*)(rd_kafka_s*)> handle_;
  std::mutex topics_mutex_;
  std::map<std::string, TopicHandle, std::less<>> topics_;
};

}  // namespace tupletrail::kafka
