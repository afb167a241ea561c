#include <algorithm>

#include "base/exit.hpp"
#include "base/log.hpp"
#include "base/terminal.hpp"
#include "cli/archive/commands.hpp"
#include "cli/time_range.hpp"
#include "collect/archive/erasures.hpp"
#include "collect/archive/events.hpp"
#include "collect/archive/root.hpp"
#include "collect/archive/seals.hpp"
#include "collect/schema.hpp"
#include "store/retention.hpp"
#include "store/seals.hpp"
#include "store/session.hpp"
#include "store/subject.hpp"
#include "store/writer.hpp"

#include <fmt/core.h>

namespace tupletrail::archive {
namespace {

// Times in the archive's own form, which sorts as text.
struct Range {
  std::string since;
  std::string until;
};

// Keeps retention away from the period before any of it is back.
Range hold(postgres::Connection& store, const RestoreOptions& options) {
  const auto [since, until] = time_range(store, options.since, options.until);
  store::hold_periods(store, since, until, options.keep);
  return {std::string(time_text(since).view()), std::string(time_text(until).view())};
}

// Newest first: the store keeps the first copy of an id, and the last word on an orphan counts.
std::vector<std::pair<std::string, std::string>> files_for(postgres::Connection& store,
                                                           Archive& archive, const Range& range) {
  auto files = recorded_files(store);
  for (const std::string& file : archive.files(kEventsFolder)) {
    files.emplace(file, "");
  }
  for (const std::string& file : files_outside(store, range.since, range.until)) {
    files.erase(file);
  }
  std::vector<std::pair<std::string, std::string>> ordered(files.begin(), files.end());
  std::ranges::sort(ordered, std::greater(),
                    [](const auto& file) { return file_number(file.first); });
  return ordered;
}

struct Counts {
  std::int64_t found = 0;
  std::int64_t stored = 0;
  std::int64_t refused = 0;

  void add(const store::Written& written) {
    stored += written.stored;
    refused += written.refused;
  }
};

void restore_file(Archive& archive, const Manifest& manifest, const Range& range,
                  const event::Eraser& eraser, store::Writer& writer, Counts& counts) {
  archive.read(manifest);  // nothing is taken from a damaged file
  archive.read_lines(manifest, [&](std::string_view text) {
    const Line line = parse_line(text);
    if (line.at < range.since || line.at >= range.until) {
      return;
    }
    const std::string source = store::source_of(line.event);
    const auto blanked = eraser.may_cover(source, parse_time(line.at).value_or(Timestamp()))
                             ? eraser.apply(source, line.event).text
                             : std::nullopt;
    if (const auto problem =
            writer.add(blanked ? *blanked : line.event, line.place, line.orphaned)) {
      throw Damage(fmt::format("the store refuses its event {}: {}", line.id, *problem));
    }
    counts.found += 1;
    if (writer.full()) {
      counts.add(writer.restore());
    }
  });
  counts.add(writer.restore());
}

// All of them, since a chain must be whole. Returns false if a file is damaged.
bool restore_seals(postgres::Connection& store, Archive& archive) {
  bool is_whole = true;
  store::SealWriter writer(store, true);
  for (const std::string& file : archive.files(kSealsFolder)) {
    try {
      const Manifest manifest = archive.manifest(file);
      archive.read(manifest);
      archive.read_lines(manifest, [&](std::string_view text) {
        writer.add(parse_seal_line(text));
        if (writer.full()) {
          writer.flush();
        }
      });
    } catch (const Undescribed&) {
      log::warn("{} has no manifest, as after an unfinished upload, and is left out", file);
    } catch (const Damage& damage) {
      log::error("{} was not restored: {}", file, damage.what());
      is_whole = false;
    }
  }
  writer.flush();
  return is_whole;
}

// Some files may still have their values, as in a bucket that refuses deletions. Restoring counts
// as approving those that were in force.
std::vector<event::Erasure> restore_erasures(postgres::Connection& store, Archive& archive,
                                             store::Writer& writer) {
  std::vector<event::Erasure> in_force;
  for (const store::StoredErasure& archived : read_erasures(archive)) {
    const auto known =
        store::read_erasures(store, "(id, source) = ($1, $2)", {archived.id, archived.source});
    if (known.empty()) {
      if (const auto problem = writer.add(archived.text, {}, false)) {
        throw std::runtime_error(
            fmt::format("the store refuses erasure {}: {}", archived.id, *problem));
      }
      writer.restore();
    }
    if (archived.is_in_force && (known.empty() || !known.front().is_in_force)) {
      store::save_followed(store, in_force.emplace_back(archived.parse().value()));
      store::approve_erasure(store, archived.id, archived.source);
    }
  }
  return in_force;
}

}  // namespace

postgres::Connection open_store(const Config& config, const std::string& application_name) {
  auto store = store::open_session(
      {.conninfo = config.store.postgres, .application_name = application_name});
  const postgres::SchemaState state = postgres::inspect_schema(store, collect::trail_schema());
  if (state == postgres::SchemaState::kOlder) {
    throw postgres::Error(
        "the store is from an older version; upgrade the collectors first, which migrate it");
  }
  if (state == postgres::SchemaState::kAbsent) {
    collect::migrate(store);
  }
  return store;
}

int run_restore(const Config& config, const RestoreOptions& options) {
  Archive archive(config.archive.value(), signals::stop_requested);
  auto store = open_store(config, "tupletrail archive restore");
  if (const auto problem = root_problem(store, archive)) {
    throw std::runtime_error(*problem);
  }
  const Range range = hold(store, options);
  store::Writer writer(store, config.store.partition_by);
  Counts counts;
  int status = restore_seals(store, archive) ? kExitDone : kExitFailed;
  // The writer applies those that the store has in force.
  const event::Eraser eraser = store::eraser_for(store, restore_erasures(store, archive, writer));
  for (const auto& [file, sha256] : files_for(store, archive, range)) {
    try {
      const Manifest manifest = archive.manifest(file, sha256);
      if (manifest.last_at >= range.since && manifest.first_at < range.until) {
        restore_file(archive, manifest, range, eraser, writer, counts);
      }
    } catch (const Damage& damage) {
      log::error("{} was not restored: {}", file, damage.what());
      status = kExitFailed;
    }
  }
  print(fmt::format("restored {} events; {} were in the store already\n", counts.stored,
                    counts.found - counts.stored - counts.refused));
  if (counts.refused > 0) {
    log::error("{} events differ from those in the store; see trail.dead_letters", counts.refused);
    status = kExitFailed;
  }
  return status;
}

}  // namespace tupletrail::archive
