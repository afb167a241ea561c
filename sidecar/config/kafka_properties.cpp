#include "config/kafka_properties.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <climits>

#include "base/quantity.hpp"
#include "clients/kafka/client.hpp"

namespace tupletrail {
namespace {

struct Reserved {
  std::string_view name;
  std::string_view reason;
};

constexpr std::string_view kUseBrokers = "use kafka.brokers";
constexpr std::string_view kDurable =
    "an event counts as published only once all in-sync replicas hold it";
constexpr std::string_view kOrdered = "retries must neither repeat, drop nor reorder events";
constexpr std::string_view kReading =
    "tupletrail reads only committed records, from offsets of its own";

constexpr auto kReserved = std::to_array<Reserved>({
    {"bootstrap.servers", kUseBrokers},
    {"metadata.broker.list", kUseBrokers},
    {"acks", kDurable},
    {"request.required.acks", kDurable},
    {"delivery.report.only.error", kDurable},
    {"enable.idempotence", kOrdered},
    {"enable.gapless.guarantee", kOrdered},
    {"retries", kOrdered},
    {"message.send.max.retries", kOrdered},
    {"max.in.flight", kOrdered},
    {"max.in.flight.requests.per.connection", kOrdered},
    {"queuing.strategy", kOrdered},
    {"transactional.id", "instances of one forwarder fence each other by it; see kafka.delivery"},
    {"partitioner", "a row's events must stay in one partition"},
    {"batch.size", "it follows the topic's max.message.bytes"},
    {"allow.auto.create.topics", "use kafka.create_topics"},
    {"isolation.level", kReading},
    {"group.id", kReading},
    {"enable.auto.commit", kReading},
    {"auto.commit.enable", kReading},
    {"auto.offset.reset", kReading},
    {"enable.partition.eof", kReading},
    {"test.mock.num.brokers", "a mock cluster keeps nothing"},
});

bool is_secret(std::string_view name) {
  return std::ranges::any_of(
      std::array{"password", "secret", "passphrase", ".pem", ".config"},
      [&](const char* word) { return name.find(word) != std::string::npos; });
}

// librdkafka reads "5s" as 5 and "010" as 8, so amounts are converted here.
std::string amount(const Value& value, std::string_view what,
                   std::optional<std::int64_t> (*parse)(std::string_view)) {
  const std::string text = value.text(what);
  auto number = parse_integer(text);
  if (!number) {
    number = parse(text);
  }
  if (!number || *number < INT_MIN || *number > INT_MAX) {
    value.expected(what);
  }
  return std::to_string(*number);
}

std::string property_value(std::string_view name, const Value& value) {
  if (is_secret(name)) {
    return value.secret("a value, in quotes if it has special characters");
  }
  if (name.ends_with(".ms")) {
    return amount(value, "whole milliseconds or a duration such as 5s", [](std::string_view text) {
      const auto duration = parse_duration(text);
      return duration ? std::optional(duration->count()) : std::nullopt;
    });
  }
  if (name.ends_with(".bytes")) {
    return amount(value, "bytes or a size such as 1MB, below 2GB", parse_size);
  }
  if (name.ends_with(".kbytes")) {
    return amount(value, "kilobytes or a size such as 64MB", [](std::string_view text) {
      const auto bytes = parse_size(text);
      return bytes ? std::optional(*bytes / 1024) : std::nullopt;
    });
  }
  if (name.ends_with(".messages")) {
    return std::to_string(value.integer(0, INT_MAX));
  }
  return value.text("a single value");
}

void refuse_reserved(std::string_view name, const Value& value) {
  // librdkafka also takes a topic's properties behind this prefix.
  constexpr std::string_view kPrefix = "topic.";
  if (name.starts_with(kPrefix)) {
    name.remove_prefix(kPrefix.size());
  }
  const auto* reserved = std::ranges::find(kReserved, name, &Reserved::name);
  if (reserved != kReserved.end()) {
    value.fail(fmt::format("cannot be set: {}", reserved->reason));
  }
}

// librdkafka quotes the value that it refuses, which may be a secret under the wrong name.
std::string without_value(std::string message, const std::string& value) {
  if (message.ends_with(": " + value)) {
    message.resize(message.size() - value.size() - 2);
  }
  const std::size_t first = message.find('"');
  if (first != std::string::npos) {
    message.replace(first, message.rfind('"') - first + 1, "...");
  }
  return message;
}

void refuse_unusable(std::string_view name, const std::string& text, const Value& value) {
  if (name == "sasl.jaas.config") {
    value.fail("is for Java clients; set sasl.username and sasl.password");
  }
  if (const auto problem = kafka::check_property(std::string(name), text)) {
    value.fail(fmt::format("librdkafka says: {}", without_value(*problem, text)));
  }
}

}  // namespace

std::map<std::string, std::string> kafka_properties(const Value& section) {
  std::map<std::string, std::string> properties;
  for (const Value& value : section.entries()) {
    const std::string& name = value.key();
    // Such a key may be the rest of a password that YAML cut at a comma or a colon.
    if (value.is_blank() || name.find_first_of("=:@ ") != std::string::npos) {
      throw yaml::Error(value.line(), section.path() +
                                          ": expected `name: value`, with the value "
                                          "in quotes if it has special characters");
    }
    refuse_reserved(name, value);
    const std::string text = property_value(name, value);
    refuse_unusable(name, text, value);
    properties.emplace(name, text);
  }
  return properties;
}

}  // namespace tupletrail
