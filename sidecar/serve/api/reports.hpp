// Audited tables and the pipeline's health, as the JSON of config/openapi.yaml.
#pragma once

#include <string>
#include <vector>

#include "base/json.hpp"
#include "query/trail.hpp"

namespace tupletrail::api {

std::string tables_json(postgres::Connection& connection, const query::Trail& trail,
                        const query::Grants& grants);

struct PipelinePart {
  bool healthy = false;
  std::string json;
};

using Pipeline = std::vector<PipelinePart>;

void add_source_parts(postgres::Connection& source, Pipeline& pipeline);
void add_store_parts(postgres::Connection& store, Pipeline& pipeline);
PipelinePart unreachable_source(const std::string& name);
json::Object pipeline_json(const Pipeline& pipeline);

}  // namespace tupletrail::api
