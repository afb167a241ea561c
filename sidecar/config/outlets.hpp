// Readers of the sections that send something out of the store.
#pragma once

#include <optional>

#include "collect/archive/config.hpp"
#include "config/notify.hpp"
#include "collect/search/config.hpp"
#include "config/value.hpp"

namespace tupletrail {

// A blank section counts as none.
std::optional<SearchConfig> read_search(const Value& section);
std::optional<ArchiveConfig> read_archive(const Value& section);
std::optional<NotifyConfig> read_notify(const Value& section);

}  // namespace tupletrail
