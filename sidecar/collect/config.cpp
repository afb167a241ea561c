#include "collect/config.hpp"

namespace tupletrail {
namespace {

constexpr std::size_t kLongestGroup = 249;

std::string read_group(const Value& value) {
  constexpr std::string_view kWhat = "a consumer group's name, of up to 249 bytes";
  std::string group = value.text(kWhat);
  if (group.empty() || group.size() > kLongestGroup) {
    value.expected(kWhat);
  }
  return group;
}

std::vector<std::string> read_topics(const Value& value) {
  std::vector<std::string> topics;
  for (const Value& item : value.items()) {
    if (!is_topic_template(topics.emplace_back(item.text(kTopicTemplateRule)))) {
      item.expected(kTopicTemplateRule);
    }
  }
  if (topics.empty()) {
    value.fail("expected at least one topic");
  }
  return topics;
}

}  // namespace

ConfigKeys collector_keys(CollectorConfig& collector) {
  return {{"collector.group", [&](const Value& v) { collector.group = read_group(v); }},
          {"collector.topics", [&](const Value& v) { collector.topics = read_topics(v); }}};
}

ConfigKeys erase_keys(EraseConfig& erase) {
  return {{"erase.approval", [&](const Value& v) { erase.needs_approval = v.boolean(); }}};
}

}  // namespace tupletrail
