#include "collect/archive/seals.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/json_text.hpp"
#include "base/log.hpp"
#include "clients/postgres/transaction.hpp"
#include "store/feed.hpp"
#include "store/seals.hpp"

namespace tupletrail::archive {
namespace {

constexpr int kSealsInPage = 200;
constexpr std::string_view kSealLineStart = R"({"signature":")";
constexpr std::string_view kSealLineMiddle = R"(","seal":)";
const store::Cursor kSealFilesCursor{"archive", "seals"};

// Returns the last revision that it has dealt with.
std::int64_t copy_seals(postgres::Connection& store, std::int64_t after, std::int64_t committed,
                        Draft& draft, Manifest& about) {
  int rows = 0;
  store::read_seals(
      store,
      fmt::format("revision > {} AND revision <= {} ORDER BY revision LIMIT {}", after, committed,
                  kSealsInPage),
      [&](const store::StoredSeal& stored) {
        const std::string at(time_text(stored.seal.parse().value_or(event::Seal()).at).view());
        about.first_at = draft.is_empty() ? at : std::min(about.first_at, at);
        about.last_at = std::max(about.last_at, at);
        draft.add(fmt::format("{}{}{}{}}}\n", kSealLineStart, stored.seal.signature,
                              kSealLineMiddle, stored.seal.body));
        after = stored.revision;
        ++rows;
      });
  return rows < kSealsInPage ? committed : after;
}

}  // namespace

event::SignedSeal parse_seal_line(std::string_view text) {
  const std::size_t middle = text.find(kSealLineMiddle, kSealLineStart.size());
  if (!text.starts_with(kSealLineStart) || middle == std::string_view::npos ||
      !text.ends_with('}')) {
    throw Damage("it has a line that is not a seal");
  }
  return {json::inside(text.substr(middle + kSealLineMiddle.size() - 1)),
          text.substr(kSealLineStart.size(), middle - kSealLineStart.size())};
}

std::int64_t archived_seals(postgres::Connection& store) {
  return kSealFilesCursor.read(store);
}

bool has_seals_due(postgres::Connection& store, const std::string& before) {
  return store
      .query(
          "SELECT EXISTS (SELECT FROM trail.seals WHERE revision > $1 "
          "AND (least(at, lower(span)) < $2 OR diverged))",
          {std::to_string(archived_seals(store)), before})
      .boolean(0, 0);
}

void archive_seals(postgres::Connection& store, Archive& archive, std::int64_t committed,
                   std::int64_t file_size) {
  for (std::int64_t done = archived_seals(store); done < committed;) {
    Draft draft;
    Manifest about;
    while (done < committed && draft.size() < file_size) {
      archive.stop_if_cancelled();
      done = copy_seals(store, done, committed, draft, about);
    }
    if (draft.is_empty()) {
      return;
    }
    about.kind = "seals";
    about.file = fmt::format("{}{}/{:020}", kSealsFolder, about.first_at.substr(0, 10), done);
    const Manifest written = archive.add(draft, about, ".jsonl.gz");
    postgres::Transaction transaction(store);
    record_file(store, written);
    kSealFilesCursor.move_to(store, done);
    transaction.commit();
    log::info("archived {} seals as {}", written.lines, written.file);
  }
}

}  // namespace tupletrail::archive
