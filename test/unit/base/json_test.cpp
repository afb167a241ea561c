#include "base/json.hpp"

#include <gtest/gtest.h>

#include <limits>
#include <random>

#include "base/json_object.hpp"

namespace tupletrail {
namespace {

TEST(Json, WritesEachKindOfValue) {
  const json::Object object{{"text", "a\"b"},
                            {"none", std::optional<int>()},
                            {"yes", true},
                            {"big", INT64_MAX},
                            {"nan", std::numeric_limits<double>::quiet_NaN()},
                            {"exact", json::Value::raw("1.00000000000000000001")},
                            {"list", std::vector<std::string>{"", "x"}},
                            {"inner", json::Object{{"empty", json::Array()}}}};
  EXPECT_EQ(object.text(),
            R"({"text":"a\"b","none":null,"yes":true,"big":9223372036854775807,"nan":null,)"
            R"("exact":1.00000000000000000001,"list":["","x"],"inner":{"empty":[]}})");
}

TEST(Json, AnyNameAndTextReadBack) {
  std::mt19937 random(1);
  const auto any_text = [&] {
    std::string text(random() % 8, ' ');
    for (char& letter : text) {
      letter = static_cast<char>(random() % 128);
    }
    return text;
  };
  for (int round = 0; round < 2000; ++round) {
    const std::string name = any_text();
    const std::string value = any_text();
    const json::Object object{{name, value}};
    ASSERT_EQ(json::ParsedObject::parse(object.text()).value().text(name), value) << object.text();
  }
}

}  // namespace
}  // namespace tupletrail
