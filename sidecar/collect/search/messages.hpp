// What is said to OpenSearch, and what its replies mean. A reply that cannot be read throws.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "collect/search/query.hpp"

namespace tupletrail::search {

// Writing through an alias keeps OpenSearch from making a deleted index with a guessed mapping.
std::string write_alias(const std::string& index);
// `copies` of each shard, the primary included, as far as there are nodes for them.
std::string index_definition(const std::string& index, int shards, int copies = 2);
// A cluster that balances its zones refuses an index unless each zone gets a copy. Given such an
// error, the number of zones.
std::optional<int> zones_demanded(std::string_view error);

struct IndexFacts {
  std::string uuid;  // with index.history.uuid, which a restore in place changes instead
  std::vector<std::string> aliases;
  bool is_new = false;
  bool maps_tags = false;  // one that 0.1.0 made does not
};
std::string tags_mapping();
IndexFacts read_index_facts(std::string_view reply, const std::string& index);

// Takes the alias from `holders` and gives it to `index`, in one step.
std::string alias_move(const std::string& alias, const std::vector<std::string>& holders,
                       const std::string& index);
std::vector<std::string> read_alias_holders(std::string_view reply);

struct Document {
  std::int64_t revision = 0;
  std::string id;
  std::string json;
};
// Halves its text, or else drops its list of columns. False if neither is left.
bool shorten(Document& document);
std::string bulk_body(std::span<const Document> documents);

struct Outcome {
  enum class Kind : std::uint8_t { kIndexed, kShortened, kTryAgain, kRejected };
  Kind kind = Kind::kIndexed;
  std::string reason;  // never a value from the event
};
// One for each document, in order.
std::vector<Outcome> read_bulk_reply(std::string_view reply,
                                     const std::vector<Document>& documents);

struct Expiry {
  Timestamp from;
  Timestamp to;
  std::int64_t up_to = 0;
};
std::string expiry_body(const Expiry& expiry);
// How many documents matched.
std::int64_t read_deletion_reply(std::string_view reply);
// Throws unless every shard that was asked has done its part.
void check_shards(std::string_view reply);

std::string query_body(const Query& query);
std::vector<Hit> read_hits(std::string_view reply);

// "type: reason", or nothing if the reply is no error of OpenSearch's.
std::string read_error(std::string_view reply);

}  // namespace tupletrail::search
