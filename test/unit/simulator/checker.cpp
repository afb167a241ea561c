#include "checker.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

namespace tupletrail::simulator {
namespace {

void require_in_kafka(const World& world, const Event& event, const char* complaint) {
  if (!world.kafka.events.contains(event.at)) {
    throw Violation(fmt::format("{}: Kafka lacks seq {}", complaint, event.seq));
  }
}

}  // namespace

void check_confirm(const World& world, Lsn lsn) {
  const Lsn before = world.database.slot.value().confirmed;
  for (const Transaction& transaction : world.database.wal) {
    if (transaction.end > before && transaction.end <= lsn && transaction.publication) {
      for (const Event& event : transaction.events) {
        require_in_kafka(world, event, "early confirm");
      }
    }
  }
  if (lsn > before && world.kafka.position && lsn > world.kafka.position->lsn) {
    throw Violation("early confirm: beyond the stored position");
  }
}

void check_watermark(const World& world) {
  const auto check = [&](const std::vector<Event>& events) {
    for (const Event& event : events) {
      if (event.seq <= world.database.watermark) {
        require_in_kafka(world, event, "early watermark");
      }
    }
  };
  check(world.database.history);
  for (const auto& [xid, transaction] : world.database.running) {
    check(transaction.events);
  }
}

void check_complete_to(const World& world, Timestamp time) {
  for (const Event& event : world.database.history) {
    if (event.committed_at < time) {
      require_in_kafka(world, event, "early complete_to");
    }
  }
}

void check_notice(const World& world, const event::RefillNotice& notice) {
  const std::optional<forward::Position>& stored = world.kafka.position;
  const bool lost =
      stored && stored->last_event.seq > 0 &&
      std::ranges::count(world.database.history, stored->last_event.at, &Event::at) == 0;
  if (lost && !notice.diverged && notice.reason != "no_position") {
    throw Violation("the refill record does not say that Kafka is ahead");
  }
}

void check_nothing_missing(const World& world) {
  for (const Event& event : world.database.history) {
    require_in_kafka(world, event, "lost event");
  }
}

void check_order_of_each_row(const World& world) {
  std::set<Timestamp> unseen;
  for (const Event& event : world.database.history) {
    unseen.insert(event.at);
  }
  std::map<int, std::int64_t> last_seq;
  for (const auto& [notice, event] : world.kafka.log) {
    if (!notice && unseen.erase(event.at) > 0 &&
        std::exchange(last_seq[event.row], event.seq) > event.seq) {
      throw Violation(fmt::format("seq {} comes after a later event of its row", event.seq));
    }
  }
}

void check_repeats_follow_a_refill(const World& world) {
  std::set<Timestamp> since_notice;
  std::int64_t watermark = 0;
  for (const auto& [notice, event] : world.kafka.log) {
    if (notice) {
      since_notice.clear();
      watermark = notice->watermark;
    } else if (!since_notice.insert(event.at).second || event.seq <= watermark) {
      throw Violation(fmt::format("seq {} is repeated without a refill", event.seq));
    }
  }
}

}  // namespace tupletrail::simulator
