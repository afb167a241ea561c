#include "event/protobuf.hpp"

#include <gtest/gtest.h>

#include <array>
#include <random>

#include "base/json_text.hpp"
#include "event/decode.hpp"
#include "event/joiner.hpp"
#include "event/refill.hpp"

namespace tupletrail::event {
namespace {

constexpr Timestamp kAt{std::chrono::microseconds(1'798'192'800'123'456)};
constexpr std::size_t kLarge = 1 << 20;

Row full_row() {
  return {42,
          kAt,
          7731,
          kAt,
          81723645,
          "update",
          "pub\"lic",
          "t\né",
          R"({"id":2})",
          R"({"id":1})",
          R"({"a":null,"b":true})",
          R"({"a":-1.50,"b":"***"})",
          R"({"masked":["b"],"as_text":["a","c"]})",
          R"({"login":"app","context":{"a":[1]},"fingerprint":"50fde20626009aba","later":7})"};
}

template <typename Kind>
std::vector<std::string> values(const Row& row, std::size_t limit = kLarge) {
  std::vector<std::string> all;
  Kind("shop").encode(row, kAt, limit, [&](std::string_view key, std::string_view value) {
    EXPECT_LE(key.size() + value.size(), limit);
    EXPECT_EQ(key, Encoder("shop").record_key(row));
    all.emplace_back(value);
  });
  return all;
}

std::string as_json(std::string_view value) {
  std::string buffer;
  return std::string(decode_value(value, buffer).json);
}

constexpr std::string_view kMarkedNotes =
    R"({"tupletrail":2,"tags":{"t":42,"u":"x","n":null},"old_tags":{"t":1.50,"u":true,"n":null},)"
    R"("hashed":["a","id"],"masked_json":["b"]})";

TEST(Protobuf, NumbersTheMarkedFields) {
  Row row = full_row();
  row.notes = kMarkedNotes;
  const std::string bytes = values<ProtobufEncoder>(row).front();
  EXPECT_EQ(as_json(bytes), values<Encoder>(row).front());
  EXPECT_EQ(bytes.find("tags"), std::string::npos);
}

TEST(Protobuf, KeepsTagsOnAShortenedEvent) {
  Row row = full_row();
  std::string columns = R"({"id":1)";
  for (int column = 0; column < 100; ++column) {
    columns += ",\"" + std::to_string(column) + R"(":"shorter than the tags")";
  }
  row.old_values = {};
  row.new_values = columns += '}';
  row.notes = kMarkedNotes;
  for (const std::string& first :
       {values<Encoder>(row, 2000).front(), as_json(values<ProtobufEncoder>(row, 3000).front())}) {
    EXPECT_NE(first.find(R"("omitted":)"), std::string::npos);
    EXPECT_NE(first.find(json::inside(kMarkedNotes)), std::string::npos);
  }
  const std::string huge = R"({"tupletrail":2,"tags":{"t":")" + std::string(50'000, 'x') + "\"}}";
  row.notes = huge;
  EXPECT_NE(values<Encoder>(row, 20'000).front().find(R"("omitted_fields":["tags"])"),
            std::string::npos);
}

std::string random_object(std::mt19937& random, std::size_t columns) {
  constexpr std::array kValues{"null",
                               "true",
                               "false",
                               "0",
                               "-0",
                               "1",
                               "1.0",
                               "1e+100",
                               "[]",
                               "{}",
                               R"("")",
                               R"("1")",
                               "9223372036854775807",
                               "9223372036854775808",
                               "-9223372036854775808",
                               R"("é\"\\\n\u0001,}")",
                               R"({"a":["]",1.10]})"};
  std::string object = "{";
  for (std::size_t column = 0; column < columns; ++column) {
    json::append_quoted(object += column == 0 ? "" : ",",
                        std::to_string(column) + (column % 9 ? "" : "\t"));
    object.append(":").append(kValues.at(random() % (columns % 2 == 0 ? kValues.size() : 9)));
  }
  return object + "}";
}

TEST(Protobuf, ReadsBackAsTheJsonWhateverTheValuesAndTheLimit) {
  std::mt19937 random(7);
  for (int round = 0; round < 300; ++round) {
    const std::string before = random_object(random, random() % 100);
    const std::string after = random_object(random, random() % 100);
    Row row = full_row();
    row.old_values = before;
    row.new_values = after;
    Joiner joiner;
    std::vector<std::string> events;
    for (const std::string& value : values<ProtobufEncoder>(row, 2800 + random() % 1000)) {
      const std::string json = as_json(value);
      if (const auto event = joiner.add(json)) {
        events.emplace_back(*event);
      }
    }
    ASSERT_EQ(events, values<Encoder>(row));
  }
}

TEST(Protobuf, CarriesARefillRecord) {
  const std::string json = refill_value({kAt, 5, "no_position", 0, false, UINT64_MAX, 1}, "s", "f");
  EXPECT_EQ(as_json(json_as_protobuf(json)), json);
}

TEST(Decode, SaysWhatAValueIs) {
  std::string buffer;
  for (const auto& [value, kind] : std::vector<std::pair<std::string, ValueKind>>{
           {"", ValueKind::kTombstone},
           {R"({"before":null,"after":{}})", ValueKind::kDebezium},
           {"\n {\"v\":1}", ValueKind::kJson},
           {values<ProtobufEncoder>(full_row()).at(0) + "\xc0\x3e\x01", ValueKind::kProtobuf},
           {"[1]", ValueKind::kInvalid},
           {"hello", ValueKind::kInvalid},
           {"\x08\x01", ValueKind::kInvalid}}) {
    const Decoded decoded = decode_value(value, buffer);
    EXPECT_EQ(decoded.kind, kind) << value;
    EXPECT_EQ(decoded.problem.empty(), decoded.is_event());
  }
}

TEST(Decode, GivesAnObjectOrAProblemForDamagedProtobuf) {
  const std::string whole = values<ProtobufEncoder>(full_row()).at(0);
  std::mt19937 random(7);
  std::string buffer;
  for (int round = 0; round < 50'000; ++round) {
    std::string value =
        whole.substr(0, round % 2 == 0 ? whole.size() : 2 + random() % whole.size());
    value[1 + random() % (value.size() - 1)] = static_cast<char>(random());
    const Decoded decoded = decode_value(value, buffer);
    ASSERT_TRUE(decoded.kind == ValueKind::kInvalid ||
                (decoded.json.starts_with("{\"") && decoded.json.ends_with('}')));
  }
}

TEST(JsonText, UnquotesEveryEscape) {
  EXPECT_EQ(json::unquoted(R"("\"\\\/\b\f\n\r\t\u0041\u00e9\u20AC\ud83d\ude00")"),
            "\"\\/\b\f\n\r\tAé€😀");
  EXPECT_EQ(json::unquoted(R"("\ud83dx\u")"), "\ufffdx\ufffd");
}

}  // namespace
}  // namespace tupletrail::event
