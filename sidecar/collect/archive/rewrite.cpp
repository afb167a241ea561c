#include "collect/archive/rewrite.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/json_object.hpp"
#include "base/log.hpp"
#include "clients/postgres/transaction.hpp"
#include "collect/archive/erasures.hpp"
#include "collect/archive/events.hpp"
#include "store/erasure/candidates.hpp"
#include "store/subject.hpp"

namespace tupletrail::archive {
namespace {

// The store comes first, or it could give the archive the values again.
constexpr const char* kIsDue =
    "finished_round IS DISTINCT FROM round AND (trail.copy_of(e, 'store')).state <> 'impossible' "
    "AND ((trail.copy_of(e, 'archive')).state = 'pending') IS NOT FALSE";

// A rewritten file has its predecessor's folder and number, and another digest.
std::string without_digest(const std::string& file) {
  return file.substr(0, file.rfind('-'));
}

class Rewriter {
 public:
  Rewriter(postgres::Connection& store, Archive& archive) : store_(store), archive_(archive) {
    for (store::StoredErasure& stored : store::read_erasures(store, kIsDue)) {
      if (std::optional<event::Erasure> erasure = stored.parse()) {
        tasks_.push_back({std::move(stored), std::move(*erasure)});
      }
    }
  }

  void run() {
    archive_.remove_unfinished(kEventsFolder);
    list_files();
    while (survey()) {
    }
    // The store must see such keys too, and the files wait for that. So do later erasures, which
    // may blank those keys.
    std::set<std::string> put_off;
    std::erase_if(tasks_, [&](const Task& task) {
      if (store::save_followed(store_, task.erasure)) {
        put_off.insert(task.erasure.source);
      }
      return put_off.contains(task.erasure.source);
    });
    archive_erasures(store_, archive_);
    for (const Manifest& file : files_) {
      if (covered_files_.contains(file.file)) {
        rewrite(file);
      }
    }
    for (const Task& task : tasks_) {
      finish(task);
    }
  }

 private:
  struct Task {
    store::StoredErasure stored;
    event::Erasure erasure;
    std::int64_t held = 0;
  };

  void list_files() {
    std::set<std::string> numbered;
    std::vector<std::string> undescribed;
    const std::set<std::string> present = archive_.files(kEventsFolder);
    for (const std::string& file : present) {
      try {
        files_.push_back(archive_.manifest(file));
        numbered.insert(without_digest(file));
      } catch (const Undescribed&) {
        undescribed.push_back(file);
      } catch (const Damage& damage) {
        obstruct_all(file, damage.what());
      }
    }
    // Such a file is from an upload or a deletion that broke off, if another has taken its place.
    for (const std::string& file : undescribed) {
      if (!numbered.contains(without_digest(file))) {
        obstruct_all(file, "its manifest is missing");
      } else if (const char* obstacle = remove(file)) {
        obstruct_all(file, obstacle);
      }
    }
    // A store that was restored from a backup still lists what has been rewritten since.
    for (const auto& [file, sha256] : recorded_files(store_)) {
      if (!present.contains(file) && numbered.contains(without_digest(file))) {
        forget_file(store_, file);
      }
    }
    adopt_files(store_, archive_);
  }

  event::Eraser eraser() {
    std::vector<event::Erasure> erasures;
    for (const Task& task : tasks_) {
      erasures.push_back(task.erasure);
    }
    return store::eraser_for(store_, std::move(erasures));
  }

  // Finds the files to rewrite. Returns true if it must be done again, with further keys.
  bool survey() {
    const event::Eraser current = eraser();
    std::vector<std::pair<const Task*, event::KeyFollower>> followers;
    for (Task& task : tasks_) {
      if (event::KeyFollower follower(task.erasure.scope); follower.has_rows()) {
        store::show_keys(store_, task.erasure.source, task.erasure.scope, follower);
        followers.emplace_back(&task, std::move(follower));
      }
    }
    for (const Manifest& file : files_) {
      if (followers.empty() && !overlaps(file)) {
        continue;
      }
      read(file, [&](const Line& line, std::string_view /*text*/) {
        const std::string compact = json::compact(line.event);
        const event::Outline event(compact);
        const std::string source = event.text("source");
        for (auto& [task, follower] : followers) {
          if (source == task->erasure.source && !line.orphaned &&
              event.at() < task->erasure.scope.span.until) {
            follower.see(event);
          }
        }
        if (!current.covering(source, event).empty()) {
          covered_files_.insert(file.file);
        }
      });
    }
    return std::ranges::count_if(followers, [](auto& entry) { return entry.second.widen(); }) > 0;
  }

