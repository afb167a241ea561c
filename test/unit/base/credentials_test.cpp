#include <gmock/gmock.h>

#include "base/command.hpp"
#include "base/digest.hpp"
#include "base/renewed.hpp"

namespace tupletrail {
namespace {

using std::chrono::seconds;

TEST(Renewed, FetchesAtHalfTimeAndOutlastsAFailure) {
  struct Pass {
    int number;
    Timestamp expires_at;
  };
  int fetched = 0;
  Renewed<Pass> pass([&] {
    if (++fetched > 2) {
      throw std::runtime_error("away");
    }
    return Pass{fetched, Timestamp(seconds(100 * fetched))};
  });
  for (const auto& [now, number] : {std::pair(0, 1), {49, 1}, {50, 2}, {124, 2}, {199, 2}}) {
    EXPECT_EQ(pass.get(Timestamp(seconds(now))).number, number) << now;
  }
  EXPECT_EQ(fetched, 3);
  EXPECT_THROW(pass.get(Timestamp(seconds(200))), std::runtime_error);
}

TEST(Command, TakesItsWordsAsTheyAreAndNamesAFailure) {
  EXPECT_EQ(output_of({"echo", "$HOME; a  b"}), "$HOME; a  b\n");
  const auto fails_with = [](const char* text) {
    return testing::ThrowsMessage<std::runtime_error>(testing::HasSubstr(text));
  };
  EXPECT_THAT([] { output_of({"false"}); }, fails_with("false exited with 1"));
  EXPECT_THAT([] { output_of({"yes"}); }, fails_with("more than 64 kB"));
  EXPECT_THAT([] { output_of({"/no/such"}); }, fails_with("cannot run /no/such"));
}

TEST(Base64Url, NeedsNoPadding) {
  EXPECT_EQ(crypto::from_base64url("Pz8_fn5-YQ"), "???~~~a");
  EXPECT_EQ(crypto::from_base64url("YWI"), "ab");
  EXPECT_EQ(crypto::from_base64url("a b!"), "");
}

}  // namespace
}  // namespace tupletrail
