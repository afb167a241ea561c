#include "cli/doctor/doctor.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "cli/doctor/checks.hpp"
#include "base/exit.hpp"
#include "base/printable.hpp"
#include "base/terminal.hpp"

namespace tupletrail {
namespace {

using doctor::Finding;
using doctor::Findings;
using doctor::Level;

std::pair<std::string_view, Style> look_of(Level level) {
  switch (level) {
    case Level::kOk:
      return {"ok", Style::kGreen};
    case Level::kWarning:
      return {"warning", Style::kYellow};
    case Level::kProblem:
      break;
  }
  return {"problem", Style::kRed};
}

std::string tally(const Findings& findings, Level level) {
  const auto count = std::ranges::count(findings, level, &Finding::level);
  return fmt::format("{} {}{}", count, look_of(level).first, count == 1 ? "" : "s");
}

std::string as_text(const Findings& findings) {
  const Palette paint = Palette::detect();
  std::string text;
  for (const Finding& finding : findings) {
    const auto [word, style] = look_of(finding.level);
    text += fmt::format("{}  {}: {}\n", paint(style, fmt::format("{:7}", word)),
                        paint(Style::kBold, finding.check), printable(finding.detail));
    if (!finding.fix.empty()) {
      text += fmt::format("         fix: {}\n", printable(finding.fix));
    }
  }
  return text + fmt::format("\n{}, {}\n", tally(findings, Level::kProblem),
                            tally(findings, Level::kWarning));
}

std::string as_json(const Findings& findings, bool healthy) {
  nlohmann::ordered_json report{{"ok", healthy}};
  for (const Finding& finding : findings) {
    nlohmann::ordered_json entry{{"level", look_of(finding.level).first},
                                 {"check", finding.check},
                                 {"detail", finding.detail}};
    if (!finding.fix.empty()) {
      entry["fix"] = finding.fix;
    }
    report["findings"].push_back(std::move(entry));
  }
  return printable(report.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace)) + "\n";
}

}  // namespace

int run_doctor(const Config& config, const DoctorOptions& options) {
  Findings findings;
  const std::vector<doctor::TableName> tables = doctor::check_postgres(config, findings);
  doctor::check_kafka(config, tables, findings);
  const bool healthy = std::ranges::count(findings, Level::kProblem, &Finding::level) == 0;
  print(options.json ? as_json(findings, healthy) : as_text(findings));
  return healthy ? kExitDone : kExitFailed;
}

}  // namespace tupletrail
