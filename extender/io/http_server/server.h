#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "extender/io/http_server/handler.h"
#include "extender/io/http_server/tls.h"

namespace nodefit::http {

struct Limits {
  size_t request_bytes = size_t{256} << 20;
  // For all requests in flight together. The first MiB of each is not counted, so large requests
  // cannot crowd out ordinary ones.
  size_t in_flight_bytes = size_t{512} << 20;
  size_t connections = 1024;
  // To receive one request, or to send one reply.
  absl::Duration transfer_timeout = absl::Seconds(30);
  // Longer than the 90 s of Go's client, which would not repeat a POST on a closed connection.
  absl::Duration idle_timeout = absl::Seconds(120);
  absl::Duration drain_timeout = absl::Seconds(10);
  // How long a stopping server leaves idle connections open. A busy client uses them meanwhile and
  // is told in each reply to close them, so that none is closed just as it sends a call.
  absl::Duration drain_grace = absl::ZeroDuration();
};

struct ServerOptions {
  std::string address;  // "HOST:PORT" or ":PORT". Port 0 takes any free one.
  int workers = 1;
  std::function<std::unique_ptr<Handler>()> make_handler;
  std::shared_ptr<const TlsIdentity> tls;  // Null for plain HTTP.
  Limits limits;
  // Told the name of each limit as it refuses a request, or refuses or closes a connection.
  std::function<void(const char* limit)> on_limit;
};

// An HTTP/1.1 server with one event loop for each worker.
class Server {
 public:
  static absl::StatusOr<std::unique_ptr<Server>> Listen(ServerOptions options);

  // Stops accepting, and waits for the calls in flight to be answered.
  virtual ~Server() = default;

  // The address that it listens on, with the actual port.
  virtual std::string address() const = 0;
  virtual bool is_loopback() const = 0;
};

}  // namespace nodefit::http
