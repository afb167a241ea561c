#include "cli/tail/tail.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "base/exit.hpp"
#include "base/log.hpp"
#include "base/printable.hpp"
#include "base/signals.hpp"
#include "cli/tag_option.hpp"
#include "cli/tail/diff.hpp"
#include "cli/tail/merger.hpp"
#include "cli/tail/topic_reader.hpp"

namespace tupletrail {
namespace {

using Clock = std::chrono::steady_clock;

// Events are held back this long, or up to this size, to be put in order with other partitions'.
constexpr auto kHoldFor = std::chrono::milliseconds(250);
constexpr std::size_t kHoldBytes = std::size_t{16} << 20;

bool is_notice(const json::ParsedObject& event) {
  return event.json("op") == R"("refill")";
}

bool is_seal(const json::ParsedObject& record) {
  return record.json("op") == R"("seal")" && record.json("tupletrail") == event::kMarker;
}

class Printer {
 public:
  explicit Printer(const TailOptions& options)
      : options_(options),
        tags_(read_tag_option(options.tags)),
        left_(options.count.value_or(INT64_MAX)) {}

  bool satisfied() const { return left_ == 0; }

  bool is_due() const {
    return merger_.bytes() > kHoldBytes || (!options_.to_end && Clock::now() >= due_);
  }

  void add(const WholeRecord& record) {
    const std::string json = json::compact(record.value);
    const std::optional<json::ParsedObject> event = json::ParsedObject::parse(json);
    if (!event || event->json("op").empty()) {
      log::warn("skipped a record of {} bytes that is not an event", record.value.size());
    } else if (!is_seal(*event) && is_wanted(*event) && has_tags(*event) &&
               !is_repeated_notice(*event)) {
      if (merger_.empty()) {
        due_ = Clock::now() + kHoldFor;
      }
      // A refill is announced before the events that it brings, which are older.
      merger_.push(record.partition, std::string(is_notice(*event) ? "" : event->json("at")),
                   options_.json ? printable(json) + "\n" : format_diff(*event, options_.palette));
    }
  }

  void flush() {
    std::string text;
    for (; left_ > 0 && !merger_.empty(); --left_) {
      text += merger_.pop();
    }
    print(text);
  }

 private:
  bool is_wanted(const json::ParsedObject& event) const {
    return options_.tables.empty() || std::ranges::any_of(options_.tables, [&](const auto& name) {
             const std::string table = event.text("table");
             return name == table || name == event.text("schema") + "." + table;
           });
  }

  bool has_tags(const json::ParsedObject& record) const {
    const auto all_in = [&](std::string_view field) {
      return std::ranges::includes(event::read_tags(record.json(field)), tags_);
    };
    return tags_.empty() ||
           (record.json("tupletrail") == event::kMarker && (all_in("tags") || all_in("old_tags")));
  }

  // A refill is announced in every partition.
  bool is_repeated_notice(const json::ParsedObject& event) {
    return is_notice(event) && !notices_.emplace(event.json("id")).second;
  }

  const TailOptions& options_;
  event::Tags tags_;
  std::set<std::string> notices_;
  std::int64_t left_;
  Merger merger_;
  Clock::time_point due_;
};

Span span_of(const TailOptions& options) {
  if (options.to_end) {
    return Span::kBeginningToNow;
  }
  return options.from_beginning ? Span::kFromBeginning : Span::kFromNow;
}

}  // namespace

int run_tail(const Config& config, const TailOptions& options) {
  if (config.source.name.empty() && config.kafka.topic.find("{source}") != std::string::npos) {
    throw UsageError(
        fmt::format("topic {} needs source.name in the configuration", config.kafka.topic));
  }
  const event::TopicTemplate topics(config.kafka.topic, config.source.name);
  const std::string shown = topics.varies() ? config.kafka.topic : topics.expand("", "");
  Printer printer(options);
  TopicReader reader(config.kafka, topics, span_of(options));
  if (options.to_end && !reader.has_topics()) {
    log::error("Kafka has no topic {}; the forwarder creates it with the first event", shown);
    return kExitFailed;
  }
  if (!options.to_end) {
    log::info("{} {}", reader.has_topics() ? "following" : "waiting for topic", shown);
  }
  while (!reader.finished() && !printer.satisfied() && !signals::stop_requested()) {
    if (const auto record = reader.poll()) {
      printer.add(*record);
    }
    if (printer.is_due()) {
      printer.flush();
    }
  }
  printer.flush();
  return kExitDone;
}

}  // namespace tupletrail
