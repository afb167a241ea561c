// test/system/shaping compares with the real connector. These are the cases that it cannot show.
#include "forward/formats/debezium.hpp"

#include <gmock/gmock.h>

#include <array>
#include <random>

#include "base/json_text.hpp"
#include "forward/formats/debezium_values.hpp"

namespace tupletrail::formats {
namespace {

using testing::HasSubstr;

std::string written(std::string_view type, std::string_view json) {
  std::string out;
  append_debezium_value(out, json, parse_column_type(type));
  return out;
}

TEST(DebeziumValues, FollowTheTypesModifiers) {
  EXPECT_EQ(written("numeric(5,-2)", "12800"), R"("AIA=")");
  EXPECT_EQ(written("numeric(5,-2)", "0"), R"("AA==")");
  EXPECT_EQ(written("numeric(2,4)", "-0.0001"), R"("/w==")");
  EXPECT_EQ(written("numeric(9,0)", "-129"), R"("/38=")");
  EXPECT_EQ(written("money", R"("-$1,000.00")"), R"("/nlg")");
  EXPECT_EQ(written("time(0) without time zone", R"("00:00:01")"), "1000");
  EXPECT_EQ(written("timestamp(4) without time zone", R"("1970-01-01T00:00:00.0001")"), "100");
  EXPECT_EQ(written("interval day to second(3)", R"("PT1M0.001S")"), "60001000");
  EXPECT_EQ(written("time with time zone", R"("00:00:10+00:53:28")"), R"("23:06:42Z")");
  EXPECT_EQ(written("date[]", R"([["1970-01-02"],[null]])"), "[[1],[null]]");
  EXPECT_EQ(written("date", R"("100000-03-01")"), "35804782");
  EXPECT_EQ(written("jsonb", R"({"a\\":"\",","b":1})"), R"("{\"a\\\\\": \"\\\",\", \"b\": 1}")");
}

TEST(DebeziumValues, LeaveAloneWhatIsNotOfTheType) {
  for (const char* type : {"real", "oid", "numeric", "money", "bytea", "bit(3)", "point", "date",
                           "date[]", "time without time zone", "time with time zone", "interval",
                           "timestamp without time zone", "timestamp with time zone", R"("a(b")"}) {
    for (const char* json : {"null", R"("***")", R"("P1")", "\"(,)\"", R"({"hex":"ff"})",
                             R"("[0:1]={7,8}")", R"("\\x0")"}) {
      EXPECT_EQ(written(type, json), json) << type;
    }
  }
}

TEST(Debezium, FitsAnyLimitByLeavingOutTheLargestColumns) {
  const TableTypes types{"db", {{R"("doc")", {Base::kJsonb}}, {R"("blob")", {Base::kBytea}}}};
  std::mt19937 random(7);
  for (int round = 0; round < 300; ++round) {
    std::string values = R"({"id":1,"doc":[)";
    for (auto items = random() % 2000; items > 0; --items) {
      values += R"("",)";
    }
    values += R"(1],"blob":"\\x)" + std::string(random() % 5000 * 2, 'a') + R"("})";
    event::Row row;
    row.op = "insert";
    row.key = R"({"id":1})";
    row.new_values = values;
    const std::size_t limit = 1000 + random() % 15'000;
    std::string value;
    const bool whole =
        encode_debezium({"shop", row, types, {}, {}}, limit, [&](auto key, auto text) {
          EXPECT_LE(key.size() + text.size(), limit);
          value = text;
        });
    ASSERT_THAT(value, HasSubstr(R"("after":{"id":1,"doc":")"));
    ASSERT_EQ(whole, value.find(R"("omitted":[)") == std::string::npos);
  }
}

}  // namespace
}  // namespace tupletrail::formats
