#include "clients/http/server.hpp"

#include <httplib.h>

#include <system_error>

#include "base/exit.hpp"
#include "base/log.hpp"
#include "base/signals.hpp"
#include "base/text.hpp"

namespace tupletrail::http {
namespace {

using Handled = httplib::Server::HandlerResponse;

constexpr std::size_t kLargestRequestBody = std::size_t{64} << 10U;
// Closing with unread data resets the connection, and the client would miss the 413.
constexpr std::size_t kLargestSkippedBody = std::size_t{16} << 20U;
constexpr time_t kReadTimeoutSeconds = 5;
constexpr time_t kWriteTimeoutSeconds = 30;
constexpr int kUriTooLong = 414;

std::string tls_problem() {
  const auto code = ERR_get_error();
  if (ERR_SYSTEM_ERROR(code)) {
    return std::generic_category().message(ERR_GET_REASON(code));
  }
  const char* reason = ERR_reason_error_string(code);
  return reason != nullptr ? reason : "unknown error";
}

std::unique_ptr<httplib::Server> make_server(const ServerOptions& options) {
  if (options.tls_certificate.empty()) {
    return std::make_unique<httplib::Server>();
  }
  std::string problem;
  auto server = std::make_unique<httplib::SSLServer>([&](SSL_CTX& context) {
    SSL_CTX_set_min_proto_version(&context, TLS1_2_VERSION);
    // OpenSSL would ask the terminal for an encrypted key's password.
    SSL_CTX_set_default_passwd_cb(&context, [](char*, int, int, void*) { return 0; });
    if (SSL_CTX_use_certificate_chain_file(&context, options.tls_certificate.c_str()) != 1) {
      problem = fmt::format("api.tls.certificate: cannot use {} as a PEM certificate: {}",
                            options.tls_certificate, tls_problem());
    } else if (SSL_CTX_use_PrivateKey_file(&context, options.tls_key.c_str(), SSL_FILETYPE_PEM) !=
                   1 ||
               SSL_CTX_check_private_key(&context) != 1) {
      problem = fmt::format("api.tls.key: cannot use {} as that certificate's PEM key: {}",
                            options.tls_key, tls_problem());
    }
    return problem.empty();
  });
  if (!server->is_valid()) {
    throw UsageError(problem);
  }
  return server;
}

Received convert(const httplib::Request& received, std::string body) {
  Received request{received.method, received.target, {}, std::move(body)};
  for (const auto& [name, value] : received.headers) {
    request.headers.emplace(lower_case(name), value);
  }
  return request;
}

// All in one call, because the library gives up between calls once it is stopping.
bool stream(const Reply& reply, httplib::DataSink& sink) try {
  for (std::optional<std::string> piece = reply.body; piece; piece = reply.more()) {
    if (!piece->empty() && !sink.write(piece->data(), piece->size())) {
      return false;
    }
  }
  sink.done();
  return true;
} catch (const std::exception& error) {
  log::warn("cut off a streamed reply: {}", error.what());
  return false;
}

void send(Reply reply, httplib::Response& response) {
  response.status = static_cast<int>(reply.status);
  for (const auto& [name, value] : reply.headers) {
    response.set_header(name, value);
  }
  if (reply.more) {
    const std::string content_type = reply.content_type;
    response.set_chunked_content_provider(
        content_type, [reply = std::move(reply)](std::size_t, httplib::DataSink& sink) {
          return stream(reply, sink);
        });
  } else if (reply.status != Status::kNoContent) {
    response.set_header("Content-Type", reply.content_type);
    response.body = std::move(reply.body);
  }
}

// The library would compress with Brotli's slowest setting, cut replies to a Range, and parse
// forms.
void ignore_extras(const httplib::Request& received) {
  auto& request = const_cast<httplib::Request&>(received);
  request.headers.erase("Accept-Encoding");
  request.headers.erase("Content-Type");
  request.ranges.clear();
}

bool has_body(const httplib::Request& request) {
  return request.has_header("Transfer-Encoding") ||
         request.get_header_value("Content-Length").find_first_not_of('0') != std::string::npos;
}

Reply answer_with_body(const httplib::Request& request, const httplib::ContentReader& read,
                       const Server::Handler& handler) {
  const auto announced = request.get_header_value<std::uint64_t>("Content-Length");
  std::string body;
  std::size_t size = 0;
  const auto take = [&](const char* data, std::size_t more) {
    size += more;
    body.append(data, size <= kLargestRequestBody ? more : 0);
    return size <= kLargestSkippedBody;
  };
  const bool is_whole = announced <= kLargestSkippedBody && read(take);
  if (size > kLargestRequestBody || announced > kLargestRequestBody) {
    return error_reply({Status::kTooLarge, "the body is larger than the limit of 64 kB"});
  }
  return is_whole ? handler(convert(request, std::move(body)))
                  : error_reply(bad_request("the body did not arrive whole"));
}

// What the library refuses by itself.
Handled explain(const httplib::Request& request, httplib::Response& response) {
  if (response.body.empty()) {
    ignore_extras(request);
    send(error_reply(response.status == kUriTooLong
                         ? Refusal(Status::kTooLarge, "the URL is longer than the limit of 8 kB")
                         : bad_request("the request is not valid HTTP")),
         response);
  }
  return Handled::Handled;
}

void set_limits(httplib::Server& server, int threads) {
  server.new_task_queue = [threads] { return new httplib::ThreadPool(threads); };
  // A connection that is kept alive would hold a thread, and hold up a drain.
  server.set_keep_alive_max_count(1);
  server.set_keep_alive_timeout(kReadTimeoutSeconds);
  server.set_read_timeout(kReadTimeoutSeconds);
  server.set_write_timeout(kWriteTimeoutSeconds);
  server.set_tcp_nodelay(true);
}

}  // namespace

Server::Server(const ServerOptions& options, Handler handler)
    : server_(make_server(options)), handler_(std::move(handler)) {
  const Address& address = options.address;
  set_limits(*server_, options.threads);
  // The default is SO_REUSEPORT, with which two instances would share a port without an error.
  server_->set_socket_options([this](int socket) {
    const int on = 1;
    setsockopt(socket, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);
    socket_ = socket;
  });
  server_->set_error_handler(httplib::Server::HandlerWithResponse(explain));
  server_->set_pre_routing_handler(
      [this](const httplib::Request& request, httplib::Response& response) {
        ignore_extras(request);
        if (request.method == "POST" && has_body(request)) {
          return Handled::Unhandled;
        }
        send(handler_(convert(request, "")), response);
        return Handled::Handled;
      });
  server_->Post(".*", [this](const httplib::Request& request, httplib::Response& response,
                             const httplib::ContentReader& read) {
    send(answer_with_body(request, read, handler_), response);
  });
  errno = EADDRNOTAVAIL;  // stands if the host's name does not resolve
  // The library's backlog of 5 would make a burst of clients wait a second to connect.
  if (!server_->bind_to_port(address.host, address.port) || ::listen(socket_, SOMAXCONN) != 0) {
    const int cause = errno;
    throw std::system_error(
        cause, std::generic_category(),
        fmt::format("http.listen: cannot listen on {}:{}", address.host, address.port));
  }
  thread_ = std::thread([this] {
    server_->listen_after_bind();
    signals::request_stop();
  });
}

// httplib::Server::stop() would drop connections that are accepted but not yet read.
Server::~Server() {
  ::shutdown(socket_, SHUT_RDWR);
  thread_.join();
}

}  // namespace tupletrail::http
