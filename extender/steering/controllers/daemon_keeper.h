#pragma once

#include <map>
#include <set>
#include <string>
#include <utility>

#include "extender/cluster/optional_store.h"
#include "extender/decision/verdicts/decider.h"
#include "extender/io/kube/watch.h"
#include "extender/steering/controllers/context.h"
#include "extender/steering/controllers/pod_set.h"
#include "extender/steering/model/labels.h"

namespace nodefit::steering {

// While this replica leads, lets the rollout of a DaemonSet finish although its Pod does not fit
// every node. The template shuns the nodes with DaemonLabel(), and this keeps that label.
//
// The label has the DaemonSet's controller delete its Pod there. So a node gets it only once it has
// nothing but a gated Pod to lose, and the rollout goes at the pace of maxUnavailable.
class DaemonKeeper : public control::Controller {
 public:
  explicit DaemonKeeper(const Context& context);

  void Pending(const control::PendingPod& pending) override;
  void NoLongerPending(const std::string& uid, const doc::Value& last_seen) override;

 private:
  // The DaemonSets that name their label, by that label.
  struct Daemons {
    cluster::Listing listing = cluster::Listing::kDone;
    std::map<std::string, std::shared_ptr<const doc::Value>> objects;
  };
  class DaemonStore : public cluster::OptionalStore<Daemons> {
   public:
    using OptionalStore::OptionalStore;

   private:
    bool Change(Daemons& daemons, absl::string_view json, bool deleted) override;
  };
  struct NoNotes {};
  // For one label.
  struct Nodes {
    std::set<matcher::Slot> labelled;
    std::set<matcher::Slot> with_gated_pod;
  };

  absl::Duration Reconcile() override;
  std::map<std::string, Nodes> NodesByLabel(const matcher::Snapshot& index);
  // Returns whether it has sent a patch. `object` is null for a DaemonSet that is gone.
  bool Keep(const std::string& label, const doc::Value* object, const Nodes& nodes,
            const cluster::View& view);
  void Readmit(const matcher::Node& node, const std::string& label);
  void LeaveOut(const matcher::Node& node, const doc::Value& object, const std::string& cause);
  absl::Status Patch(const std::string& node, const NodeChange& change);

  const Context context_;
  control::WorkQueue::Lane& patch_lane_;
  decision::Decider decider_;
  PodSet<NoNotes> gated_;
  bool is_watching_ = false;
  bool may_have_labels_ = true;
  DaemonStore daemons_;
  kube::Watch watch_;  // Last, so that it ends first.
};

}  // namespace nodefit::steering
