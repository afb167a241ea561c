#include <gtest/gtest.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>

#include "cli/config.hpp"

namespace tupletrail {
namespace {

std::vector<std::string> yaml_examples(const std::filesystem::path& page) {
  std::vector<std::string> examples;
  std::ifstream file(page);
  for (std::string line; std::getline(file, line);) {
    if (line != "```yaml") {
      continue;
    }
    std::string& example = examples.emplace_back();
    while (std::getline(file, line) && line != "```") {
      example += line + "\n";
    }
  }
  return examples;
}

void define_variables_of(const std::string& example) {
  for (auto at = example.find("${"); at != std::string::npos; at = example.find("${", at + 1)) {
    const std::string name = example.substr(at + 2, example.find_first_of(":}", at) - at - 2);
    setenv(name.c_str(), "a-value-from-the-environment", 0);
  }
}

TEST(Manual, EveryYamlExampleLoads) {
  std::vector<std::filesystem::path> pages(std::filesystem::directory_iterator("docs"), {});
  pages.emplace_back("README.md");
  int loaded = 0;
  for (const auto& page : pages) {
    for (const std::string& example : yaml_examples(page)) {
      define_variables_of(example);
      EXPECT_NO_THROW(parse_config(example, page, {})) << example;
      ++loaded;
    }
  }
  EXPECT_GT(loaded, 2);
}

}  // namespace
}  // namespace tupletrail
