#pragma once

#include <memory>
#include <optional>

#include "clients/webhook/webhook.hpp"
#include "collect/checks/registry.hpp"

namespace tupletrail::checks {

// Tells the webhook what is new, and removes what is old. What has been told is marked in the
// store afterwards, so a message that fails is sent again, by whichever instance is elected then.
class NoticeJob : public store::Job {
 public:
  NoticeJob(std::shared_ptr<const Registry> registry, std::optional<webhook::Config> webhook)
      : registry_(std::move(registry)), webhook_(std::move(webhook)) {}

  [[nodiscard]] std::string name() const override { return "check_notices"; }
  void start(postgres::Connection& connection) override { registry_->enter(connection); }
  std::chrono::milliseconds run(postgres::Connection& connection,
                                const std::stop_token& stop) override;

 private:
  std::shared_ptr<const Registry> registry_;
  std::optional<webhook::Config> webhook_;
  std::chrono::steady_clock::time_point next_expiry_;
};

}  // namespace tupletrail::checks
