#include "config/load.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cerrno>
#include <fstream>
#include <map>
#include <sstream>
#include <system_error>

#include "config/keys.hpp"
#include "base/exit.hpp"
#include "base/text.hpp"

namespace tupletrail {
namespace {

constexpr std::size_t kMaxFileBytes = std::size_t{1} << 20;

// The keys and sections that belong directly under `section`, which is empty for the top.
std::vector<std::string> names_under(const std::string& section) {
  const std::string prefix = section.empty() ? "" : section + ".";
  std::vector<std::string> names;
  for (const Key& key : config_keys()) {
    if (key.path.starts_with(prefix)) {
      const std::string_view rest = key.path.substr(prefix.size());
      names.emplace_back(rest.substr(0, rest.find('.')));
    }
  }
  names.erase(std::unique(names.begin(), names.end()), names.end());
  return names;
}

// Where a key belongs that is spelled right and indented wrong.
std::optional<std::string> home_of(const std::string& name) {
  for (const std::string& section : names_under("")) {
    if (section == name) {
      return "at the top level";
    }
    if (std::ranges::count(names_under(section), name) > 0) {
      return fmt::format(R"(directly under "{}")", section);
    }
  }
  return std::nullopt;
}

[[noreturn]] void refuse_unknown(const Value& value, const Value& section) {
  const std::vector<std::string> known = names_under(section.path());
  if (const auto home = home_of(value.key())) {
    value.fail(fmt::format("unknown key here; it belongs {}", *home));
  }
  if (const auto suggestion = nearest(value.key(), known)) {
    value.fail(fmt::format(R"(unknown key; did you mean "{}"?)", *suggestion));
  }
  const std::string problem =
      fmt::format("unknown key; expected one of {}", fmt::join(known, ", "));
  if (value.is_blank() && !section.path().empty()) {
    // It may be the rest of a password that YAML cut at a comma.
    throw yaml::Error(value.line(), section.path() + ": " + problem);
  }
  value.fail(problem);
}

// What is wrong with a line that looks right in an editor.
std::string_view invisible_cause(const std::string& text, int line_number) {
  std::istringstream lines(text);
  std::string line;
  while (line_number-- > 0 && std::getline(lines, line)) {
  }
  if (line.find("\xc2\xa0") != std::string::npos) {
    return "; this line has a no-break space, which YAML does not count as a space";
  }
  return line.find('\t') < line.find_first_not_of(" \t") ? "; this line is indented with a tab"
                                                         : "";
}

class Reader {
 public:
  void read_section(const Value& section) {
    for (const Value& value : section.entries()) {
      if (std::ranges::count(names_under(section.path()), value.key()) == 0) {
        refuse_unknown(value, section);
      }
      lines_[value.path()] = value.line();
      const auto keys = config_keys();
      if (const auto key = std::ranges::find(keys, value.path(), &Key::path); key != keys.end()) {
        key->read(value, config_);
      } else {
        read_section(value);
      }
    }
  }

  Config finish(Needs needs) {
    config_.api.reads_store = lines_.contains("store.postgres");
    if (needs.store_or_source) {
      // The shipped example has a source, and a store section that names no database.
      const bool has_only_store = lines_.contains("store") && !lines_.contains("source");
      (config_.api.reads_store || has_only_store ? needs.store : needs.source) = true;
    }
    if (lines_.contains("api.tls")) {
      require("api.tls", "certificate", "a PEM file's name");
      require("api.tls", "key", "a PEM file's name");
    }
    if (needs.source) {
      require("source", "name", "the name that the events carry, such as shop");
    }
    if (needs.kafka) {
      require("kafka", "brokers", "a list of host:port, such as [localhost:9092]");
    }
    if (needs.search && !config_.search) {
      require("search", "url", "the address of OpenSearch, such as https://search:9200");
    }
    if (needs.archive && !config_.archive) {
      require("archive", "folder", "a folder, or else a bucket under archive.s3");
    }
    if (needs.store) {
      require("store", "postgres",
              R"(a libpq connection string such as "host=audit dbname=trail")");
    }
    if (config_.collector.topics.empty()) {
      config_.collector.topics = {config_.kafka.topic};
    }
    config_.mirror.enabled = lines_.contains("mirror");
    require_mirror_for_checks();
    if (config_.forwarder.name.empty()) {
      config_.forwarder.name = lower_case(config_.source.name);
      std::ranges::replace_if(
          config_.forwarder.name, [](char letter) { return letter == '.' || letter == '-'; }, '_');
    }
    return config_;
  }

 private:
  void require(const std::string& section, const std::string& key, std::string_view what) const {
    if (!lines_.contains(section + "." + key)) {
      throw yaml::Error(lines_.contains(section) ? lines_.at(section) : 1,
                        fmt::format("{}.{}: missing; expected {}", section, key, what));
    }
  }

  void require_mirror_for_checks() const {
    for (const checks::Check& check : config_.checks) {
      if (check.scheduled() && check.table && !config_.mirror.enabled) {
        throw yaml::Error(
            lines_.at("checks"),
            fmt::format(R"(checks: "{}" reads a mirror table; add a "mirror" section)",
                        check.name));
      }
    }
  }

  Config config_;
  std::map<std::string, int> lines_;
};

}  // namespace

Config parse_config(const std::string& text, const std::string& file, Needs needs) {
  try {
    const yaml::Node root = yaml::parse(text);
    Reader reader;
    reader.read_section(Value(root, ""));
    return reader.finish(needs);
  } catch (const yaml::Error& error) {
    throw UsageError(fmt::format("{}:{}: {}{}", file, error.line(), error.what(),
                                 invisible_cause(text, error.line())));
  }
}

Config load_config(const std::string& file, Needs needs) {
  std::ifstream input(file, std::ios::binary);
  std::string text(kMaxFileBytes + 1, '\0');
  input.read(text.data(), static_cast<std::streamsize>(text.size()));
  if (!input.is_open() || input.bad()) {
    throw UsageError(fmt::format("{}: {}; name the configuration file with --config", file,
                                 std::generic_category().message(errno)));
  }
  text.resize(static_cast<std::size_t>(input.gcount()));
  if (text.size() > kMaxFileBytes) {
    throw UsageError(fmt::format("{}: larger than the limit of 1 MB", file));
  }
  return parse_config(text, file, needs);
}

}  // namespace tupletrail
