#include "base/version.hpp"

std::string tupletrail::version() {
  return TUPLETRAIL_VERSION;
}
