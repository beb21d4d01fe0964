#pragma once

#include <memory>
#include <string>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "extender/io/http_server/server.h"
#include "extender/serve/reloader.h"
#include "extender/serve/routes.h"
#include "extender/serve/runtime.h"

namespace nodefit::serve {

// The flags of `nodefit serve`. An empty address opens no port.
struct ServiceOptions {
  Options runtime;
  std::string listen = "127.0.0.1:8888";
  std::string metrics_listen;
  std::string webhook_listen;
  http::TlsFiles tls;
  // With these two, the webhook has a certificate of its own; see admission::Certifier.
  std::string webhook_configuration;
  std::string webhook_host;
  std::string certificate_lifetime = "720h";
  bool trust_any_caller = false;  // Allows `listen` beyond loopback without mutual TLS.
  int workers = 2;
  std::string version;  // For nodefit_build_info.
};

// The whole of `nodefit serve`, put together.
class Service {
 public:
  // Returns once the ports are open, which may be before the index has synced.
  static absl::StatusOr<std::unique_ptr<Service>> Start(const ServiceOptions& options);

  // Answers the calls in flight, and then stops.
  ~Service();

  // That of the scheduler's port, with the actual number.
  std::string address() const { return extender_->address(); }
  Backend& backend() { return *backend_; }

 private:
  absl::Status Open(const ServiceOptions& options);

  std::unique_ptr<Runtime> runtime_;
  std::unique_ptr<decision::SlowLane> slow_lane_;
  std::shared_ptr<http::TlsIdentity> webhook_tls_;
  std::unique_ptr<Controllers> controllers_;  // Null without an API server.
  std::unique_ptr<Backend> backend_;
  std::unique_ptr<Reloader> reloader_;
  std::unique_ptr<http::Server> webhook_;
  std::unique_ptr<http::Server> extender_;
  std::unique_ptr<http::Server> status_;
};

}  // namespace nodefit::serve
