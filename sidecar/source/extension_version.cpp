#include "source/extension_version.hpp"

#include <fmt/core.h>
#include "base/version.hpp"

namespace tupletrail::source {
namespace {

// The program is upgraded first, so it works with every released extension up to its own version.
constexpr const char* kOtherVersion = R"(
    SELECT extversion, theirs > ours
    FROM pg_catalog.pg_extension,
        CAST((string_to_array(extversion, '.'))[:2] AS int[]) AS theirs,
        CAST((string_to_array($1, '.'))[:2] AS int[]) AS ours
    WHERE extname = 'tupletrail' AND theirs NOT BETWEEN '{0,1}' AND ours)";

}  // namespace

std::optional<Misfit> extension_misfit(postgres::Connection& connection) {
  const postgres::Result other = connection.query(kOtherVersion, {version()});
  if (other.rows() == 0) {
    return std::nullopt;
  }
  return Misfit{fmt::format("the extension is version {}, and this program is {}", other.text(0, 0),
                            version()),
                other.boolean(0, 1)
                    ? "Upgrade this program."
                    : "Install the newer extension, then run ALTER EXTENSION tupletrail UPDATE;"};
}

void require_fitting_extension(postgres::Connection& connection) {
  if (const auto misfit = extension_misfit(connection)) {
    throw postgres::Error(fmt::format("{}. {}", misfit->problem, misfit->fix), "55000");
  }
}

}  // namespace tupletrail::source
