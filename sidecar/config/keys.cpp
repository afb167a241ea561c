#include "config/keys.hpp"

#include <array>
#include <sstream>

#include "collect/checks/config.hpp"
#include "config/kafka_properties.hpp"
#include "config/load.hpp"
#include "config/outlets.hpp"
#include "base/quantity.hpp"
#include "forward/rules/config.hpp"
#include "clients/postgres/connection.hpp"
#include "base/text.hpp"

namespace tupletrail {
namespace {

// A slot's name holds 63 bytes, and starts with "tupletrail_".
constexpr std::size_t kLongestName = 52;
constexpr std::size_t kLongestTopic = 249;
constexpr std::string_view kSlotLetters = "abcdefghijklmnopqrstuvwxyz0123456789_";
constexpr std::string_view kTopicLetters = "abcdefghijklmnopqrstuvwxyz0123456789_.-";

bool is_made_of(std::string_view text, std::string_view letters, std::size_t longest) {
  return !text.empty() && text.size() <= longest &&
         text.find_first_not_of(letters) == std::string_view::npos;
}

std::string source_name(const Value& value) {
  constexpr std::string_view kWhat =
      "a name of up to 52 ASCII letters, digits, dots, dashes and underscores";
  std::string name = value.text(kWhat);
  if (!is_made_of(lower_case(name), kTopicLetters, kLongestName)) {
    value.expected(kWhat);
  }
  return name;
}

std::string forwarder_name(const Value& value) {
  constexpr std::string_view kWhat =
      "a name of up to 52 lower-case letters, digits and underscores";
  std::string name = value.text(kWhat);
  if (!is_made_of(name, kSlotLetters, kLongestName)) {
    value.expected(kWhat);
  }
  return name;
}

// libpq takes these slips as a host's or database's name, which its errors then quote.
bool misplaces_password(const std::string& text) {
  const std::string lower = lower_case(text);
  if (lower.starts_with("postgresql://") || lower.starts_with("postgres://")) {
    const std::size_t credentials_end = lower.find_first_of("@/", lower.find("//") + 2);
    return credentials_end != std::string::npos &&
           lower.find('@', credentials_end + 1) < lower.find('?', credentials_end);
  }
  if (lower.find('=') == std::string::npos) {
    return lower.find_first_of(":@") != std::string::npos;
  }
  const std::size_t keyword = lower.find("password=");
  const std::string_view before = trimmed(std::string_view(lower).substr(0, keyword));
  return keyword != std::string::npos &&
         (before.ends_with(',') || before.ends_with(';') || before.ends_with('='));
}

std::string connection_string(const Value& value) {
  constexpr std::string_view kWhat =
      R"(a libpq connection string such as "host=db dbname=shop", or a postgresql:// URI)";
  std::string text = value.text(kWhat);
  if (!postgres::valid_conninfo(text) || misplaces_password(text)) {
    value.fail("expected " + std::string(kWhat) +
               " with any @, / or % in its password percent-encoded (the value is not shown)");
  }
  return text;
}

// "host:port" or "[v6 address]:port".
std::optional<ListenAddress> parse_address(std::string_view text) {
  const std::size_t colon = text.rfind(':');
  const auto port = parse_integer(text.substr(colon + 1));
  if (colon == std::string_view::npos || !port || *port < 1 || *port > UINT16_MAX) {
    return std::nullopt;
  }
  std::string_view host = text.substr(0, colon);
  const bool is_v6 = host.starts_with('[') && host.ends_with(']');
  if (is_v6) {
    host = host.substr(1, host.size() - 2);
  }
  if (!is_made_of(lower_case(host), std::string(kTopicLetters) + (is_v6 ? ":%" : ""), 253)) {
    return std::nullopt;
  }
  return ListenAddress{std::string(host), static_cast<std::uint16_t>(*port)};
}

ListenAddress listen_address(const Value& value) {
  constexpr std::string_view kWhat = "host:port, such as 127.0.0.1:9187";
  const auto address = parse_address(value.text(kWhat));
  if (!address) {
    value.expected(kWhat);
  }
  return *address;
}

// A list, or Kafka's own form with commas, which is what one environment variable can hold.
std::vector<std::string> brokers(const Value& value) {
  constexpr std::string_view kWhat = "a list of host:port, such as [kafka1:9092, kafka2:9092]";
  std::vector<std::string> brokers;
  for (const Value& item : value.items()) {
    std::istringstream text(item.text(kWhat));
    for (std::string piece; text.good();) {
      std::getline(text, piece, ',');
      const std::string_view broker = trimmed(piece);
      if (!parse_address(broker)) {
        item.expected(kWhat);
      }
      brokers.emplace_back(broker);
    }
  }
  if (brokers.empty()) {
    value.fail("expected at least one broker");
  }
  return brokers;
}

// A key that was pasted in its file's place must not reach a message.
std::string file_name(const Value& value) {
  std::string name = value.text("a file's name");
  if (name.empty() || name.find("-----BEGIN") != std::string::npos) {
    value.fail("expected a file's name");
  }
  return name;
}

constexpr auto kKeys = std::to_array<Key>({
    {"source.name", [](const Value& v, Config& c) { c.source.name = source_name(v); }},
    {"source.postgres", [](const Value& v, Config& c) { c.source.postgres = connection_string(v); }},
    {"forwarder.name", [](const Value& v, Config& c) { c.forwarder.name = forwarder_name(v); }},
    {"forwarder.maintain_every",
     [](const Value& v, Config& c) { c.forwarder.maintain_every = v.duration("100ms", "7d"); }},
    {"kafka.brokers", [](const Value& v, Config& c) { c.kafka.brokers = brokers(v); }},
    {"kafka.topic", [](const Value& v, Config& c) { c.kafka.topic = read_topic(v); }},
    {"kafka.create_topics", [](const Value& v, Config& c) { c.kafka.create_topics = v.boolean(); }},
    {"kafka.partitions", [](const Value& v, Config& c) { c.kafka.partitions = v.integer(1, 10000); }},
    {"kafka.replication_factor",
     [](const Value& v, Config& c) { c.kafka.replication_factor = v.integer(1, 100); }},
    {"kafka.delivery",
     [](const Value& v, Config& c) {
       c.kafka.delivery = v.one_of<Delivery>(
           {{"transactional", Delivery::kTransactional}, {"at_least_once", Delivery::kAtLeastOnce}});
     }},
    {"kafka.format", [](const Value& v, Config& c) { c.kafka.format = read_format(v); }},
    {"kafka.properties", [](const Value& v, Config& c) { c.kafka.properties = kafka_properties(v); }},
    {"rules", [](const Value& v, Config& c) { c.rules = read_rules(v); }},
    {"checks", [](const Value& v, Config& c) { c.checks = read_checks(v); }},
    {"store.postgres", [](const Value& v, Config& c) { c.store.postgres = connection_string(v); }},
    {"store.retention",
     [](const Value& v, Config& c) { c.store.retention = v.duration("1d", "36500d"); }},
    {"store.partition_by",
     [](const Value& v, Config& c) {
       c.store.partition_by = v.one_of<const char*>({{"day", "day"}, {"week", "week"}, {"month", "month"}});
     }},
    {"collector.group", [](const Value& v, Config& c) { c.collector.group = read_group(v); }},
    {"collector.topics", [](const Value& v, Config& c) { c.collector.topics = read_topics(v); }},
    {"mirror.tables", [](const Value& v, Config& c) { c.mirror.tables = read_mirror_tables(v); }},
    {"mirror.target", [](const Value& v, Config& c) { c.mirror.target = read_mirror_target(v); }},
    {"mirror.audit_suffix", [](const Value& v, Config& c) { c.mirror.audit_suffix = read_name_part(v); }},
    {"mirror.column_prefix", [](const Value& v, Config& c) { c.mirror.column_prefix = read_name_part(v); }},
    {"search", [](const Value& v, Config& c) { c.search = read_search(v); }},
    {"archive", [](const Value& v, Config& c) { c.archive = read_archive(v); }},
    {"notify", [](const Value& v, Config& c) { c.notify = read_notify(v); }},
    {"http.listen", [](const Value& v, Config& c) { c.http.listen = listen_address(v); }},
    {"api.pool_size", [](const Value& v, Config& c) { c.api.pool_size = v.integer(1, 256); }},
    {"api.pool_timeout",
     [](const Value& v, Config& c) { c.api.pool_timeout = v.duration("10ms", "1h"); }},
    {"api.query_timeout",
     [](const Value& v, Config& c) { c.api.query_timeout = v.duration("100ms", "1h"); }},
    {"api.rate_limit", [](const Value& v, Config& c) { c.api.rate_limit = v.integer(0, 1000000); }},
    {"api.drain_delay",
     [](const Value& v, Config& c) { c.api.drain_delay = v.duration("0s", "1h"); }},
    {"api.drain_timeout",
     [](const Value& v, Config& c) { c.api.drain_timeout = v.duration("100ms", "1d"); }},
    {"api.tls.certificate",
     [](const Value& v, Config& c) { c.api.tls_certificate = file_name(v); }},
    {"api.tls.key", [](const Value& v, Config& c) { c.api.tls_key = file_name(v); }},
    {"log.level",
     [](const Value& v, Config& c) {
       c.log.level = v.one_of<log::Level>({{"debug", log::Level::kDebug},
                                           {"info", log::Level::kInfo},
                                           {"warning", log::Level::kWarning},
                                           {"error", log::Level::kError}});
     }},
    {"log.format",
     [](const Value& v, Config& c) {
       c.log.format =
           v.one_of<log::Format>({{"text", log::Format::kText}, {"json", log::Format::kJson}});
     }},
});

}  // namespace

std::span<const Key> config_keys() {
  return kKeys;
}

bool is_topic_template(std::string_view topic) {
  std::string plain(topic);
  for (const std::string_view field : {"{source}", "{schema}", "{table}"}) {
    for (auto at = plain.find(field); at != std::string::npos; at = plain.find(field)) {
      plain.replace(at, field.size(), "x");
    }
  }
  return is_made_of(lower_case(plain), kTopicLetters, kLongestTopic) && plain != "." &&
         plain != "..";
}

}  // namespace tupletrail
