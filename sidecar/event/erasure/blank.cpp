#include "event/erasure/blank.hpp"

#include <algorithm>
#include <array>

#include "base/json.hpp"
#include "base/json_text.hpp"
#include "base/text.hpp"
#include "event/tags.hpp"

namespace tupletrail::event {
namespace {

// Blanking writes these anew.
constexpr auto kRewrittenFields = std::to_array<std::string_view>(
    {"salt", "salts", "hashes", "erased", "erased_by", "late_salt"});
// With those, the fields that the marker would give a meaning.
constexpr auto kOtherMarkedFields =
    std::to_array<std::string_view>({"tupletrail", "tags", "old_tags", "hashed", "masked_json"});

constexpr auto kMarkedOps = std::to_array<std::string_view>({"admin", "erase", "seal"});

class Blanker {
 public:
  Blanker(std::string_view event, const Scope& scope)
      : event_(event), outline_(event), scope_(scope) {
    for (std::string& name : strings_in(outline_.marked("erased"))) {
      names_.insert(std::move(name));
    }
  }

  std::optional<std::string> run(const std::string& erasure_id) {
    for (const Field& field : outline_.fields()) {
      take(field);
    }
    if (blanked_.empty()) {
      return std::nullopt;
    }
    if (!outline_.is_marked()) {
      add("tupletrail", kMarker);
    }
    if (!names_.empty()) {
      add("erased", json::Value(Texts(names_.begin(), names_.end())).text());
    }
    Texts erasures = strings_in(outline_.marked("erased_by"));
    std::erase(erasures, erasure_id);
    erasures.push_back(erasure_id);
    add("erased_by", json::Value(erasures).text());
    add_salts_and_hashes();
    if (const std::string_view is_late = outline_.marked("late_salt"); !is_late.empty()) {
      add("late_salt", is_late);  // last, as kLateSaltEnding says
    }
    return std::move(text_ += '}');
  }

 private:
  void add(std::string_view name, std::string_view json) {
    text_.append(text_.empty() ? "{\"" : ",\"").append(name).append("\":").append(json);
  }

  void take(const Field& field) {
    const bool is_rewritten = std::ranges::count(kRewrittenFields, field.name) > 0;
    if (!outline_.is_marked() &&
        (is_rewritten || std::ranges::count(kOtherMarkedFields, field.name) > 0)) {
      add("own_" + std::string(field.name), field.json);
    } else if (!outline_.is_marked() && field.name == "op" &&
               std::ranges::count(kMarkedOps, outline_.text("op")) > 0) {
      add("op", json::quoted("own_" + outline_.text("op")));
    } else if (holds_columns(field)) {
      add(field.name, "{");
      take_columns(field);
    } else if (is_personal(field.name) &&
               note(std::string(field.name), field.json, scope_.blanks(outline_, field.name))) {
      if (field.name != "client") {
        add(field.name, kBlank);
      }
    } else if (!is_rewritten) {
      add(field.name, field.json);
    }
  }

  void take_columns(const Field& row) {
    std::string_view separator;
    for (json::Members columns(row.json); const auto column = columns.next();) {
      const std::string name = json::unquoted(column->name);
      const bool is_blanked = note(std::string(row.name) + '/' + name, column->value(),
                                   scope_.blanks(outline_, row.name, name));
      text_.append(std::exchange(separator, ",")).append(column->name).append(":");
      text_.append(is_blanked ? kBlank : column->value());
      if (is_blanked && !row.name.ends_with("tags")) {
        names_.insert(name);
      }
    }
    text_ += '}';
  }

  // Returns whether the value is blanked now.
  bool note(std::string path, std::string_view json, bool is_in_scope) {
    if (!is_in_scope || json == kBlank) {
      kept_paths_.push_back(std::move(path));
      return false;
    }
    blanked_.emplace(std::move(path), json);
    return true;
  }

  void add_salts_and_hashes() try {
    Digester digester;
    digester.read(event_);
    if (digester.salt() == Salt::kNone) {
      return;
    }
    digester.digest();
    json::Object salts;
    json::Object hashes;
    const std::string_view earlier = outline_.json("hashes");
    for (const json::Member& hash : json::split_members(earlier)) {
      hashes.add(json::unquoted(hash.name), json::Value::raw(std::string(hash.value())));
    }
    for (const auto& [path, json] : blanked_) {
      const crypto::Hash hash = digester.hash_of(path, json);
      hashes.add(path, hex({hash.data(), hash.size()}));
    }
    for (const std::string& path : kept_paths_) {
      if (column_in(earlier, path).empty()) {
        salts.add(path, hex(digester.salt_of(path)));
      }
    }
    add("salts", salts.text());
    add("hashes", hashes.text());
  } catch (const Undigestible&) {
    // It did not verify before either, and its values must go all the same.
    return;
  }

  std::string_view event_;
  Outline outline_;
  const Scope& scope_;
  std::string text_;
  std::set<std::string> names_;
  std::map<std::string, std::string_view> blanked_;  // by path
  Texts kept_paths_{"salt"};
};

}  // namespace

std::optional<std::string> blanked(std::string_view event, const Scope& scope,
                                   const std::string& erasure_id) {
  return Blanker(event, scope).run(erasure_id);
}

}  // namespace tupletrail::event
