#include "event/tags.hpp"

#include <gtest/gtest.h>

#include <stdexcept>

namespace tupletrail::event {
namespace {

TEST(Tags, HaveTheTextThatJsonbGives) {
  EXPECT_EQ(read_tags(R"({ "a": 42, "b" : "x\u00e9", "c":true, "d":null, "e":[1], "f":1e+3,
                           "g":-0.0, "h":-1.50e-2, "i":1, "i":null, "j":1e999999})"),
            (Tags{{"a", "42"},
                  {"b", "xé"},
                  {"c", "true"},
                  {"f", "1000"},
                  {"g", "0.0"},
                  {"h", "-0.0150"},
                  {"j", "1e999999"}}));
  EXPECT_TRUE(read_tags("[1]").empty());
}

TEST(Tags, AreTypedAsNameAndValue) {
  EXPECT_EQ(parse_tags({"a=1=2", "b=", "a=1=2"}), (Tags{{"a", "1=2"}, {"b", ""}}));
  for (const std::vector<std::string>& typed :
       std::vector<std::vector<std::string>>{{"a"},
                                             {"=1"},
                                             {"a=1", "a=2"},
                                             {std::string(64, 'a') + "=1"},
                                             std::vector<std::string>(9, "a=1")}) {
    EXPECT_THROW(parse_tags(typed), std::invalid_argument);
  }
}

}  // namespace
}  // namespace tupletrail::event
