// Turns signals into a state that loops can test and poll() can wait for.
#pragma once

#include <chrono>

namespace tupletrail::signals {

// SIGTERM and SIGINT now ask for a stop; the same signal a second time ends the process at once.
void catch_stop();

// SIGHUP now asks for a reload instead of ending the process.
void catch_reload();

bool stop_requested();
void request_stop();

// Becomes readable when a stop is requested, and stays so. Poll it; never read it.
int stop_fd();

// Returns false if a stop cut the sleep short.
bool sleep_for(std::chrono::milliseconds duration);

// True once after each SIGHUP.
bool take_reload_request();

}  // namespace tupletrail::signals
