// Audited tables and the pipeline's health, as the JSON of config/openapi.yaml.
#pragma once

#include <string>
#include <vector>

#include "query/trail.hpp"

namespace tupletrail::api {

std::string tables_json(postgres::Connection& connection, const Trail& trail, const Grants& grants);

struct PipelinePart {
  bool healthy = false;
  std::string json;
};

using Pipeline = std::vector<PipelinePart>;

void add_source_parts(postgres::Connection& source, Pipeline& pipeline);
void add_store_parts(postgres::Connection& store, Pipeline& pipeline);
PipelinePart unreachable_source(const std::string& name);
std::string pipeline_json(const Pipeline& pipeline);

}  // namespace tupletrail::api
