#pragma once

#include <atomic>
#include <string>

#include "absl/status/statusor.h"
#include "extender/net/client.h"
#include "extender/oci/headers.h"
#include "extender/oci/host_memory.h"
#include "extender/oci/keyring.h"
#include "extender/oci/settings.h"

namespace nodefit::oci {

inline constexpr size_t kMaxManifestBytes = size_t{4} << 20;

// A reply, and the address that gave it after redirects.
struct Fetched : net::Response {
  std::string url;
};

// Reads from one repository of one registry with one credential: logs in, follows redirects,
// retries, and keeps every call within the settings. Thread-compatible.
class Session {
 public:
  // What it shares with the other sessions of a look-up.
  struct Context {
    const Settings& settings;
    net::Client& client;
    HostMemory& memory;
    absl::Time started;  // By SteadyNow(), as is the deadline.
    absl::Time deadline;
    const std::atomic<bool>* cancelled;
  };

  // `upstream` is the host that `repository.host` mirrors, or empty.
  Session(const Context& context, Reference repository, std::string upstream,
          Credential credential);

  // The address of `suffix`, such as "manifests/latest", in this repository.
  std::string UrlOf(const std::string& suffix) const;

  // Returns any reply that is the registry's considered answer, such as 200 or 404.
  // 401 and 403 are Unauthenticated, 429 is ResourceExhausted, 5xx is Unavailable, a reply past
  // `limit` is OutOfRange, and a call that the settings forbid is FailedPrecondition.
  absl::StatusOr<Fetched> Fetch(const std::string& method, const std::string& url,
                                size_t limit = kMaxManifestBytes);

  // An error for an unwanted `reply` to a request for `what`.
  absl::Status Unexpected(const net::Response& reply, absl::string_view what) const;

 private:
  absl::Status LogIn(const net::Response& refusal);
  absl::Status FetchToken(Challenge challenge);
  absl::StatusOr<Fetched> Follow(net::Request request, const net::Url& trusted);
  absl::StatusOr<net::Response> SendWithRetries(net::Request request);
  absl::Status ApplySettings(net::Request& request) const;
  bool Pause(absl::Duration delay) const;
  std::string BasicHeader() const;

  const Context& context_;
  Reference repository_;
  std::string upstream_;
  Credential credential_;
  std::string credential_digest_;
  std::string authorization_;
};

}  // namespace nodefit::oci
