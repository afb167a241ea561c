#include "text/jsonb_size.hpp"

#include <gtest/gtest.h>

#include <string>

namespace tupletrail::pure {
namespace {

// The figures are the server's: pg_column_size(json::jsonb) - 4.
TEST(JsonbSize, IsThatOfTheServer) {
  const std::pair<std::string_view, size_t> cases[] = {
      {R"({})", 4},
      {R"([[],{}])", 20},
      {R"([null,true,false])", 16},
      {R"([0,1,9999,10000,10001,-12.50])", 82},
      {R"([0.00,0.0001,0.00001,1e+100,1.5e-07,1e+300])", 78},
      {R"(["a",1,"bcd",[2]])", 52},
      {R"(["\"\\\n\u0001é"])", 14},
      {R"({"a":1,"b":"x","cc":{"d":null},"eee":2})", 80},
  };
  for (const auto& [json, bytes] : cases) EXPECT_EQ(jsonb_size(json).bytes, bytes) << json;
}

TEST(JsonbSize, IsNeverTooLowForMembersInAnotherOrder) {
  const size_t sorted = jsonb_size(R"({"a":"x","b":1,"cc":"yy","ddd":[]})").bytes;
  const size_t shuffled = jsonb_size(R"({"ddd":[],"b":1,"a":"x","cc":"yy"})").bytes;
  EXPECT_GE(shuffled, sorted);
  EXPECT_LE(shuffled, sorted + 6);
}

TEST(JsonbSize, CountsTheItemsOfTheLargestContainers) {
  const JsonbSize size = jsonb_size(R"({"a":[1,[1,2,3,4],"],"],"b":{"c":1,"d":2,"e":3}})");
  EXPECT_EQ(size.most_elements, 4U);
  EXPECT_EQ(size.most_members, 3U);
}

TEST(FitsInJsonb, RefusesMoreElementsThanTheServerCanParse) {
  std::string json = "[0";
  for (int count = 1; count < 1 << 24; ++count) json += ",0";
  EXPECT_TRUE(fits_in_jsonb(json + "]"));
  EXPECT_FALSE(fits_in_jsonb(json + ",0]"));
}

}  // namespace
}  // namespace tupletrail::pure
