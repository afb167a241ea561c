#include <gtest/gtest.h>

#include <string>
#include <vector>

#include "text/numeric.hpp"
#include "text/time.hpp"

namespace tupletrail::pure {
namespace {

std::string numeric(const std::vector<uint16_t>& words) {
  const StoredNumeric number({reinterpret_cast<const char*>(words.data()), words.size() * 2});
  std::string out(number.max_json_length(), '\0');
  out.resize(number.write_json(out.data()) - out.data());
  return out;
}

std::string timestamp(int64_t microseconds) {
  std::string out(kMaxTimestampLength, '\0');
  const char* end = write_timestamp(out.data(), microseconds);
  return end == nullptr ? "out of range" : out.substr(0, end - out.data());
}

TEST(Numeric, ReadsBothLayouts) {
  EXPECT_EQ(numeric({0x8000}), "0");
  EXPECT_EQ(numeric({0x8000 | 2 << 7 | 1, 1, 2, 5000}), "10002.50");
  EXPECT_EQ(numeric({0xA000 | 9 << 7 | 0x7E, 12}), "-0.000000120");
  EXPECT_EQ(numeric({0x4000 | 1, 70, 7}), "-7" + std::string(280, '0') + ".0");
}

TEST(Numeric, QuotesWhatIsNoJsonNumber) {
  EXPECT_EQ(numeric({0xC000}), R"("NaN")");
  EXPECT_EQ(numeric({0xF000}), R"("-Infinity")");
}

TEST(Time, CountsFromTheYear2000InBothDirections) {
  EXPECT_EQ(timestamp(0), "2000-01-01T00:00:00");
  EXPECT_EQ(timestamp(-1), "1999-12-31T23:59:59.999999");
  EXPECT_EQ(timestamp(59 * 86'400'000'000 + 120'000), "2000-02-29T00:00:00.12");
  EXPECT_EQ(timestamp(INT64_MIN), "out of range");
  EXPECT_EQ(timestamp(INT64_MAX), "out of range");
}

}  // namespace
}  // namespace tupletrail::pure