  [[nodiscard]] bool overlaps(const Manifest& file) const {
    return std::ranges::any_of(tasks_, [&](const Task& task) {
      const event::Span& span = task.erasure.scope.span;
      return parse_time(file.last_at) >= span.since && parse_time(file.first_at) < span.until;
    });
  }

  // False if the file is damaged.
  bool read(const Manifest& file, const std::function<void(const Line&, std::string_view)>& take) {
    try {
      archive_.read_lines(file, [&](std::string_view text) { take(parse_line(text), text); });
      return true;
    } catch (const Damage& damage) {
      obstruct_all(file.file, damage.what());
      return false;
    }
  }

  void rewrite(const Manifest& file) {
    const event::Eraser current = eraser();
    Draft draft;
    std::map<Task*, std::int64_t> blanked;
    const bool is_whole = read(file, [&](const Line& line, std::string_view text) {
      const event::Eraser::Outcome outcome =
          current.apply(store::source_of(line.event), line.event);
      draft.add(text.substr(0, line.event.data() - text.data()));
      draft.add(outcome.text ? *outcome.text : line.event);
      draft.add("}\n");
      for (const event::Erasure* erasure : outcome.blanked_by) {
        ++blanked[&task_of(*erasure)];
      }
      for (const event::Erasure* erasure : outcome.held_back) {
        ++task_of(*erasure).held;
      }
    });
    if (!is_whole || blanked.empty()) {
      return;
    }
    Manifest about = file;
    about.file = without_digest(file.file);
    const Manifest written = archive_.add(draft, about, ".jsonl.gz");
    postgres::Transaction transaction(store_);
    const bool is_new = !recorded_files(store_).contains(written.file);
    record_file(store_, written);
    forget_file(store_, file.file);
    for (const auto& [task, count] : blanked) {
      store::note_copy(store_, task->stored, {"archive", "pending", {}, is_new ? count : 0});
    }
    transaction.commit();
    log::info("rewrote {} as {}, for an erasure", file.file, written.file);
    if (const char* obstacle = remove(file.file)) {
      for (const auto& [task, count] : blanked) {
        obstruct(*task, file.file, obstacle);
      }
    }
  }

  // Returns why its content is still there, if it is.
  const char* remove(const std::string& file) {
    const Removal removal = archive_.remove(file);
    return removal == Removal::kRefused ? "the archive refuses to delete it"
           : removal == Removal::kHidden
               ? "the bucket has versioning, and keeps it as an earlier version"
               : nullptr;
  }

  Task& task_of(const event::Erasure& erasure) {
    return *std::ranges::find_if(tasks_, [&](const Task& task) {
      return task.erasure.id == erasure.id && task.erasure.source == erasure.source;
    });
  }

  void obstruct(const Task& task, const std::string& file, const std::string& why) {
    store_.query(
        "INSERT INTO trail.archive_obstacles VALUES ($1, $2, $3, $4) ON CONFLICT DO NOTHING",
        {task.stored.id, task.stored.source, file, why});
  }

  void obstruct_all(const std::string& file, const std::string& why) {
    for (const Task& task : tasks_) {
      obstruct(task, file, why);
    }
  }

  void finish(const Task& task) {
    const postgres::Result obstacles = store_.query(
        "SELECT file || ': ' || why, count(*) OVER () FROM trail.archive_obstacles "
        "WHERE (id, source) = ($1, $2) ORDER BY file LIMIT 1",
        {task.stored.id, task.stored.source});
    if (obstacles.rows() == 0) {
      store::note_copy(store_, task.stored, store::finished("archive", task.held));
      return;
    }
    const std::string detail = fmt::format("{}. trail.archive_obstacles lists {} in all",
                                           obstacles.text(0, 0), obstacles.text(0, 1));
    log::error("erasure {} cannot be finished in the archive: {}", task.stored.id, detail);
    store::note_copy(store_, task.stored, {"archive", "impossible", detail});
  }

  postgres::Connection& store_;
  Archive& archive_;
  std::vector<Task> tasks_;
  std::vector<Manifest> files_;
  std::set<std::string> covered_files_;
};

}  // namespace

bool has_erasures_due(postgres::Connection& store) {
  return !store::read_erasures(store, kIsDue).empty();
}

void apply_erasures(postgres::Connection& store, Archive& archive) {
  Rewriter(store, archive).run();
}

void forget_obstacles(postgres::Connection& store, const std::string& erasure_id) {
  store.query("DELETE FROM trail.archive_obstacles WHERE id = $1", {erasure_id});
}

}  // namespace tupletrail::archive
