#pragma once

#include "clients/http/refusal.hpp"

namespace tupletrail::query {

inline http::Refusal took_too_long() {
  return {http::Status::kTimeout,
          "the query took too long; narrow it, for instance with table, from and to"};
}

}  // namespace tupletrail::query
