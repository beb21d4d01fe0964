#pragma once

#include <atomic>
#include <list>
#include <optional>
#include <string>

#include "extender/cluster/optional_store.h"
#include "extender/control/controller.h"
#include "extender/control/write_log.h"
#include "extender/io/http_server/tls.h"
#include "extender/io/kube/watch.h"
#include "extender/io/system/pem.h"

namespace nodefit::admission {

// Has the API server trust this replica's own certificate, and renews that. The key never leaves
// the process: each replica enters its certificate in the webhooks' caBundle, beside the others'.
class Certifier : public control::Controller {
 public:
  struct Options {
    std::string configuration;  // The name of the validating one, and of the mutating one if any.
    std::string host;           // By which the API server calls the webhook.
    absl::Duration lifetime;
  };

  static absl::StatusOr<KeyPair> NewKeyPair(const Options& options, absl::Time now);

  // `identity` must serve `first`, and outlive this object.
  Certifier(const control::Context& context, Options options, const KeyPair& first,
            http::TlsIdentity& identity);

  // Whether calls should not be sent here yet. That soon ends in any case, since the scheduler must
  // not wait for a webhook. Thread-safe.
  bool is_starting() const { return is_starting_; }

 private:
  struct Stored {
    cluster::Listing listing = cluster::Listing::kDone;
    doc::Value object;  // Null if there is none.
  };

  // The validating or the mutating configuration.
  class Configuration : public cluster::OptionalStore<Stored> {
   public:
    Configuration(Certifier& certifier, const char* resource);

    const std::string collection;
    kube::Watch watch;

   private:
    bool Change(Stored& stored, absl::string_view json, bool deleted) override;
  };

  absl::Duration Reconcile() override;
  // Returns whether the configuration trusts this replica already. If not, it is patched.
  bool Enter(Configuration& configuration);
  // `bundle` with this replica's certificates; nothing if it has them.
  std::optional<std::string> Completed(const std::string& bundle) const;

  const control::Context context_;
  const Options options_;
  http::TlsIdentity& identity_;
  control::WriteLog writes_;
  std::atomic<bool> is_starting_ = true;
  const absl::Time started_;
  absl::Time renew_at_;
  std::string serving_;
  std::optional<KeyPair> next_;
  absl::Time switch_at_ = absl::InfiniteFuture();
  bool is_watching_ = false;
  std::list<Configuration> configurations_;  // Last, so that the watches end first.
};

}  // namespace nodefit::admission
