#include "base/log.hpp"

#include <spdlog/logger.h>
#include <spdlog/sinks/stdout_color_sinks.h>

#include <memory>
#include <nlohmann/json.hpp>
#include <string>

#include "base/printable.hpp"

namespace tupletrail::log {
namespace {

spdlog::level::level_enum to_spdlog(Level level) {
  switch (level) {
    case Level::kDebug:
      return spdlog::level::debug;
    case Level::kInfo:
      return spdlog::level::info;
    case Level::kWarning:
      return spdlog::level::warn;
    case Level::kError:
      break;
  }
  return spdlog::level::err;
}

std::string json_string(std::string_view text) {
  return nlohmann::json(text).dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
}

class Log {
 public:
  Log() { configure({}); }

  void configure(const Settings& settings) {
    format_ = settings.format;
    logger_.set_level(to_spdlog(settings.level));
    logger_.set_pattern(format_ == Format::kJson
                            ? R"({"time":"%Y-%m-%dT%T.%eZ","level":"%l","message":%v})"
                            : "%Y-%m-%dT%T.%eZ %^%l%$: %v",
                        spdlog::pattern_time_type::utc);
  }

  bool enabled(Level level) const { return logger_.should_log(to_spdlog(level)); }

  // Messages quote servers and users, who must not be able to forge a line.
  void write(Level level, std::string_view message) {
    message = message.substr(0, message.find_last_not_of(" \n") + 1);
    logger_.log(to_spdlog(level),
                format_ == Format::kJson ? json_string(message) : printable(message));
  }

 private:
  Format format_ = Format::kText;
  spdlog::logger logger_{"tupletrail", std::make_shared<spdlog::sinks::stderr_color_sink_mt>()};
};

Log& the_log() {
  static Log log;
  return log;
}

}  // namespace

void configure(const Settings& settings) {
  the_log().configure(settings);
}

bool enabled(Level level) {
  return the_log().enabled(level);
}

void write(Level level, std::string_view message) {
  the_log().write(level, message);
}

}  // namespace tupletrail::log
