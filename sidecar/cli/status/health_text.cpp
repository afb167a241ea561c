#include "cli/status/health_text.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/printable.hpp"
#include "base/quantity.hpp"
#include "base/terminal.hpp"

namespace tupletrail {
namespace {

constexpr std::size_t kStateWidth = 11;

std::string label(const health::Part& part) {
  return printable(part.name.empty() ? part.kind : part.kind + " " + part.name);
}

std::string seconds_text(double seconds) {
  return format_duration(std::chrono::duration<double>(seconds));
}

Style style_of(health::Grade grade) {
  switch (grade) {
    case health::Grade::kHealthy:
      return Style::kGreen;
    case health::Grade::kDown:
      return Style::kRed;
    case health::Grade::kUnseen:
      return Style::kFaint;
    default:
      return Style::kYellow;
  }
}

std::string part_text(const health::Part& part, std::size_t width, const Palette& paint) {
  const bool shows_age = part.kind == "blocker" && part.age_seconds;
  const std::string line = fmt::format(
      "{}  {}  {}{}\n", paint(Style::kBold, fmt::format("{:{}}", label(part), width)),
      paint(style_of(part.grade), fmt::format("{:{}}", part.state, kStateWidth)),
      printable(part.detail), shows_age ? " for " + seconds_text(*part.age_seconds) : "");
  return part.hint.empty() ? line
                           : fmt::format("{}{:{}}{}\n", line, "", width + kStateWidth + 4,
                                         paint(Style::kFaint, part.hint));
}

std::string freshness_text(const std::vector<health::Freshness>& all) {
  std::string text;
  for (std::size_t at = 0; at < all.size(); ++at) {
    const health::Freshness& each = all[at];
    text += at > 0 && all[at - 1].source == each.source
                ? ", "
                : fmt::format("\n{} is complete up to: ", printable(each.source));
    text += fmt::format("{} {}", each.stage,
                        each.age_seconds ? seconds_text(*each.age_seconds) + " ago" : "unknown");
  }
  return text;
}

}  // namespace

std::string health_text(const health::Report& report) {
  const Palette paint = Palette::detect();
  std::size_t width = 0;
  for (const health::Part& part : report.parts()) {
    width = std::max(width, label(part).size());
  }
  std::string text;
  for (const health::Part& part : report.parts()) {
    text += part_text(part, width, paint);
  }
  return fmt::format("{}{}\n{}\n", text, freshness_text(report.freshness()),
                     paint(Style::kBold, report.summary()));
}

}  // namespace tupletrail
