#pragma once

#include <atomic>
#include <functional>
#include <string>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "absl/time/time.h"
#include "extender/io/http_client/client.h"
#include "extender/registry/oci/deadline.h"
#include "extender/registry/oci/headers.h"
#include "extender/registry/oci/keyring.h"
#include "extender/registry/oci/registry_state.h"
#include "extender/registry/oci/settings.h"
#include "matcher/base/mutex.h"

namespace nodefit::oci {

inline constexpr size_t kMaxManifestBytes = size_t{4} << 20;

// A reply, and the address that gave it after redirects.
struct Fetched : net::Response {
  std::string url;
};

struct FetchOptions {
  size_t max_bytes = kMaxManifestBytes;
  // Has a 403 returned as a reply, and not taken for a refused credential.
  bool forbidden_is_an_answer = false;
  // Is set if a redirect leads to another host, also when the call then fails.
  bool* left_registry = nullptr;
  // Receives a 200 reply's body, as in net::Request. It may then take as long as it keeps arriving.
  // A retry starts again with an empty piece.
  std::function<absl::Status(absl::string_view)> stream;
};

// Reads from one repository of one registry with one credential: logs in, follows redirects,
// retries, and keeps every call within the settings. Thread-safe.
class Session {
 public:
  // What it shares with the other sessions of a look-up.
  struct Context {
    const Settings& settings;
    net::Client& client;
    RegistryState& state;
    Deadline& deadline;
    const std::atomic<bool>* cancelled;
    bool urgent = false;  // See RegistryState::Admit().
    // Fetches no manifest once half of a quota of pulls is gone, and leaves the rest to kubelets.
    bool spares_quota = false;
    // Is set when a call is throttled or fails in a way that may pass, even if a retry mends that.
    std::atomic<bool>* strained = nullptr;
  };

  // `upstream` is the host that `repository.host` mirrors, or empty.
  Session(const Context& context, Reference repository, std::string upstream,
          Credential credential);

  // The address of `suffix`, such as "manifests/latest", in this repository.
  std::string UrlOf(const std::string& suffix) const;

  // Returns any reply that is the registry's considered answer, such as 200 or 404.
  // 401 and 403 are Unauthenticated, 429 is ResourceExhausted, 5xx is Unavailable, a reply past
  // `max_bytes` is OutOfRange, and a call that the settings forbid is FailedPrecondition.
  absl::StatusOr<Fetched> Fetch(const std::string& method, const std::string& url,
                                const FetchOptions& options = {});

  // An error for an unwanted `reply` to a request for `what`.
  absl::Status Unexpected(const net::Response& reply, absl::string_view what) const;

  // Starts the wait for an answer anew, after another host than the registry has used it up.
  void RenewDeadline() { context_.deadline.NoteAnswer(); }

 private:
  // An Authorization header, and for how long it may be used again.
  struct Grant {
    std::string header;
    absl::Duration lifetime;
  };

  absl::Status CheckQuota(const std::string& url);
  std::string Authorization();
  void SetAuthorization(const Grant& grant);
  absl::StatusOr<Grant> LogIn(const net::Response& refusal);
  absl::StatusOr<Grant> FetchToken(Challenge challenge, const Credential& credential);
  absl::StatusOr<Fetched> RetryAsGuest(net::Request request, const Fetched& refusal);
  absl::StatusOr<Fetched> Follow(net::Request request, const net::Url& trusted,
                                 bool* left_trusted = nullptr);
  absl::StatusOr<net::Response> SendWithRetries(net::Request request);
  absl::Status ApplySettings(net::Request& request) const;
  bool Pause(absl::Duration delay) const;

  const Context& context_;
  const Reference repository_;
  const std::string upstream_;
  const Credential credential_;
  const std::string credential_digest_;
  Mutex mutex_;
  std::string authorization_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace nodefit::oci
