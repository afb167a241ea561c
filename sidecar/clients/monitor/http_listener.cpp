#include "clients/monitor/http_listener.hpp"

#include <httplib.h>

#include <system_error>

#include "base/log.hpp"

namespace tupletrail {
namespace {

constexpr std::size_t kThreads = 4;
constexpr time_t kClientTimeoutSeconds = 2;

void set_limits(httplib::Server& server) {
  server.new_task_queue = [] { return new httplib::ThreadPool(kThreads); };
  // A connection that is kept alive would hold one of the few threads.
  server.set_keep_alive_max_count(1);
  server.set_keep_alive_timeout(kClientTimeoutSeconds);
  server.set_read_timeout(kClientTimeoutSeconds);
  server.set_write_timeout(kClientTimeoutSeconds);
  // The default is SO_REUSEPORT, with which two instances would share a port without an error.
  server.set_socket_options([](int socket) {
    const int on = 1;
    setsockopt(socket, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);
  });
  // Refuses before a body is read.
  server.set_pre_routing_handler([](const httplib::Request& request, httplib::Response& response) {
    if (request.method == "GET" || request.method == "HEAD") {
      return httplib::Server::HandlerResponse::Unhandled;
    }
    response.status = 405;
    response.set_header("Allow", "GET, HEAD");
    return httplib::Server::HandlerResponse::Handled;
  });
}

}  // namespace

HttpListener::HttpListener(const ListenAddress& address, std::function<std::string()> metrics,
                           std::function<bool()> is_ready)
    : server_(std::make_unique<httplib::Server>()) {
  using httplib::Request;
  using httplib::Response;
  set_limits(*server_);
  server_->Get("/metrics", [metrics = std::move(metrics)](const Request&, Response& response) {
    response.set_content(metrics(), "text/plain; version=0.0.4; charset=utf-8");
  });
  server_->Get("/healthz", [](const Request&, Response& response) {
    response.set_content("ok\n", "text/plain");
  });
  server_->Get("/readyz", [is_ready = std::move(is_ready)](const Request&, Response& response) {
    const bool ready = is_ready();
    response.status = ready ? 200 : 503;
    response.set_content(ready ? "ready\n" : "not ready\n", "text/plain");
  });
  errno = EADDRNOTAVAIL;  // stands if the host's name does not resolve
  if (!server_->bind_to_port(address.host, address.port)) {
    const int cause = errno;
    throw std::system_error(
        cause, std::generic_category(),
        fmt::format("http.listen: cannot listen on {}:{}", address.host, address.port));
  }
  thread_ = std::thread([this] { server_->listen_after_bind(); });
  // stop() does nothing to a server that is not yet running.
  while (!server_->is_running()) {
    std::this_thread::yield();
  }
  log::info("serving /metrics, /healthz and /readyz on {}:{}", address.host, address.port);
}

HttpListener::~HttpListener() {
  server_->stop();
  thread_.join();
}

}  // namespace tupletrail
