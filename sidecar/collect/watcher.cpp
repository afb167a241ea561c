#include "collect/watcher.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "base/log.hpp"
#include "base/retry.hpp"
#include "base/sleep.hpp"
#include "clients/kafka/admin.hpp"

namespace tupletrail::collect {
namespace {

constexpr auto kMeasureEvery = std::chrono::milliseconds(500);
// A large cluster's list of topics is costly.
constexpr int kMeasuresPerListing = 4;
constexpr Retry::Policy kWatcherRetries{.first_pause = std::chrono::seconds(2),
                                        .longest_pause = std::chrono::seconds(2)};

}  // namespace

Watcher::Watcher(const Config& config, State& state)
    : config_(config),
      state_(state),
      thread_([this](const std::stop_token& stop) { watch(stop); }) {}

Watcher::View Watcher::view() const {
  const std::scoped_lock lock(mutex_);
  View view = view_;
  view.troubles.insert(failed_reads_.begin(), failed_reads_.end());
  if (view.problem.empty() && !view.troubles.empty()) {
    const auto& [partition, reason] = *view.troubles.begin();
    view.problem = fmt::format("cannot read topic {}, partition {}: {}", partition.first,
                               partition.second, reason);
    if (view.troubles.size() > 1) {
      view.problem += fmt::format(" (and {} more)", view.troubles.size() - 1);
    }
  }
  return view;
}

void Watcher::note_failed_reads(kafka::Troubles failed) {
  const std::scoped_lock lock(mutex_);
  failed_reads_ = std::move(failed);
}

void Watcher::watch(const std::stop_token& stop) {
  const auto rounds = [&] {
    const auto client = kafka::GroupConsumer::open(config_.kafka.client(cancelled_by(stop)),
                                                   config_.collector.group);
    std::vector<kafka::Partition> partitions;
    int round = 0;
    do {
      if (round == 0) {
        partitions = find_partitions(*client);
      }
      round = (round + 1) % kMeasuresPerListing;
      measure(*client, partitions);
    } while (sleep_for(stop, kMeasureEvery));
  };
  Retry(kWatcherRetries, cancelled_by(stop)).run(rounds, [&](const std::exception& error) {
    ++state_.kafka_errors;
    log::warn("{}", error.what());
    const std::scoped_lock lock(mutex_);
    view_.kafka_up = false;
    view_.problem = error.what();
    view_.lag.clear();
  });
}

std::vector<kafka::Partition> Watcher::find_partitions(kafka::GroupConsumer& client) {
  const std::vector<std::string>& patterns = config_.collector.topics;
  std::vector<std::string> topics;
  std::vector<kafka::Partition> partitions;
  for (const kafka::TopicInfo& topic : kafka::Admin(client).list_topics()) {
    if (reads_topic(patterns, topic.name)) {
      topics.push_back(topic.name);
      for (std::int32_t number = 0; number < topic.partitions; ++number) {
        partitions.emplace_back(topic.name, number);
      }
    }
  }
  std::ranges::sort(topics);
  if (!std::exchange(has_looked_, true) && topics.empty()) {
    log::info("waiting for a topic like {} that this client may describe",
              fmt::join(patterns, " or "));
  }
  const std::scoped_lock lock(mutex_);
  view_.topics = std::move(topics);
  return partitions;
}

void Watcher::measure(kafka::GroupConsumer& client,
                      const std::vector<kafka::Partition>& partitions) {
  const Lag::Time time = Lag::Time::clock::now();
  kafka::Troubles troubles;
  const auto [beginnings, ends] = client.edges(partitions, troubles);
  kafka::Offsets committed = client.committed(partitions);
  lag_.observe(time, beginnings, ends, committed, troubles.empty());
  state_.caught_up.at = lag_.caught_up_at();
  client.poll({});  // for the client's own events
  const std::scoped_lock lock(mutex_);
  view_.kafka_up = true;
  view_.committed = std::move(committed);
  view_.lag = lag_.records();
  view_.troubles = std::move(troubles);
  view_.problem.clear();
  view_.answered_at = time;
}

}  // namespace tupletrail::collect
