#include "collect/archive/erasures.hpp"

#include <fmt/core.h>

#include "base/json_object.hpp"
#include "base/log.hpp"
#include "clients/postgres/transaction.hpp"

namespace tupletrail::archive {
namespace {

constexpr const char* kUnarchivedErasures = R"(
    SELECT e.id, e.source, line, to_char(e.at, 'YYYY-MM-DD"T"HH24:MI:SS.US"Z"')
    FROM trail.erasures AS e LEFT JOIN trail.archive_erasures AS a USING (id, source),
        format('{"in_force":%s,"followed":%s,"event":%s}', (in_force_at IS NOT NULL)::text, followed, event) AS line
    WHERE (a.digest IS NULL OR e.finished_round IS DISTINCT FROM e.round)
        AND a.digest IS DISTINCT FROM sha256(convert_to(line, 'UTF8')))";

using ErasuresByKey = std::map<std::pair<std::string, std::string>, store::StoredErasure>;

void take_erasure_line(std::string_view text, ErasuresByKey& all) try {
  const json::ParsedObject line = json::ParsedObject::parse(text).value_or(json::ParsedObject());
  auto erasure = event::Erasure::parse(line.json("event"), line.json("followed"));
  if (!erasure) {
    return;
  }
  store::StoredErasure& known = all[{erasure->id, erasure->source}];
  erasure->scope.follow(known.followed.empty() ? "{}" : known.followed);
  // A copy with a salt is the one that a seal names.
  const bool is_salted = !line.object("event").json("salt").empty();
  known = {.id = erasure->id,
           .source = erasure->source,
           .text = known.text.empty() || is_salted ? std::string(line.json("event")) : known.text,
           .followed = erasure->scope.followed(),
           .is_in_force = known.is_in_force || line.json("in_force") == "true"};
} catch (const event::InvalidScope& error) {
  throw Damage(error.what());
}

}  // namespace

bool lacks_erasures(postgres::Connection& store) {
  return store.query(fmt::format("{} LIMIT 1", kUnarchivedErasures)).rows() > 0;
}

void archive_erasures(postgres::Connection& store, Archive& archive) {
  const postgres::Result rows = store.query(kUnarchivedErasures);
  for (int row = 0; row < rows.rows(); ++row) {
    Draft draft;
    draft.add(rows.text(row, 2) + "\n");
    Manifest about;
    about.kind = "erasure";
    about.first_at = about.last_at = rows.text(row, 3);
    about.file =
        fmt::format("{}{}/{}", kErasuresFolder, about.first_at.substr(0, 10), rows.text(row, 0));
    const Manifest written = archive.add(draft, about, ".jsonl.gz");
    postgres::Transaction transaction(store);
    record_file(store, written);
    store.query(
        "INSERT INTO trail.archive_erasures VALUES ($1, $2, sha256(convert_to($3, 'UTF8'))) "
        "ON CONFLICT (id, source) DO UPDATE SET digest = excluded.digest",
        {rows.text(row, 0), rows.text(row, 1), rows.text(row, 2)});
    transaction.commit();
  }
}

std::vector<store::StoredErasure> read_erasures(Archive& archive) {
  ErasuresByKey by_key;
  for (const std::string& file : archive.files(kErasuresFolder)) {
    try {
      const Manifest manifest = archive.manifest(file);
      archive.read(manifest);
      archive.read_lines(manifest, [&](std::string_view text) { take_erasure_line(text, by_key); });
    } catch (const Damage& damage) {
      log::warn("{} is left out: {}", file, damage.what());
    }
  }
  std::vector<store::StoredErasure> all;
  for (auto& [key, erasure] : by_key) {
    all.push_back(std::move(erasure));
  }
  return all;
}

}  // namespace tupletrail::archive
