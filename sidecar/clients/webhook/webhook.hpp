// Tells the `notify` webhook that something needs a person.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "config/notify.hpp"
#include "base/signals.hpp"

namespace tupletrail::notify {

struct Message {
  std::string kind;
  std::string text;                // for people; chat services show this field
  std::vector<std::string> items;  // each a JSON value
};

// {"v":1,"kind":…,"text":…,"items":[…]}
std::string body(const Message& message);

// Posts it up to three times, a second apart. Throws http::Error if none is answered with 2xx.
void send(const NotifyConfig& config, const Message& message,
          const std::function<bool()>& cancelled = signals::stop_requested);

}  // namespace tupletrail::notify
