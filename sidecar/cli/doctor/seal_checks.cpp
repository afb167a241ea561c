#include <algorithm>

#include "base/exit.hpp"
#include "cli/doctor/checks.hpp"

namespace tupletrail::doctor {

void check_seal(const Config& config, Findings& findings) try {
  const std::vector<crypto::PublicKey> public_keys = config.seal.read_public_keys();
  for (std::size_t index = 0; index < public_keys.size(); ++index) {
    findings.push_back({Level::kOk, "seal",
                        config.seal.public_keys[index] + " is key " + public_keys[index].id()});
  }
  const auto key = config.seal.read_private_key();
  if (key && !public_keys.empty() &&
      std::ranges::count(public_keys, key->id(), &crypto::PublicKey::id) == 0) {
    findings.push_back({Level::kProblem, "seal", "no public key belongs to seal.private_key",
                        "Add the output of openssl pkey -pubout to seal.public_keys."});
  } else if (key) {
    findings.push_back({Level::kOk, "seal", "the forwarder signs with key " + key->id()});
  }
} catch (const UsageError& error) {
  findings.push_back(
      {Level::kProblem, "seal", error.what(),
       "Name PEM files that this user may read. Only forward needs the private one."});
}

}  // namespace tupletrail::doctor
