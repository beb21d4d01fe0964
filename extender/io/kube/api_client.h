#pragma once

#include <atomic>
#include <functional>
#include <future>
#include <memory>
#include <string>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "absl/time/time.h"
#include "extender/io/http_client/client.h"
#include "extender/io/kube/kubeconfig.h"
#include "matcher/base/mutex.h"
#include "matcher/doc/value.h"

namespace nodefit::kube {

struct Call {
  std::string method = "GET";
  std::string path;  // With its query; names in it go through net::Escape().
  std::string body;
  std::string content_type = "application/json";
  std::string accept = "application/json";
  absl::Duration timeout = absl::Seconds(30);
  std::function<absl::Status(absl::string_view)> stream;  // See net::Request.
  const std::atomic<bool>* cancelled = nullptr;
};

// "/api/v1/namespaces/NAMESPACE/RESOURCE[/NAME]".
std::string CorePath(absl::string_view ns, absl::string_view resource, absl::string_view name = "");

// `path` with one more query parameter.
std::string WithQuery(absl::string_view path, absl::string_view name, absl::string_view value);

// A JSON merge patch, in which null removes a member and a list replaces the whole list.
Call MergePatch(std::string path, const doc::Value& patch);

// OK for 2xx; otherwise the server's message, under Unauthenticated (401), PermissionDenied (403),
// NotFound (404), Aborted (409), OutOfRange (410, or a version from the future), InvalidArgument
// (400, 422), ResourceExhausted (429) or Unavailable.
absl::Status StatusOf(int http_status, absl::string_view body);

// Calls the Kubernetes API. Thread-safe.
class ApiClient {
 public:
  // A command lets an exec plugin talk to the person who runs it. A service has no such person,
  // and must keep what a plugin prints out of its log.
  enum class Caller { kCommand, kService };

  explicit ApiClient(Connection connection, Caller caller = Caller::kCommand);
  ApiClient(const ApiClient&) = delete;
  ApiClient& operator=(const ApiClient&) = delete;
  virtual ~ApiClient();

  // See FindConnection().
  static absl::StatusOr<std::unique_ptr<ApiClient>> Connect(const std::string& kubeconfig,
                                                            const std::string& context,
                                                            Caller caller = Caller::kCommand);

  const Connection& connection() const { return connection_; }

  // Any HTTP status is a Response. All calls go through here, so a test can answer them.
  virtual absl::StatusOr<net::Response> Send(const Call& call);
  // The reply's JSON without managedFields; see StatusOf(). Waits out brief throttling.
  absl::StatusOr<doc::Value> Do(const Call& call);
  absl::StatusOr<doc::Value> Get(const std::string& path) { return Do({.path = path}); }
  // Visits each object of a collection, page by page and without managedFields. Only one object is
  // parsed at a time. No call is open while `visit` runs, so it may take its time.
  absl::Status List(const std::string& path, const std::function<void(const doc::Value&)>& visit,
                    const std::atomic<bool>* cancelled = nullptr);

 private:
  struct Identity {
    std::string token;
    std::string certificate;
    std::string key;
    absl::Time expires = absl::InfinitePast();
  };

  // The body of a 2xx reply. Waits out brief throttling.
  absl::StatusOr<std::string> Fetch(const Call& call);
  absl::Status Authenticate(net::Request& request, bool renew);
  absl::StatusOr<Identity> AwaitExecIdentity(const net::Request& request, bool renew);
  absl::StatusOr<Identity> RunExecPlugin(const std::string& ca) const;

  Connection connection_;  // Constant after construction.
  net::Client client_;
  Mutex exec_mutex_;
  // The latest run of the exec plugin, which may still be going.
  std::shared_future<absl::StatusOr<Identity>> exec_run_ ABSL_GUARDED_BY(exec_mutex_);
  std::atomic<bool> closing_ = false;
};

}  // namespace nodefit::kube
