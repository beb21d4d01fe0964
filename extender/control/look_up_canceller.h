#pragma once

#include <deque>
#include <string>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "extender/control/controller.h"
#include "extender/io/system/inbox.h"

namespace nodefit::control {

// Drops the queued look-up of an image whose last pending Pod has been deleted, so that it does not
// hold up the namespace's next Pod.
class LookUpCanceller : public Controller {
 public:
  explicit LookUpCanceller(const Context& context)
      : Controller(context, {"look_up_canceller", 1, 20}), context_(context) {}

  void Pending(const PendingPod& pending) override;
  void NoLongerPending(const std::string& uid, const doc::Value& last_seen) override;

 private:
  struct Pulls {
    std::string ns;
    std::vector<std::string> pull_secrets;
    std::vector<std::string> images;
  };

  absl::Duration Reconcile() override;

  const Context context_;
  // Only the watch uses these two.
  absl::flat_hash_map<std::string, Pulls> pending_;  // By uid.
  absl::flat_hash_map<std::string, int> pods_by_image_;
  Inbox<Pulls> unwanted_;
  // A controller that had not yet heard of the deletion may have asked for these again, so each is
  // cancelled once more at its time.
  std::deque<std::pair<absl::Time, std::vector<images::ImageKey>>> repeats_;
};

}  // namespace nodefit::control
