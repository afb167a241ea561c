#include "clients/kafka/group_consumer.hpp"

#include <fmt/core.h>
#include <librdkafka/rdkafka.h>
#include <strings.h>

#include <algorithm>
#include <future>
#include <span>
#include <thread>

#include "base/log.hpp"
#include "base/quantity.hpp"

namespace tupletrail::kafka {
namespace {

using RawList = rd_kafka_topic_partition_list_t;
using List = std::unique_ptr<RawList, void (*)(RawList*)>;

constexpr int kQuickAnswerMs = 1000;
constexpr int kSlowAnswerMs = 3000;
constexpr std::int32_t kNoLeader = -1;

std::span<rd_kafka_topic_partition_t> entries(const RawList* list) {
  return {list->elems, static_cast<std::size_t>(list->cnt)};
}

List list_of(const std::vector<Partition>& partitions,
             std::int64_t offset = RD_KAFKA_OFFSET_INVALID) {
  List list(rd_kafka_topic_partition_list_new(0), rd_kafka_topic_partition_list_destroy);
  for (const auto& [topic, number] : partitions) {
    rd_kafka_topic_partition_list_add(list.get(), topic.c_str(), number)->offset = offset;
  }
  return list;
}

Offsets offsets_in(const List& list) {
  Offsets offsets;
  for (const auto& entry : entries(list.get())) {
    if (entry.err == RD_KAFKA_RESP_ERR_NO_ERROR && entry.offset >= 0) {
      offsets[{entry.topic, entry.partition}] = entry.offset;
    }
  }
  return offsets;
}

// Adds all the partitions' offsets, or says why not.
rd_kafka_resp_err_t ask_offsets(rd_kafka_t* handle, const std::vector<Partition>& partitions,
                                std::int64_t edge, int timeout_ms, Offsets& offsets) {
  const List list = list_of(partitions, edge);
  if (!partitions.empty()) {
    if (const auto error = rd_kafka_offsets_for_times(handle, list.get(), timeout_ms)) {
      return error;
    }
  }
  Offsets found = offsets_in(list);
  if (found.size() != partitions.size()) {
    return RD_KAFKA_RESP_ERR_OFFSET_NOT_AVAILABLE;
  }
  offsets.merge(found);
  return RD_KAFKA_RESP_ERR_NO_ERROR;
}

// The broker's own errors are positive.
bool is_brokers_answer(rd_kafka_resp_err_t error) {
  return error > RD_KAFKA_RESP_ERR_NO_ERROR;
}

// A rebalance waits this long for a member that does not rejoin. A coordinator that is elected
// twice in a row, as after a broker's crash, can keep dead members whose sessions never expire.
// librdkafka refuses less than the session's timeout.
std::string longest_rebalance_ms(const Properties& given) {
  constexpr std::int64_t kMinute = 60'000;
  const auto session = given.find("session.timeout.ms");
  return std::to_string(session == given.end()
                            ? kMinute
                            : std::max(kMinute, parse_integer(session->second).value_or(0)));
}

// librdkafka before 2.2 rests for up to a second when its queue is full, so the queue holds a
// second's work. Fetches are small because their size counts before decompression.
Properties defaults_beside(const Properties& given) {
  Properties defaults = {{"fetch.wait.max.ms", "100"},
                         {"fetch.error.backoff.ms", "100"},
                         {"fetch.max.bytes", "2097152"},
                         {"queued.max.messages.kbytes", "43008"},
                         {"topic.metadata.refresh.interval.ms", "10000"}};
  // Under Kafka 4's group protocol the brokers decide these, and librdkafka refuses them.
  const auto protocol = given.find("group.protocol");
  if (protocol == given.end() || strcasecmp(protocol->second.c_str(), "consumer") != 0) {
    defaults.insert({{"session.timeout.ms", "10000"},
                     {"heartbeat.interval.ms", "1000"},
                     {"max.poll.interval.ms", longest_rebalance_ms(given)},
                     {"partition.assignment.strategy", "roundrobin"}});
  }
  return defaults;
}

}  // namespace

GroupConsumer::GroupConsumer(const Options& options, const std::string& group, Listener listener,
                             const char* isolation)
    : Client(Kind::kConsumer, options, defaults_beside(options.properties),
             {{"group.id", group},
              {"isolation.level", isolation},
              {"message.max.bytes", "1000000"},  // for producers, but fetches may not be smaller
              {"enable.partition.eof", "true"},
              {"enable.auto.commit", "false"},
              {"enable.auto.offset.store", "false"},
              {"auto.offset.reset", "error"}},
             [](rd_kafka_conf_t* conf) {
               rd_kafka_conf_set_rebalance_cb(
                   conf, [](rd_kafka_t*, rd_kafka_resp_err_t what, RawList* list, void* client) {
                     static_cast<GroupConsumer*>(static_cast<Client*>(client))
                         ->rebalance(what == RD_KAFKA_RESP_ERR__ASSIGN_PARTITIONS, list);
                   });
             }),
      listener_(std::move(listener)),
      message_(nullptr, rd_kafka_message_destroy) {
  rd_kafka_poll_set_consumer(handle());
}

GroupConsumer::~GroupConsumer() {
  message_.reset();
  rd_kafka_consumer_close(handle());
  close();
}

GroupConsumer::Handle GroupConsumer::open(const Options& options, const std::string& group,
                                          Listener listener) {
  return Handle(new GroupConsumer(options, group, std::move(listener), "read_committed"));
}

GroupConsumer::Handle GroupConsumer::open_uncommitted(const Options& options,
                                                      const std::string& group) {
  return Handle(new GroupConsumer(options, group, {}, "read_uncommitted"));
}

void GroupConsumer::Leave::operator()(GroupConsumer* consumer) const {
  consumer->listener_ = {};
  std::packaged_task<void()> leave([consumer] { delete consumer; });
  const std::future<void> left = leave.get_future();
  std::thread(std::move(leave)).detach();
  left.wait_for(std::chrono::seconds(3));
}

void GroupConsumer::subscribe(const std::vector<std::string>& topics) {
  const List list = list_of({});
  for (const std::string& topic : topics) {
    rd_kafka_topic_partition_list_add(list.get(), topic.c_str(), RD_KAFKA_PARTITION_UA);
  }
  const rd_kafka_resp_err_t error =
      topics.empty() ? rd_kafka_unsubscribe(handle()) : rd_kafka_subscribe(handle(), list.get());
  if (error != RD_KAFKA_RESP_ERR_NO_ERROR) {
    throw failure("subscribe", rd_kafka_err2str(error));
  }
}

std::optional<Message> GroupConsumer::poll(std::chrono::milliseconds timeout) {
  message_.reset(rd_kafka_consumer_poll(handle(), static_cast<int>(timeout.count())));
  if (failure_) {
    std::rethrow_exception(failure_);
  }
  if (!message_) {
    return std::nullopt;
  }
  std::optional<Message> message = read_message(*message_);
  if (message) {
    return message;
  }
  // No fault of Kafka's, and librdkafka rejoins by itself.
  if (message_->err == RD_KAFKA_RESP_ERR__MAX_POLL_EXCEEDED) {
    log::warn("a batch took longer than max.poll.interval.ms; joining the group again");
    return std::nullopt;
  }
  const std::string reason = rd_kafka_message_errstr(message_.get());
  // Only a new assignment moves a partition that has lost its position.
  if (!listener_.unreadable || message_->rkt == nullptr ||
      message_->err == RD_KAFKA_RESP_ERR__AUTO_OFFSET_RESET) {
    throw failure(read_action(*message_), reason);
  }
  listener_.unreadable({rd_kafka_topic_name(message_->rkt), message_->partition}, reason);
  return std::nullopt;
}

void GroupConsumer::pause(const Partition& partition) {
  rd_kafka_pause_partitions(handle(), list_of({partition}).get());
}

void GroupConsumer::resume(const Partition& partition, std::optional<std::int64_t> offset) {
  if (offset) {
    if (const auto error = rd_kafka_seek(topic_handle(partition.first), partition.second, *offset,
                                         kSlowAnswerMs)) {
      throw failure("go back in topic " + partition.first, rd_kafka_err2str(error));
    }
  }
  rd_kafka_resume_partitions(handle(), list_of({partition}).get());
}

void GroupConsumer::commit(const Offsets& offsets) {
  const List list = list_of({});
  for (const auto& [partition, offset] : offsets) {
    rd_kafka_topic_partition_list_add(list.get(), partition.first.c_str(), partition.second)
        ->offset = offset;
  }
  if (!offsets.empty()) {
    rd_kafka_commit(handle(), list.get(), 1);
  }
}

Offsets GroupConsumer::committed(const std::vector<Partition>& partitions) {
  constexpr std::string_view kAction = "read the consumer group's offsets";
  const List list = list_of(partitions);
  retry(kAction, [&](int timeout_ms) {
    const rd_kafka_resp_err_t error = partitions.empty()
                                          ? RD_KAFKA_RESP_ERR_NO_ERROR
                                          : rd_kafka_committed(handle(), list.get(), timeout_ms);
    if (error == RD_KAFKA_RESP_ERR_GROUP_AUTHORIZATION_FAILED) {
      throw failure(kAction, rd_kafka_err2str(error));
    }
    return error == RD_KAFKA_RESP_ERR_NO_ERROR;
  });
  return offsets_in(list);
}

Offsets GroupConsumer::offsets_at(const std::vector<Partition>& partitions, std::int64_t edge) {
  Offsets offsets;
  retry("find the ends of the topics", [&](int timeout_ms) {
    return ask_offsets(handle(), partitions, edge, timeout_ms, offsets) ==
           RD_KAFKA_RESP_ERR_NO_ERROR;
  });
  return offsets;
}

// librdkafka fails a request as a whole, so it is asked for all, then by leader, then one by one.
Offsets GroupConsumer::offsets_at(const std::vector<Partition>& partitions, std::int64_t edge,
                                  Troubles& troubles) {
  Offsets offsets;
  const auto ask = [&](const std::vector<Partition>& some, int timeout_ms) {
    return ask_offsets(handle(), some, edge, timeout_ms, offsets);
  };
  if (ask(partitions, kQuickAnswerMs) == RD_KAFKA_RESP_ERR_NO_ERROR) {
    return offsets;
  }
  for (const auto& [leader, led] : group_by_leader(partitions, troubles)) {
    rd_kafka_resp_err_t error = ask(led, kSlowAnswerMs);
    const bool is_each_asked = is_brokers_answer(error);
    for (const Partition& partition : led) {
      if (is_each_asked && error >= RD_KAFKA_RESP_ERR_NO_ERROR) {
        error = ask({partition}, kSlowAnswerMs);
      }
      if (is_brokers_answer(error)) {
        troubles[partition] = rd_kafka_err2str(error);
      } else if (error != RD_KAFKA_RESP_ERR_NO_ERROR) {
        troubles[partition] = fmt::format("its leader, broker {}, does not answer", leader);
      }
    }
  }
  return offsets;
}

std::pair<Offsets, Offsets> GroupConsumer::edges(const std::vector<Partition>& partitions,
                                                 Troubles& troubles) {
  Offsets ends = offsets_at(partitions, kEnd, troubles);
  std::vector<Partition> answering = partitions;
  std::erase_if(answering, [&](const Partition& one) { return troubles.contains(one); });
  Offsets beginnings = offsets_at(answering, kBeginning, troubles);
  std::erase_if(ends, [&](const auto& end) { return troubles.contains(end.first); });
  return {std::move(beginnings), std::move(ends)};
}

std::map<std::int32_t, std::vector<Partition>> GroupConsumer::group_by_leader(
    const std::vector<Partition>& partitions, Troubles& troubles) {
  const rd_kafka_metadata_t* raw = nullptr;
  retry("find the leaders of the topics", [&](int timeout_ms) {
    return rd_kafka_metadata(handle(), 1, nullptr, &raw, timeout_ms) == RD_KAFKA_RESP_ERR_NO_ERROR;
  });
  const std::unique_ptr<const rd_kafka_metadata_t, void (*)(const rd_kafka_metadata_t*)> metadata(
      raw, rd_kafka_metadata_destroy);
  std::map<Partition, std::int32_t> leaders;
  for (const auto& topic : std::span(metadata->topics, metadata->topic_cnt)) {
    for (const auto& partition : std::span(topic.partitions, topic.partition_cnt)) {
      leaders[{topic.topic, partition.id}] = partition.leader;
    }
  }
  std::map<std::int32_t, std::vector<Partition>> led;
  for (const Partition& partition : partitions) {
    const auto leader = leaders.find(partition);
    if (leader == leaders.end()) {
      troubles[partition] = "it does not exist, or this client may not describe it";
    } else if (leader->second == kNoLeader) {
      troubles[partition] = "it has no leader";
    } else {
      led[leader->second].push_back(partition);
    }
  }
  return led;
}

// No exception may pass through librdkafka, which needs an answer in any case.
void GroupConsumer::rebalance(bool assigning, RawList* list) {
  std::vector<Partition> partitions;
  for (const auto& entry : entries(list)) {
    partitions.emplace_back(entry.topic, entry.partition);
  }
  try {
    if (assigning && listener_.assigned && !failure_) {
      const Offsets starts = listener_.assigned(partitions);
      for (auto& entry : entries(list)) {
        entry.offset = starts.at({entry.topic, entry.partition});
      }
    } else if (!assigning && listener_.revoked && !failure_) {
      listener_.revoked(partitions);
    }
  } catch (...) {
    failure_ = std::current_exception();
  }
  if (std::string_view(rd_kafka_rebalance_protocol(handle())) != "COOPERATIVE") {
    rd_kafka_assign(handle(), assigning ? list : nullptr);
  } else if (rd_kafka_error_t* error = assigning ? rd_kafka_incremental_assign(handle(), list)
                                                 : rd_kafka_incremental_unassign(handle(), list)) {
    failure_ = std::make_exception_ptr(failure("follow a rebalance", rd_kafka_error_string(error)));
    rd_kafka_error_destroy(error);
  }
}

}  // namespace tupletrail::kafka
