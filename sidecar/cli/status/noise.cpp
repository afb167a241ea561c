#include "cli/status/noise.hpp"

#include <fmt/format.h>

#include <stdexcept>

#include "base/quantity.hpp"
#include "base/json_text.hpp"
#include "source/outbox_reader.hpp"
#include "base/exit.hpp"
#include "base/printable.hpp"
#include "base/terminal.hpp"
#include "cli/status/census.hpp"
#include "source/status.hpp"

namespace tupletrail {
namespace {

constexpr std::size_t kSourcesShown = 10;
constexpr std::chrono::milliseconds kLongestPeriod = std::chrono::years(1000);

struct Sample {
  Census census;
  event::Timestamp oldest = event::Timestamp::max();
};

void read_sample(const Config& config, const NoiseOptions& options, Sample& sample) {
  postgres::Connection connection(
      {.conninfo = config.source.postgres, .application_name = "tupletrail status"});
  const StatusReport report = read_status(connection);
  const StatusRow* newest = report.find("outbox");
  connection.query(
      "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY; SET LOCAL statement_timeout = 0");
  postgres::OutboxReader outbox(
      connection, fmt::format("seq > {} AND at >= now() - {} * interval '1 ms'",
                              (newest != nullptr ? newest->seq : 0) - options.limit,
                              std::min(options.since.count(), kLongestPeriod.count())));
  while (const std::optional<event::Row> row = outbox.next()) {
    if (signals::stop_requested()) {
      throw std::runtime_error("interrupted");
    }
    sample.census.add(*row);
    sample.oldest = std::min(sample.oldest, row->at);
  }
}

double share(std::int64_t part, std::int64_t whole) {
  return whole == 0 ? 0 : static_cast<double>(part) / static_cast<double>(whole);
}

std::string text_line(const Tally& tally, const Census& census, std::string_view name) {
  return fmt::format("{:9} {:6.1f}% {:>10} {:7.1f}%  {}\n", tally.events,
                     100 * share(tally.events, census.total.events), format_size(tally.bytes),
                     100 * share(tally.dropped, tally.events), printable(name));
}

std::string heading(std::string_view name) {
  const std::string line =
      fmt::format("{:>9} {:>7} {:>10} {:>8}  {}", "events", "share", "size", "dropped", name);
  return "\n" + Palette::detect()(Style::kBold, line) + "\n";
}

std::string as_text(const Sample& sample, const rules::Rules& rules) {
  const Census& census = sample.census;
  std::string text =
      fmt::format("{} events since {}. The rules would drop {} ({:.1f}%).\n", census.total.events,
                  event::time_text(sample.oldest).view(), census.total.dropped,
                  100 * share(census.total.dropped, census.total.events));
  for (const auto& [title, sources] : {std::pair{"table", &census.tables},
                                       {"application", &census.applications},
                                       {"statement", &census.statements}}) {
    text += heading(title);
    for (const NoiseSource& source : sources->largest(kSourcesShown)) {
      const std::string name =
          source.fingerprint.empty() ? source.name : source.fingerprint + " " + source.name;
      text += text_line(source.tally, census, name.empty() ? "(none)" : name);
    }
  }
  text += rules.empty() ? "" : heading("rule");
  for (std::size_t index = 0; index < rules.size(); ++index) {
    text += text_line(census.by_rule[index], census,
                      fmt::format("{} ({})", rules[index].name, action_text(rules[index].action)));
  }
  return text;
}

// Leaves out a member with no value.
std::string json_member(std::string_view name, std::string_view value) {
  std::string escaped;
  event::append_escaped(escaped, value);
  return value.empty() ? "" : fmt::format(R"("{}":"{}",)", name, printable(escaped));
}

std::string json_tally(const Tally& tally, const Census& census) {
  return fmt::format(R"("events":{},"share":{:.6f},"bytes":{},"dropped":{})", tally.events,
                     share(tally.events, census.total.events), tally.bytes, tally.dropped);
}

std::string json_sources(std::string_view label, const Sources& sources, const Census& census) {
  std::vector<std::string> items;
  for (const NoiseSource& source : sources.largest(kSourcesShown)) {
    items.push_back(fmt::format("{{{}{}{}{}}}", json_member(label, source.name),
                                json_member("fingerprint", source.fingerprint),
                                json_member("statement_kind", source.kind),
                                json_tally(source.tally, census)));
  }
  return fmt::format(R"("{}s":[{}])", label, fmt::join(items, ","));
}

std::string as_json(const Sample& sample, const rules::Rules& rules) {
  const Census& census = sample.census;
  std::vector<std::string> items;
  for (std::size_t index = 0; index < rules.size(); ++index) {
    items.push_back(fmt::format("{{{}{}{}}}", json_member("rule", rules[index].name),
                                json_member("action", action_text(rules[index].action)),
                                json_tally(census.by_rule[index], census)));
  }
  const std::string since =
      census.total.events == 0 ? "" : json_member("since", event::time_text(sample.oldest).view());
  return fmt::format("{{{}{},{},{},{},\"rules\":[{}]}}\n", since, json_tally(census.total, census),
                     json_sources("table", census.tables, census),
                     json_sources("application", census.applications, census),
                     json_sources("statement", census.statements, census), fmt::join(items, ","));
}

}  // namespace

int run_noise(const Config& config, const NoiseOptions& options, bool json) {
  Sample sample{Census(config.rules)};
  read_sample(config, options, sample);
  if (json) {
    print(as_json(sample, config.rules));
  } else if (sample.census.total.events == 0) {
    print(fmt::format("No events in the last {}. Look further back with --since.\n",
                      format_duration(options.since)));
  } else {
    print(as_text(sample, config.rules));
  }
  return kExitDone;
}

}  // namespace tupletrail
