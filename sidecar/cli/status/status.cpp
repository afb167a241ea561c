#include "cli/status/status.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/exit.hpp"
#include "base/json.hpp"
#include "base/log.hpp"
#include "base/printable.hpp"
#include "base/quantity.hpp"
#include "base/signals.hpp"
#include "base/terminal.hpp"
#include "source/status.hpp"

namespace tupletrail {
namespace {

using Clock = std::chrono::steady_clock;

constexpr auto kShortestPause = std::chrono::milliseconds(100);
constexpr auto kLongestPause = std::chrono::milliseconds(2000);
constexpr auto kAnswerTimeout = std::chrono::seconds(60);

std::int64_t newest_seq(const source::StatusReport& report) {
  const source::StatusRow* outbox = report.find("outbox");
  return outbox == nullptr ? 0 : outbox->seq;
}

bool has_published(const source::StatusReport& report, const std::string& name, std::int64_t seq) {
  const source::StatusRow* forwarder = report.find("forwarder", name);
  return forwarder != nullptr && (forwarder->state == "current" || forwarder->seq >= seq);
}

std::string label(const source::StatusRow& row) {
  return printable(row.name.empty() ? row.kind : row.kind + " " + row.name);
}

std::string as_text(const source::StatusReport& report, const std::string& forwarder) {
  const Palette paint = Palette::detect();
  std::size_t width = 0;
  for (const source::StatusRow& row : report.rows) {
    width = std::max(width, label(row).size());
  }
  std::string text;
  for (const source::StatusRow& row : report.rows) {
    const std::string since =
        row.kind == "blocker"
            ? " for " + format_duration(std::chrono::duration<double>(row.age_seconds))
            : "";
    text += fmt::format(
        "{}  {}  {}{}\n", paint(Style::kBold, fmt::format("{:{}}", label(row), width)),
        paint(row.hint.empty() ? Style::kGreen : Style::kYellow, fmt::format("{:9}", row.state)),
        printable(row.detail), since);
    if (!row.hint.empty()) {
      text += fmt::format("{:{}}{}\n", "", width + 13, paint(Style::kFaint, row.hint));
    }
  }
  if (report.find("forwarder", forwarder) == nullptr) {
    text += fmt::format("Forwarder {} has never run here. Start it with: tupletrail forward\n",
                        forwarder);
  }
  return text;
}

std::string as_json(const source::StatusReport& report, const Config& config, bool drained) {
  json::Array rows;
  for (const source::StatusRow& row : report.rows) {
    rows.push_back(json::Value::raw(row.json));
  }
  const json::Object status{{"source", config.source.name},
                            {"forwarder", config.forwarder.name},
                            {"drained", drained},
                            {"status", rows}};
  return printable(status.text()) + "\n";
}

}  // namespace

int run_status(const Config& config, const StatusOptions& options) {
  const auto start = Clock::now();
  postgres::Connection connection({.conninfo = config.source.postgres,
                                   .application_name = "tupletrail status",
                                   .timeout = kAnswerTimeout});
  source::StatusReport report = source::read_status(connection);
  const std::int64_t target = newest_seq(report);
  const auto drained = [&] { return has_published(report, config.forwarder.name, target); };
  while (options.wait_drained && !drained()) {
    const auto waited = std::chrono::ceil<std::chrono::milliseconds>(Clock::now() - start);
    if ((options.timeout && waited >= *options.timeout) ||
        !signals::sleep_for(std::clamp(waited / 10, kShortestPause, kLongestPause))) {
      log::error("forwarder {} has not published up to seq {} after {}", config.forwarder.name,
                 target, format_duration(waited));
      break;
    }
    report = source::read_status(connection);
  }
  print(options.json ? as_json(report, config, drained()) : as_text(report, config.forwarder.name));
  return options.wait_drained && !drained() ? kExitFailed : kExitDone;
}

}  // namespace tupletrail
