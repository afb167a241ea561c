// Judges whether sealed erasures cover what has been blanked in an event.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "collect/seals/evidence.hpp"
#include "store/erasure/orders.hpp"

namespace tupletrail::seals {

// A place that has erase events and seals. Nothing that it gives is trusted.
class ErasureRegister {
 public:
  virtual ~ErasureRegister() = default;

  virtual std::vector<store::StoredErasure> all() = 0;
  virtual std::optional<store::StoredErasure> find(const EventKey& key) = 0;
  // Whether a genuine seal names the event with this digest.
  virtual bool is_sealed(const EventKey& key, const crypto::Hash& digest) = 0;
};

// The connection must be idle whenever the register is asked.
std::unique_ptr<ErasureRegister> store_register(postgres::Connection& store,
                                                const std::vector<crypto::PublicKey>& keys);

class Grounds {
 public:
  struct Ground {
    event::Erasure erasure;
    std::string text;
    std::optional<bool> is_sealed = std::nullopt;  // once it has been asked
    std::map<Place, std::int64_t> events = {};
  };

  explicit Grounds(std::unique_ptr<ErasureRegister> erasures) : register_(std::move(erasures)) {}

  // Otherwise it asks for each erasure when an event names it.
  void load_all();
  // For an event whose evidence says that it is erased. Sets the evidence's flaw, if it has one.
  void judge(const event::Outline& event, Evidence& evidence);

  bool is_sealed(const EventKey& erasure) { return sealed_erasure(erasure) != nullptr; }

  // Nothing for an erasure that an event names, and that was not found.
  [[nodiscard]] const std::map<EventKey, std::optional<Ground>>& known() const { return known_; }

 private:
  void remember(const store::StoredErasure& stored);
  Ground* sealed_erasure(const EventKey& key);

  std::unique_ptr<ErasureRegister> register_;
  std::map<EventKey, std::optional<Ground>> known_;
};

}  // namespace tupletrail::seals
