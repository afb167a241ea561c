#include "cli/config.hpp"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cstdlib>
#include <random>

#include "base/exit.hpp"

namespace tupletrail {
namespace {

using namespace std::chrono_literals;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;
using testing::Pair;
using testing::StartsWith;

Config parsed(const std::string& text) {
  return parse_config(text, "t.yaml", {});
}

std::string refusal(const std::string& text, Needs needs = {}) {
  try {
    parse_config(text, "t.yaml", needs);
  } catch (const UsageError& error) {
    return error.what();
  }
  return "accepted";
}

TEST(Config, TheShippedExampleHoldsTheDefaults) {
  const Config config = load_config("config/tupletrail.yaml", {.source = true, .kafka = true});
  const Config defaults;
  EXPECT_EQ(config.forwarder.name, "shop");
  EXPECT_EQ(config.forwarder.maintain_every, defaults.forwarder.maintain_every);
  EXPECT_EQ(config.kafka.topic, defaults.kafka.topic);
  EXPECT_EQ(config.kafka.partitions, defaults.kafka.partitions);
  EXPECT_EQ(config.kafka.delivery, defaults.kafka.delivery);
  EXPECT_FALSE(config.http.listen);
}

TEST(Config, ReadsEveryKeyFromAFileSavedOnWindows) {
  const Config config = parsed(
      "\xef\xbb\xbf"
      "source:\r\n  name: Shop-EU\r\n  postgres: host=db \r\n"
      "forwarder:\r\n  maintain_every: 2 Minutes\r\n"
      "kafka:\r\n  brokers:\r\n  - a:1, b:2\r\n  - '[::1]:3'\r\n  topic: a.{schema}.{table}\r\n"
      "  create_topics: No\r\n  partitions: '3'\r\n  replication_factor: 2\r\n"
      "  delivery: At-Least-Once\r\n"
      "http: {listen: '[::1]:9187'}\r\nlog: {level: DEBUG, format: JSON}\r\n");
  EXPECT_EQ(config.source.name, "Shop-EU");
  EXPECT_EQ(config.source.postgres, "host=db");
  EXPECT_EQ(config.forwarder.name, "shop_eu");
  EXPECT_EQ(config.forwarder.maintain_every, 2min);
  EXPECT_THAT(config.kafka.brokers, ElementsAre("a:1", "b:2", "[::1]:3"));
  EXPECT_EQ(config.kafka.topic, "a.{schema}.{table}");
  EXPECT_FALSE(config.kafka.create_topics);
  EXPECT_EQ(config.kafka.partitions, 3);
  EXPECT_EQ(config.kafka.replication_factor, 2);
  EXPECT_EQ(config.kafka.delivery, Delivery::kAtLeastOnce);
  EXPECT_THAT(config.http.listen, testing::Optional(testing::FieldsAre("::1", 9187)));
  EXPECT_EQ(config.log.level, log::Level::kDebug);
  EXPECT_EQ(config.log.format, log::Format::kJson);
}

TEST(Config, SaysWhereAndWhatWasExpected) {
  EXPECT_EQ(refusal("kafka:\n  partitions: six\n"),
            R"(t.yaml:2: kafka.partitions: expected a whole number from 1 to 10000, found "six")");
  EXPECT_EQ(refusal("kafka:\n  delivery:\n\n  partitions: 1\n"),
            "t.yaml:2: kafka.delivery: expected transactional or at_least_once, found nothing");
  EXPECT_THAT(refusal("forwarder: {max_retained_wal: 10}"),
              testing::HasSubstr("expected a size of at least 16MB, such as 10GB, or unlimited"));
  EXPECT_EQ(parse_config("forwarder: {max_retained_wal: unlimited}", "t.yaml", {})
                .forwarder.max_retained_wal_bytes,
            std::nullopt);
  EXPECT_EQ(refusal("forwarder: {maintain_every: 60}"),
            "t.yaml:1: forwarder.maintain_every: expected a duration from 100ms to 7d, such as 30s "
            R"(or 5 minutes, found "60")");
  EXPECT_THAT(refusal("\n\nkafka:\n  topic: a\n", {.kafka = true}),
              StartsWith("t.yaml:3: kafka.brokers: missing; expected a list"));
  EXPECT_THAT(refusal("", {.source = true}), StartsWith("t.yaml:1: source.name: missing"));
  for (const char* text :
       {"kafka: {topic: 'a.{tabel}'}", "kafka: {topic: '..'}", "kafka: {brokers: []}",
        "kafka: {brokers: [kafka]}", "http: {listen: 9187}", "http: {listen: 'a:70000'}",
        "forwarder: {name: Shop}", "source: {name: a b}", "source: shop", "- a"}) {
    EXPECT_THAT(refusal(text), HasSubstr(": expected ")) << text;
  }
}

TEST(Config, ReadsOrExplainsWhatAnEditorHides) {
  EXPECT_EQ(parsed("# shop\rsource:\r  name: shop\r").source.name, "shop");
  EXPECT_THAT(refusal("source:\n\tname: shop\n"), HasSubstr("indented with a tab"));
  EXPECT_THAT(refusal("log:\n  level: info\n  format\xc2\xa0: text\n"),
              HasSubstr("no-break space"));
}

TEST(Config, SuggestsTheKeyThatWasMeant) {
  EXPECT_EQ(refusal("kafka:\n  borkers: [a:1]\n"),
            R"(t.yaml:2: kafka.borkers: unknown key; did you mean "brokers"?)");
  EXPECT_EQ(refusal("Kafka:\n"), R"(t.yaml:1: Kafka: unknown key; did you mean "kafka"?)");
  EXPECT_EQ(refusal("kafka:\nbrokers: [a:1]\n"),
            R"(t.yaml:2: brokers: unknown key here; it belongs directly under "kafka")");
  EXPECT_EQ(refusal("log: {colour: red}"),
            "t.yaml:1: log.colour: unknown key; expected one of level, format");
}

TEST(Config, RefusesWhatYamlWouldSilentlyDrop) {
  EXPECT_EQ(refusal("log:\n  level: info\n  level: debug\n"),
            "t.yaml:3: log.level: already set on line 2");
  EXPECT_EQ(refusal("log:\nhttp:\nlog:\n"), "t.yaml:3: log: already set on line 1");
  EXPECT_THAT(refusal("log:\n---\nhttp:\n"), StartsWith("t.yaml:3: a second YAML document"));
  EXPECT_THAT(refusal("source:\n  name: \"shop\nlog:\n"), HasSubstr("never closed"));
  EXPECT_THAT(refusal("source:\n  name: !a b\n"), HasSubstr("must be in quotes"));
  EXPECT_EQ(refusal("---\nlog:\n...\n---\n"), "accepted");
}

TEST(Config, TakesValuesFromTheEnvironment) {
  setenv("TEST_SECRET", " a: [b] ${c} ", 1);
  setenv("TEST_EMPTY", "", 1);
  const Config config = parsed(
      "kafka:\n  partitions: ${TEST_EMPTY:-4}\n  properties:\n"
      "    sasl.password: ${TEST_SECRET}\n    client.id: a$b$${c}\n");
  EXPECT_EQ(config.kafka.partitions, 4);
  EXPECT_THAT(config.kafka.properties,
              ElementsAre(Pair("client.id", "a$b${c}"), Pair("sasl.password", " a: [b] ${c} ")));
  EXPECT_EQ(refusal("source:\n  name: ${TEST_UNSET}\n"),
            "t.yaml:2: source.name: the environment variable TEST_UNSET is not set");
  EXPECT_THAT(refusal("source:\n  name: ${TEST\n"), HasSubstr("expected ${NAME}"));
  EXPECT_THAT(refusal("kafka:\n  brokers: [${TEST_EMPTY}]\n"), HasSubstr("${NAME} in quotes"));
}

TEST(Config, ConvertsAmountsThatLibrdkafkaWouldMisread) {
  const Config config = parsed(
      "kafka: {properties: {fetch.max.bytes: 1 mb, linger.ms: 010, message.timeout.ms: 2m,"
      " queue.buffering.max.kbytes: 64MB}}");
  EXPECT_THAT(config.kafka.properties,
              ElementsAre(Pair("fetch.max.bytes", "1048576"), Pair("linger.ms", "10"),
                          Pair("message.timeout.ms", "120000"),
                          Pair("queue.buffering.max.kbytes", "65536")));
}

TEST(Config, RefusesPropertiesThatBreakDelivery) {
  for (const std::string property :
       {"acks: 1", "topic.request.required.acks: 0", "enable.idempotence: false",
        "transactional.id: a", "partitioner: random", "isolation.level: read_uncommitted"}) {
    EXPECT_THAT(refusal("kafka: {properties: {" + property + "}}"), HasSubstr("cannot be set: "));
  }
  EXPECT_THAT(refusal("kafka: {properties: {compresion.type: zstd}}"),
              HasSubstr("kafka.properties.compresion.type: librdkafka says: No such"));
}

TEST(Config, NeverShowsASecret) {
  setenv("TEST_SECRET", "hunter2", 1);
  for (const char* text : {
           "source: {postgres: 'host=db password=a hunter2'}",
           "source: {postgres: 'postgresql://app:hunter2%zz@db/shop'}",
           "source: {postgres: 'mysql://app:hunter2@db'}",
           "source: {postgres: password=a,hunter2}",
           "source: {postgres: 'postgresql://app:a@hunter2@db/shop'}",
           "source: {postgres: 'postgresql://app:hunter2/a@db/shop'}",
           "source: {postgres: 'app:hunter2@db/shop'}",
           "source: {postgres: 'host=db;Password=hunter2'}",
           "source: {postgres: 'dbname= password=hunter2'}",
           "source: {name: 'password=hunter2'}",
           "source: {password: hunter2}",
           "source: hunter2",
           "postgresql://app:hunter2@db: 1",
           "kafka: {brokers: ['app:hunter2@kafka:9092']}",
           "kafka: {partitions: '${TEST_SECRET}'}",
           "kafka: {properties: [sasl.password=hunter2]}",
           "kafka: {properties: {sasl.password=hunter2}}",
           "kafka: {properties: {sasl.password: a,hunter2}}",
           "kafka: {properties: {sasl.pasword: hunter2}}",
           "kafka: {properties: {sasl.password: *hunter2}}",
           "kafka: {properties: {sasl.password: !hunter2 a}}",
           "kafka: {properties: {sasl.password: '${hunter2'}}",
           "kafka: {properties: {sasl.jaas.config: 'password=hunter2'}}",
           "kafka:\n  properties:\n    sasl.mechanism: PLAIN\n      hunter2\n    a:\n",
           "kafka:\n  properties:\n    security.protocol: ssl\n      sasl.password=hunter2\n",
           "kafka: {properties: {security.protocol: '${TEST_SECRET}'}}",
       }) {
    EXPECT_THAT(refusal(text), testing::AllOf(StartsWith("t.yaml:"), Not(HasSubstr("hunter2"))));
  }
}

TEST(Config, RefusesWhatIsPastItsLimits) {
  EXPECT_THAT(refusal("log: " + std::string(500, '[') + std::string(500, ']')),
              HasSubstr("nested more than 32"));
  EXPECT_THAT(refusal("log: &a [*a]"), HasSubstr("inside its own anchor"));
  std::string doubling = "a0: &a0 [x, x]\n";
  for (int i = 1; i < 30; ++i) {
    const std::string alias = "*a" + std::to_string(i - 1);
    doubling += "- &a" + std::to_string(i) + " [" + alias + ", " + alias + "]\n";
  }
  EXPECT_THAT(refusal(doubling.replace(0, 3, "-")), HasSubstr("larger than 16 MB"));
  EXPECT_THAT(refusal(","), HasSubstr("not valid YAML"));
  EXPECT_THROW(load_config("/dev/zero", {}), UsageError);
  EXPECT_THROW(load_config("config", {}), UsageError);
}

TEST(Config, ADamagedFileIsReadOrRefusedWithALine) {
  const std::string clean =
      "source:\n  name: shop\n  postgres: \"host=db\"\nkafka:\n  brokers: [a:1]\n"
      "  properties: {linger.ms: 5s}\nforwarder:\n  maintain_every: 1m\n";
  constexpr std::string_view kNoise = ":-,[]{}&*!|>'\"%@#?$\\ \t\n\r\xff";
  std::mt19937 random(1);
  for (int round = 0; round < 2000; ++round) {
    std::string text = clean;
    for (int damage = 0; damage < 2; ++damage) {
      text[random() % text.size()] = kNoise[random() % kNoise.size()];
    }
    ASSERT_THAT(refusal(text), testing::ContainsRegex("^(accepted|t.yaml:[1-9])")) << text;
  }
}

}  // namespace
}  // namespace tupletrail
