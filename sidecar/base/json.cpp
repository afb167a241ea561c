#include "base/json.hpp"

#include <fmt/core.h>

#include <cmath>

#include "base/json_text.hpp"

namespace tupletrail::json {

Value::Value(std::string_view text) : text_(quoted(text)) {}

Value::Value(double number) : text_(std::isfinite(number) ? fmt::format("{}", number) : "null") {}

Value::Value(const Object& object) : text_(object.text()) {}

Value Value::raw(std::string json) {
  Value value(nullptr);
  value.text_ = std::move(json);
  return value;
}

Object::Object(std::initializer_list<std::pair<std::string_view, Value>> members) {
  for (const auto& [name, value] : members) {
    add(name, value);
  }
}

Object& Object::add(std::string_view name, const Value& value) {
  text_.pop_back();
  text_ += text_.size() > 1 ? "," : "";
  append_quoted(text_, name);
  text_.append(":").append(value.text()).append("}");
  return *this;
}

Object& Object::add_unless_empty(std::string_view name, std::string_view text) {
  return text.empty() ? *this : add(name, text);
}

Value null_if_empty(std::string_view text) {
  return text.empty() ? Value(nullptr) : Value(text);
}

}  // namespace tupletrail::json
