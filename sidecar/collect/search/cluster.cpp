#include "collect/search/cluster.hpp"

#include <fmt/core.h>

namespace tupletrail::search {
namespace {

constexpr std::string_view kNoIndex = "index_not_found_exception";
constexpr int kContentTooLarge = 413;

class TooLarge : public http::Error {
 public:
  using http::Error::Error;
};

std::size_t bytes_of(const std::vector<Document>& documents) {
  std::size_t bytes = 0;
  for (const Document& document : documents) {
    bytes += document.json.size();
  }
  return bytes;
}

http::Options with_credentials(const SearchConfig& config, http::Options options) {
  options.ca_file = config.ca_file;
  options.username = config.username;
  options.password = config.password;
  return options;
}

}  // namespace

Cluster::Cluster(const SearchConfig& config, http::Options options)
    : config_(config), client_(with_credentials(config, std::move(options))) {}

IndexFacts Cluster::open_index(const std::string& index) {
  auto reply = call("GET", index, {}, kNoIndex);
  const bool is_missing = !reply;
  if (is_missing) {
    // A cluster that is starting denies having an index that it has.
    create_index(index);
    reply = call("GET", index);
  }
  IndexFacts facts = read_index_facts(*reply, index);
  facts.is_new = is_missing;
  if (!facts.maps_tags) {
    call("PUT", index + "/_mapping", tags_mapping());
  }
  return facts;
}

void Cluster::create_index(const std::string& index) {
  constexpr std::string_view kExists = "resource_already_exists";
  try {
    call("PUT", index, index_definition(index, config_.shards), kExists);
  } catch (const http::Error& error) {
    const std::optional<int> zones = zones_demanded(error.what());
    if (!zones) {
      throw;
    }
    call("PUT", index, index_definition(index, config_.shards, *zones), kExists);
  }
}

void Cluster::delete_index(const std::string& index) {
  call("DELETE", index, {}, kNoIndex);
}

std::vector<std::string> Cluster::published() {
  const auto reply = call("GET", config_.index + "/_alias", {}, kNoIndex);
  return reply ? read_alias_holders(*reply) : std::vector<std::string>();
}

void Cluster::publish(const std::string& index) {
  call("POST", index + "/_refresh");
  std::vector<std::string> holders = published();
  if (holders == std::vector{config_.index}) {
    throw http::Error(fmt::format(
        R"(OpenSearch has an index named "{}", so that cannot be the alias; change search.index)",
        config_.index));
  }
  call("POST", "_aliases", alias_move(config_.index, holders, index));
}

std::vector<Outcome> Cluster::write(const std::string& index,
                                    const std::vector<Document>& documents) {
  std::vector<Outcome> outcomes;
  while (outcomes.size() < documents.size()) {
    const auto rest = std::span(documents).subspan(outcomes.size());
    const auto fitting = rest.first(count_fitting(rest));
    const std::vector<Document> some(fitting.begin(), fitting.end());
    if (const auto written = try_write(index, some)) {
      outcomes.insert(outcomes.end(), written->begin(), written->end());
    } else if (some.size() > 1) {
      bulk_bytes_ = bytes_of(some) / 2;
    } else {
      outcomes.push_back(write_shortened(index, some.front()));
    }
  }
  return outcomes;
}

std::size_t Cluster::count_fitting(std::span<const Document> documents) const {
  std::size_t count = 1;
  std::size_t bytes = documents.front().json.size();
  while (count < documents.size() && bytes + documents[count].json.size() <= bulk_bytes_) {
    bytes += documents[count++].json.size();
  }
  return count;
}

std::optional<std::vector<Outcome>> Cluster::try_write(const std::string& index,
                                                       const std::vector<Document>& documents) try {
  const std::string path = write_alias(index) + "/_bulk?require_alias=true&timeout=30s";
  return read_bulk_reply(*call("POST", path, bulk_body(documents)), documents);
} catch (const TooLarge&) {
  return std::nullopt;
}

// A limit that not even the bare fields fit is a fault of the set-up, so no event is given up.
Outcome Cluster::write_shortened(const std::string& index, Document document) {
  while (shorten(document)) {
    if (const auto written = try_write(index, {document})) {
      Outcome outcome = written->front();
      if (outcome.kind == Outcome::Kind::kIndexed) {
        outcome.kind = Outcome::Kind::kShortened;
      }
      return outcome;
    }
  }
  bulk_bytes_ = SIZE_MAX;
  throw http::Error(fmt::format(
      "search.url refuses even one document of {} bytes as too large (status 413); raise the "
      "limit on a request's size in its proxy",
      document.json.size()));
}

bool Cluster::expire(const std::string& index, const Expiry& expiry) {
  const auto refreshed = call("POST", index + "/_refresh", {}, kNoIndex);
  if (!refreshed) {
    return true;
  }
  check_shards(*refreshed);
  const std::string path = index + "/_delete_by_query?conflicts=proceed&max_docs=20000";
  return read_deletion_reply(*call("POST", path, expiry_body(expiry))) == 0;
}

std::vector<Hit> Cluster::find(const Query& query) {
  const std::string path = config_.index + "/_search?allow_partial_search_results=false";
  return read_hits(*call("POST", path, query_body(query)));
}

std::optional<std::string> Cluster::call(const char* method, const std::string& path,
                                         std::string_view body, std::string_view tolerated) {
  http::Response response = client_.send({.method = method,
                                          .url = config_.url + "/" + path,
                                          .headers = {{"content-type", "application/json"}},
                                          .body = body});
  if (response.ok()) {
    return std::move(response.body);
  }
  if (response.status == kContentTooLarge) {
    throw TooLarge(fmt::format("search.url refuses a request of {} bytes as too large (status 413)",
                               body.size()));
  }
  const std::string error = read_error(response.body);
  if (!tolerated.empty() && error.starts_with(tolerated)) {
    return std::nullopt;
  }
  throw http::Error(
      fmt::format("OpenSearch answered {} /{} with status {}{}{:.300}{}", method,
                  path.substr(0, path.find('?')), response.status, error.empty() ? "" : ": ", error,
                  response.status == 401 ? "; check search.username and search.password" : ""));
}

std::vector<Hit> find(const SearchConfig& config, const Query& query) {
  // A server that is draining still finishes its requests.
  return Cluster(config, {.timeout = query.timeout, .cancelled = [] { return false; }}).find(query);
}

}  // namespace tupletrail::search
