#include "collect/seals/grounds.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/json_text.hpp"
#include "store/seals.hpp"

namespace tupletrail::seals {
namespace {

class StoreRegister : public ErasureRegister {
 public:
  StoreRegister(postgres::Connection& store, const std::vector<crypto::PublicKey>& keys)
      : store_(store), keys_(keys) {}

  std::vector<store::StoredErasure> all() override { return store::read_erasures(store_, "true"); }

  std::optional<store::StoredErasure> find(const EventKey& key) override {
    const auto found = store::read_erasures(store_, "(id, source) = ($1, $2)",
                                            {event::uuid_text(key.id), key.source});
    return found.empty() ? std::nullopt : std::optional(found.front());
  }

  bool is_sealed(const EventKey& key, const crypto::Hash& digest) override {
    bool is_named = false;
    store::read_seals(store_,
                      fmt::format("span @> '{}'::timestamptz",
                                  time_text(event::time_in(key.id).value_or(Timestamp())).view()),
                      [&](const store::StoredSeal& stored) {
                        const std::optional<event::Seal> seal = stored.seal.parse();
                        is_named |= seal && seal->source == key.source &&
                                    std::ranges::any_of(seal->events,
                                                        [&](const event::SealEntry& entry) {
                                                          return entry.id == key.id &&
                                                                 entry.digest == digest;
                                                        }) &&
                                    stored.seal.fault(*seal, keys_).empty();
                      });
    return is_named;
  }

 private:
  postgres::Connection& store_;
  const std::vector<crypto::PublicKey>& keys_;
};

// `erased` is outside of the digest, and readers hide what it names.
bool names_only_blanks(const event::Outline& event) {
  return std::ranges::all_of(event::strings_in(event.json("erased")), [&](const std::string& name) {
    return std::ranges::any_of(event.fields(), [&](const event::Field& field) {
      return event::holds_columns(field) && event::column_in(field.json, name) == event::kBlank;
    });
  });
}

bool allows(const event::Scope& scope, const event::Outline& event, std::string_view path) {
  const std::size_t slash = path.find('/');
  return scope.covers(event, event::Blanks::kMatch) &&
         scope.blanks(event, path.substr(0, slash),
                      slash == std::string_view::npos ? "" : path.substr(slash + 1));
}

}  // namespace

std::unique_ptr<ErasureRegister> store_register(postgres::Connection& store,
                                                const std::vector<crypto::PublicKey>& keys) {
  return std::make_unique<StoreRegister>(store, keys);
}

void Grounds::load_all() {
  for (const store::StoredErasure& stored : register_->all()) {
    remember(stored);
  }
}

void Grounds::remember(const store::StoredErasure& stored) {
  if (std::optional<event::Erasure> erasure = stored.parse()) {
    known_[{stored.source, event::parse_uuid(stored.id).value_or(event::Uuid())}] =
        Ground{std::move(*erasure), stored.text};
  }
}

Grounds::Ground* Grounds::sealed_erasure(const EventKey& key) {
  if (known_.try_emplace(key).second) {
    if (const auto stored = register_->find(key)) {
      remember(*stored);
    }
  }
  std::optional<Ground>& ground = known_.at(key);
  if (ground && !ground->is_sealed) {
    try {
      event::Digester digester;
      digester.read(ground->text);
      ground->is_sealed =
          digester.salt() != event::Salt::kNone && register_->is_sealed(key, digester.digest());
    } catch (const event::Undigestible&) {
      ground->is_sealed = false;
    }
  }
  return ground && ground->is_sealed == true ? &*ground : nullptr;
}

void Grounds::judge(const event::Outline& event, Evidence& evidence) {
  if (!evidence.flaw.empty()) {
    return;
  }
  const std::vector<json::Member> hashes = json::split_members(event.json("hashes"));
  std::vector<const event::Scope*> scopes;
  for (const std::string& id : event::strings_in(event.json("erased_by"))) {
    if (Ground* ground =
            sealed_erasure({event.text("source"), event::parse_uuid(id).value_or(event::Uuid())})) {
      scopes.push_back(&ground->erasure.scope);
      ++ground->events[evidence.place];
    } else {
      evidence.lacks_erasure = !hashes.empty();
    }
  }
  const auto is_allowed = [&](const json::Member& hash) {
    return event.is_erasable() && std::ranges::any_of(scopes, [&](const event::Scope* scope) {
             return allows(*scope, event, json::unquoted(hash.name));
           });
  };
  // Without hashes it was blanked before it had a salt, and so before any seal named it.
  if (!names_only_blanks(event) || (hashes.empty() && evidence.salt == event::Salt::kCaptured)) {
    evidence.flaw = "it is called erased where it is not";
  } else if (!evidence.lacks_erasure && !std::ranges::all_of(hashes, is_allowed)) {
    evidence.flaw = "it has been blanked without a sealed erasure that covers it";
  }
}

}  // namespace tupletrail::seals
