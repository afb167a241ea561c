#include "forward/metrics.hpp"

#include <prometheus/counter.h>
#include <prometheus/gauge.h>
#include <prometheus/registry.h>
#include <prometheus/text_serializer.h>

namespace tupletrail {
namespace {

class Page {
 public:
  explicit Page(prometheus::Labels labels) : labels_(std::move(labels)) {
    gauge("build_info", "Always 1; the label gives the version.", 1,
          {{"version", TUPLETRAIL_VERSION}});
  }

  template <typename Number>
  void gauge(const std::string& name, const char* help, Number value,
             const prometheus::Labels& labels = {}) {
    add(prometheus::BuildGauge(), name, help, labels).Set(static_cast<double>(value));
  }

  template <typename Number>
  void counter(const std::string& name, const char* help, const Number& value,
               const prometheus::Labels& labels = {}) {
    add(prometheus::BuildCounter(), name, help, labels).Increment(static_cast<double>(value));
  }

  std::string text() const { return prometheus::TextSerializer().Serialize(registry_.Collect()); }

 private:
  template <typename Metric>
  Metric& add(prometheus::detail::Builder<Metric> builder, const std::string& name,
              const char* help, const prometheus::Labels& labels) {
    return builder.Name("tupletrail_" + name)
        .Help(help)
        .Labels(labels_)
        .Register(registry_)
        .Add(labels);
  }

  prometheus::Labels labels_;
  prometheus::Registry registry_;
};

void add_state(Page& page, const ForwarderState& state) {
  constexpr const char* kErrors = "Failures after which the forwarder started over.";
  page.gauge("leader", "1 while this instance publishes, 0 otherwise.", state.leader.load());
  page.gauge("ready", "1 while it publishes or stands by, 0 while a server is away or refuses.",
             state.ready.load());
  page.gauge("refilling", "1 while it publishes from the outbox instead of the slot.",
             state.refilling.load());
  page.counter("events_total", "Events that Kafka has accepted.", state.events);
  page.counter("published_bytes_total", "Size of those events before compression.", state.bytes);
  page.counter("refills_total", "Refills begun.", state.refills);
  page.counter("errors_total", kErrors, state.postgres_errors, {{"server", "postgres"}});
  page.counter("errors_total", kErrors, state.kafka_errors, {{"server", "kafka"}});
}

void add_rules(Page& page, const ForwarderState& state) {
  page.gauge("reload_refused", "1 if the last SIGHUP found the configuration file wrong.",
             state.reload_refused.load());
  const rules::RuleBook::Edition edition = state.rules.current();
  for (std::size_t index = 0; index < edition.rules.size(); ++index) {
    const rules::Rule& rule = edition.rules[index];
    page.counter("rule_events_total", "Events for which a rule was the first to match.",
                 *edition.counters[index],
                 {{"rule", rule.name}, {"action", std::string(action_text(rule.action))}});
  }
}

void add_report(Page& page, const StatusReport& report, const std::string& name) {
  const auto add_bytes = [&](const char* metric, const char* help, const StatusRow* row) {
    if (row != nullptr && row->bytes) {
      page.gauge(metric, help, *row->bytes);
    }
  };
  if (const StatusRow* forwarder = report.find("forwarder", name)) {
    page.gauge("oldest_unpublished_age_seconds",
               "Age of the first event past the watermark; 0 if none.", forwarder->age_seconds);
  }
  add_bytes("retained_wal_bytes", "WAL that the forwarder's slot retains.",
            report.find("slot", name));
  add_bytes("outbox_bytes", "Size of the outbox on disk.", report.find("outbox"));
  add_bytes("expired_bytes", "Size of the segments that are past retention.",
            report.find("retention"));
}

}  // namespace

std::string metrics_page(const std::vector<Metric>& metrics,
                         const std::map<std::string, std::string>& labels) {
  Page page(labels);
  for (const Metric& metric : metrics) {
    if (metric.kind == Metric::Kind::kGauge) {
      page.gauge(metric.name, metric.help.c_str(), metric.value, metric.labels);
    } else {
      page.counter(metric.name, metric.help.c_str(), metric.value, metric.labels);
    }
  }
  return page.text();
}

std::string forwarder_metrics(const Config& config, const ForwarderState& state,
                              const std::optional<StatusReport>& report) {
  Page page({{"source", config.source.name}, {"forwarder", config.forwarder.name}});
  add_state(page, state);
  add_rules(page, state);
  page.gauge("source_up", "1 if the source database answered this scrape.", report.has_value());
  if (report) {
    add_report(page, *report, config.forwarder.name);
  }
  return page.text();
}

}  // namespace tupletrail
