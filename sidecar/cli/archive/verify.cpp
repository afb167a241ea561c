#include <fmt/format.h>

#include <system_error>

#include "base/exit.hpp"
#include "base/log.hpp"
#include "base/printable.hpp"
#include "base/quantity.hpp"
#include "base/terminal.hpp"
#include "cli/archive/commands.hpp"
#include "collect/archive/catalog.hpp"
#include "collect/archive/root.hpp"
#include "store/session.hpp"

namespace tupletrail::archive {
namespace {

struct Findings {
  std::int64_t files = 0;
  std::int64_t events = 0;
  std::int64_t bytes = 0;
  std::vector<Problem> problems;
};

// Without a store, or with one that is away, the manifests are still worth checking.
std::optional<std::map<std::string, std::string>> ask_store(const Config& config, Archive& archive,
                                                            Findings& findings) {
  if (config.store.postgres.empty()) {
    log::warn("without a store, a file that is gone together with its manifest is not noticed");
    return std::nullopt;
  }
  try {
    auto store = store::open_session(
        {.conninfo = config.store.postgres, .application_name = "tupletrail archive verify"});
    store::require_existing(store);
    if (const auto problem = root_problem(store, archive)) {
      findings.problems.push_back({"the archive", *problem});
    }
    return recorded_files(store);
  } catch (const postgres::Error& error) {
    findings.problems.push_back({"the store's list of files", error.what()});
    return std::nullopt;
  }
}

void check_files(const Config& config, Archive& archive, Findings& findings) {
  const auto recorded = ask_store(config, archive, findings);
  auto files = recorded.value_or(std::map<std::string, std::string>());
  for (const std::string& folder : kFolders) {
    for (const std::string& file : archive.files(folder)) {
      files.emplace(file, "");
    }
  }
  for (const auto& [file, sha256] : files) {
    try {
      const Manifest manifest = archive.manifest(file, sha256);
      archive.read(manifest);
      findings.files += 1;
      findings.events += manifest.kind == "events" ? manifest.lines : 0;
      findings.bytes += manifest.stored.bytes;
    } catch (const Undescribed& damage) {
      if (recorded && sha256.empty()) {
        log::warn("{} has no manifest and is not in the store's list: an unfinished upload", file);
      } else {
        findings.problems.push_back({file, damage.what()});
      }
    } catch (const Damage& damage) {
      findings.problems.push_back({file, damage.what()});
    } catch (const std::system_error& error) {
      findings.problems.push_back({file, error.what()});
    }
  }
}

std::string as_json(const Findings& findings) {
  json::Array problems;
  for (const Problem& problem : findings.problems) {
    problems.emplace_back(problem.as_json());
  }
  return printable(json::Object{
      {"files", findings.files},
      {"events", findings.events},
      {"bytes", findings.bytes},
      {"problems",
       problems}}.text());
}

std::string as_text(const Findings& findings) {
  std::string text;
  for (const Problem& problem : findings.problems) {
    text += printable(problem.file + ": " + problem.text) + "\n";
  }
  return text + fmt::format("intact files: {} ({}, {} events); problems: {}", findings.files,
                            format_size(findings.bytes), findings.events, findings.problems.size());
}

}  // namespace

int run_verify(const Config& config, bool json) {
  Archive archive(config.archive.value(), signals::stop_requested);
  Findings findings;
  try {
    check_files(config, archive, findings);
  } catch (const std::runtime_error& error) {
    archive.stop_if_cancelled();
    findings.problems.push_back({"the archive", error.what()});
  }
  announce(config.notify, findings.problems, signals::stop_requested);
  print((json ? as_json(findings) : as_text(findings)) + "\n");
  return findings.problems.empty() ? kExitDone : kExitFailed;
}

}  // namespace tupletrail::archive
