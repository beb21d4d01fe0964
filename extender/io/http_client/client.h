#pragma once

#include <atomic>
#include <cstddef>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "absl/time/time.h"
#include "extender/io/http_client/url.h"
#include "matcher/base/mutex.h"

namespace nodefit::net {

struct Tls {
  std::string ca_pem;  // Empty means the system's authorities.
  bool also_system_authorities = false;
  std::string certificate_pem;
  std::string key_pem;
  // Takes the place of the URL's host in the handshake and in the check of the certificate. The
  // Host header still names the URL's host.
  std::string server_name;
  bool insecure = false;
};

// A request's headers. emplace() adds one more line of a name, as for Impersonate-Group.
struct Headers : std::multimap<std::string, std::string> {
  using multimap::multimap;

  // The first value of `name`, which is added if there is none.
  std::string& operator[](const std::string& name);
};

struct Request {
  std::string method = "GET";
  Url url;
  Headers headers;
  std::string body;
  Tls tls;
  // Empty means the environment's. The proxy resolves the host's name, a socks5:// one too.
  std::string proxy;
  // Refuse to connect to an address for which Address::IsGuarded() holds.
  bool guarded = false;
  absl::Duration timeout = absl::Seconds(30);
  absl::Duration connect_timeout = absl::Seconds(5);
  // If not zero, the call times out once less than 1 KiB a second has arrived for this long.
  absl::Duration stall_timeout;
  size_t max_response_bytes = size_t{64} << 20;
  // If set, receives a 200 reply's body as it arrives, without a limit, starting with an empty
  // piece once the headers are in. An error ends the call and is returned.
  std::function<absl::Status(absl::string_view)> stream;
  const std::atomic<bool>* cancelled = nullptr;  // Noticed within a second.
};

struct Response {
  // The header's first value, or empty. `name` is in lower case.
  absl::string_view Header(const std::string& name) const;
  // The delay that Retry-After asks for, given in seconds or as a date.
  std::optional<absl::Duration> RetryAfter(absl::Time now) const;

  int status = 0;
  std::multimap<std::string, std::string> headers;
  std::string body;
};

// Makes HTTP calls and keeps their connections for reuse. It follows no redirect. Thread-safe.
class Client {
 public:
  Client();
  Client(const Client&) = delete;
  Client& operator=(const Client&) = delete;
  ~Client();

  // Any HTTP status is a Response. Errors name the host but never the rest of the URL:
  // Unavailable, DeadlineExceeded, Cancelled, ResourceExhausted for a reply past the limit, and
  // FailedPrecondition for a guarded address.
  absl::StatusOr<Response> Send(const Request& request);

 private:
  Mutex mutex_;
  std::vector<void*> idle_handles_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace nodefit::net
