#include "text/row_locator.hpp"

#include <gtest/gtest.h>

#include <random>
#include <string>

namespace tupletrail::pure {
namespace {

std::string identity(std::string_view key) {
  std::string out(key.size(), '\0');
  out.resize(write_key_identity(out.data(), key) - out.data());
  return out;
}

TEST(KeyIdentity, SurvivesRenamesAndNewTypes) {
  EXPECT_EQ(identity(R"({"id":42})"), "42");
  EXPECT_EQ(identity(R"({"a\":,}":"42"})"), "42");
  EXPECT_EQ(identity(R"({"n":420.00})"), "420");
  EXPECT_EQ(identity(R"({"t":"1.50"})"), "1.50");
  EXPECT_EQ(identity(R"({"f":1.5e+20})"), "1.5e+20");
  EXPECT_EQ(identity(R"({"a":"","b":{"c":[1,"}"]},"d":null})"), "\x01{\"c\":[1,\"}\"]}\x01null");
}

TEST(KeyIdentity, StaysWithinAnyInput) {
  std::mt19937 random(2);
  constexpr std::string_view kBytes = R"({}[]":,\0.1)";
  for (int round = 0; round < 50000; ++round) {
    std::string key(random() % 12, '\0');
    for (char& byte : key) byte = kBytes[random() % kBytes.size()];
    std::string out(2 * key.size(), '\0');
    ASSERT_LE(write_key_identity(out.data(), key) - out.data(), std::ssize(key)) << key;
  }
}

TEST(RowLocator, KeepsNeighboursTogetherAndTablesApart) {
  EXPECT_EQ(row_locator(7, "42") + 1, row_locator(7, "43"));
  EXPECT_EQ(row_locator(7, "eu\x01-1") + 2, row_locator(7,
                                                        "eu\x01"
                                                        "1"));
  EXPECT_NE(row_locator(7, "42"), row_locator(8, "42"));
  EXPECT_NE(row_locator(7, "42x"), row_locator(7, "42y"));
}

TEST(RowLocator, IsAStoredFormat) {
  EXPECT_EQ(row_locator(81723645, "42"), -2932921465180099025);
  EXPECT_EQ(row_locator(81723645, "é"), 6682599522265198718);
}

}  // namespace
}  // namespace tupletrail::pure
