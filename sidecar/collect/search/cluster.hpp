// The calls that are made to OpenSearch. Each throws http::Error if it fails.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "clients/http/client.hpp"
#include "collect/search/config.hpp"
#include "collect/search/messages.hpp"

namespace tupletrail::search {

class Cluster {
 public:
  Cluster(const SearchConfig& config, http::Options options);

  // Makes the index if it is missing, and gives an older one the field for tags.
  IndexFacts open_index(const std::string& index);
  void delete_index(const std::string& index);

  // The indexes that readers search.
  std::vector<std::string> published();
  void publish(const std::string& index);

  // Splits a request that is refused as too large, and shortens a document that is so by itself.
  std::vector<Outcome> write(const std::string& index, const std::vector<Document>& documents);
  // Deletes a bounded number of documents. True if there was none left.
  bool expire(const std::string& index, const Expiry& expiry);
  std::vector<Hit> find(const Query& query);

 private:
  void create_index(const std::string& index);
  [[nodiscard]] std::size_t count_fitting(std::span<const Document> documents) const;
  // Nothing if the request is too large.
  std::optional<std::vector<Outcome>> try_write(const std::string& index,
                                                const std::vector<Document>& documents);
  Outcome write_shortened(const std::string& index, Document document);
  // Nothing if the reply is an error that starts with `tolerated`.
  std::optional<std::string> call(const char* method, const std::string& path,
                                  std::string_view body = {}, std::string_view tolerated = {});

  const SearchConfig& config_;
  http::Client client_;
  std::size_t bulk_bytes_ = SIZE_MAX;  // of documents in one request, as learnt from refusals
};

}  // namespace tupletrail::search
