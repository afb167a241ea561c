// Keeps the mirror tables. The work is done in the store, by the functions in sql/.
#pragma once

#include <memory>

#include "collect/mirror/config.hpp"
#include "store/caught_up.hpp"
#include "store/job.hpp"

namespace tupletrail::mirror {

std::unique_ptr<store::Job> make_job(const MirrorConfig& config, const std::string& group,
                                     const store::CaughtUp& caught_up);

// For a configuration without a mirror. Leaves the tables, and lets retention go on without them.
void switch_off(postgres::Connection& store);

// Removes the audit tables' older rows. `retention` is an interval.
void expire_rows(postgres::Connection& store, const std::string& retention);

// Mirrors remember that they lack events, so that the dead letters which say so can go.
void remember_losses(postgres::Connection& store);

}  // namespace tupletrail::mirror
