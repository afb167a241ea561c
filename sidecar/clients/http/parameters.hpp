// A request's query string. Every method throws a Refusal that names the parameter.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace tupletrail::http {

// Undoes percent-encoding, and refuses what PostgreSQL's text cannot hold.
std::string decode_url(std::string_view text);

class Parameters {
 public:
  // Refuses any name that is not in `known`: a misspelt filter must not pass for no filter.
  Parameters(std::string_view query, const std::vector<std::string>& known);

  // An empty value counts as absent, as a form sends it.
  [[nodiscard]] std::vector<std::string> all(const std::string& name) const;
  [[nodiscard]] std::optional<std::string> one(const std::string& name) const;
  [[nodiscard]] std::string required(const std::string& name) const;
  // In lower case, from repeats and between commas.
  [[nodiscard]] std::vector<std::string> words(const std::string& name) const;
  [[nodiscard]] std::optional<std::string> choice(
      const std::string& name, std::initializer_list<std::string_view> choices) const;
  [[nodiscard]] std::optional<std::int64_t> integer(const std::string& name, std::int64_t least,
                                                    std::int64_t most) const;

 private:
  std::map<std::string, std::vector<std::string>> values_;
};

std::int64_t read_integer(std::string_view name, std::string_view text, std::int64_t least = 0,
                          std::int64_t most = INT64_MAX);
std::string read_choice(std::string_view name, std::string_view text,
                        std::initializer_list<std::string_view> choices);

}  // namespace tupletrail::http
