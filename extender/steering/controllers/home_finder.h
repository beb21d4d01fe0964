#pragma once

#include <atomic>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "extender/decision/verdicts/decider.h"
#include "extender/steering/controllers/context.h"
#include "extender/steering/controllers/labeller.h"
#include "extender/steering/model/demand.h"
#include "extender/steering/model/shortlist.h"

namespace nodefit::steering {

// Labelling thousands of nodes takes a minute. This finds one that fits a waiting Pod, suits its
// own rules and has room for it, and has that labelled first. With such a *home* to itself, the Pod
// neither preempts another nor has a pool grow. Thread-compatible.
class HomeFinder {
 public:
  // A smaller cluster is labelled about as soon.
  static constexpr size_t kLeastNodes = 50;

  struct Search {
    std::atomic<bool> has_ended = false;
    // To be read once it has ended: the home, and then the other nodes that must have their labels
    // before the Pod goes. Empty if no home was found.
    std::vector<std::string> nodes;
    Settler::Claim claim;
  };

  HomeFinder(const Context& context, Labeller& labeller);

  // Null if the Pod must wait for all labels. The search is given up when the result is dropped.
  // A home must get the `labels`.
  std::shared_ptr<const Search> Start(const SteeredPod& pod, const Demand& demand,
                                      const std::set<std::string>& labels,
                                      const decision::Decision& decision,
                                      const cluster::ViewPtr& view);
  // Sent when a search has ended.
  Signal& changed() { return changed_; }

 private:
  // What a search goes by.
  struct Seeker {
    std::string pod;  // See SteeredPod::with_own_rules.
    std::set<std::string> labels;
    decision::Requests requests;
    cluster::ViewPtr view;
    Shortlist shortlist;
    std::shared_ptr<const bool> ticket;
  };
  // A node that is full or given away.
  struct Taken {
    absl::Time until;
    std::optional<Neighbour> by;
  };

  // FailedPrecondition if a claim of the Pod's is about to be made or bound.
  absl::StatusOr<std::vector<std::string>> Find(Seeker seeker);
  absl::Status FollowVolumes(const doc::Value& pod, Shortlist& shortlist);
  absl::Status FollowNeighbours(const doc::Value& pod, Shortlist& shortlist);
  bool HasRoom(const matcher::Node& node, decision::Requests requests,
               const std::set<std::string>& ports);
  absl::StatusOr<doc::Value> Get(std::string path);

  const Context context_;
  Labeller& labeller_;
  control::WorkQueue::Lane& lane_;
  Signal changed_;
  decision::EligibilityCache eligibility_;
  // Each search that has not ended holds a copy, which counts them.
  const std::shared_ptr<const bool> ticket_ = std::make_shared<bool>();
  std::map<std::string, Taken> taken_;  // By node. Only the lane's tasks use it.
};

}  // namespace nodefit::steering
