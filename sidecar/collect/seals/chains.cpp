#include "collect/seals/chains.hpp"

#include <fmt/core.h>

#include "base/text.hpp"

namespace tupletrail::seals {
namespace {

// In the order in which those of one number are wanted.
enum class LinkKind : char { kJudged = 'a', kSeal = 'b', kExpected = 'c' };

struct Link {
  ChainKey chain;
  std::int64_t number = 0;
  LinkKind kind = LinkKind::kSeal;
  bool is_recent = false;
  std::string hash;
  std::string note;  // the hash before it, or the witness
};

// No name in a seal holds a zero byte.
std::string sortable(const Link& link) {
  return fmt::format("{1}{0}{2}{0}{3}{0}{4:020}{0}{5}{6:d}{0}{7}{0}{8}{0}", '\0', link.chain.source,
                     link.chain.chain, link.chain.topic, link.number, static_cast<char>(link.kind),
                     link.is_recent, link.hash, link.note);
}

Link read_link(std::string_view text) {
  const auto take = [&text] {
    const std::string_view field = text.substr(0, text.find('\0'));
    text.remove_prefix(field.size() + 1);
    return std::string(field);
  };
  Link link;
  link.chain = {take(), take(), take()};
  link.number = parse_number<std::int64_t>(take()).value_or(0);
  const std::string flags = take();
  link.kind = static_cast<LinkKind>(flags[0]);
  link.is_recent = flags[1] == '1';
  link.hash = take();
  link.note = take();
  return link;
}

// Takes one chain's links in order.
class Walk {
 public:
  Walk(ChainKey chain, const std::string& place, const Complain& complain)
      : chain_(std::move(chain)), place_(place), complain_(complain) {}

  [[nodiscard]] const ChainKey& chain() const { return chain_; }

  void step(const Link& link) {
    if (link.kind == LinkKind::kExpected && link.number > number_) {
      awaited_ = link.is_recent ? std::optional(link) : awaited_;
    } else if (link.number == number_) {
      if (link.hash != hash_ && link.kind != LinkKind::kJudged) {
        fail("seal_forked", number_, number_,
             link.kind == LinkKind::kSeal
                 ? fmt::format("the {} has two different seals with this number", place_)
                 : fmt::format("the {} has another seal here than {} names", place_, link.note));
      }
    } else {
      advance(link);
    }
  }

  void finish() {
    if (awaited_) {
      fail("seal_missing", number_ + 1, awaited_->number,
           fmt::format("the {} {}, although {} names the last of these", place_,
                       number_ == 0 ? "lacks this whole chain" : "has lost the end of this chain",
                       awaited_->note));
    }
  }

 private:
  void advance(const Link& seal) {
    const bool follows = seal.number == number_ + 1;
    const bool counts = seal.kind == LinkKind::kSeal && seal.is_recent;
    if (!follows && (counts || awaited_)) {
      fail("seal_missing", number_ + 1, seal.number - 1,
           fmt::format("the {} has the seal after, but not {}", place_,
                       seal.number == number_ + 2 ? "this one" : "these"));
    } else if (follows && counts && seal.note != hash_) {
      fail("seal_forked", seal.number, seal.number,
           fmt::format("it does not follow the seal that the {} has before it", place_));
    }
    number_ = seal.number;
    hash_ = seal.hash;
    awaited_.reset();
  }

  void fail(const char* kind, std::int64_t first, std::int64_t last, const std::string& detail) {
    complain_({kind, chain_.source, chain_.subject(first, last), detail});
  }

  ChainKey chain_;
  const std::string& place_;
  const Complain& complain_;
  std::int64_t number_ = 0;
  std::string hash_;
  std::optional<Link> awaited_;
};

}  // namespace

std::string ChainKey::subject(std::int64_t first, std::int64_t last) const {
  return first == last ? fmt::format("seal {} of chain {} on {}", first, chain, topic)
                       : fmt::format("seals {} to {} of chain {} on {}", first, last, chain, topic);
}

ChainKey chain_of(const event::Seal& seal) {
  return {seal.source, seal.chain, seal.topic};
}

Problem bad_seal(const std::optional<event::Seal>& seal, const std::string& hash,
                 std::string_view place, const std::string& fault) {
  return {"seal_badly_signed", seal ? seal->source : "",
          seal ? chain_of(*seal).subject(seal->number, seal->number) : "seal with hash " + hash,
          fmt::format("in the {}, {}", place, seal ? fault : "it cannot be read")};
}

void ChainCheck::add(const event::Seal& seal, const std::string& hash, bool is_judged) {
  links_.add(sortable({chain_of(seal), seal.number, is_judged ? LinkKind::kJudged : LinkKind::kSeal,
                       seal.at >= since_, hash, seal.previous}));
}

void ChainCheck::expect(const ChainKey& chain, const event::Head& head, std::string_view witness) {
  links_.add(sortable({chain, head.number, LinkKind::kExpected, head.at >= since_, head.hash,
                       std::string(witness)}));
}

void ChainCheck::demand(const ChainKey& chain, const event::Head& head, std::string_view witness) {
  expect(chain, {head.number, head.hash, Timestamp::max()}, witness);
}

void ChainCheck::finish(const Complain& complain) {
  std::optional<Walk> walk;
  while (const auto text = links_.next()) {
    const Link link = read_link(*text);
    if (!walk || walk->chain() != link.chain) {
      if (walk) {
        walk->finish();
      }
      walk.emplace(link.chain, place_, complain);
    }
    walk->step(link);
  }
  if (walk) {
    walk->finish();
  }
}

}  // namespace tupletrail::seals
