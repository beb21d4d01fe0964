#pragma once

#include <atomic>
#include <map>
#include <memory>
#include <string>

#include "extender/decision/verdicts/decider.h"
#include "extender/steering/controllers/context.h"
#include "extender/steering/controllers/labeller.h"
#include "extender/steering/model/demand.h"

namespace nodefit::steering {

// Labelling thousands of nodes takes a minute. This finds one that fits a waiting Pod and has room
// for it, and has that labelled first. With such a *home* to itself, the Pod neither preempts
// another nor has a pool grow. Thread-compatible.
class HomeFinder {
 public:
  // A smaller cluster is labelled about as soon.
  static constexpr size_t kLeastNodes = 50;

  struct Search {
    std::atomic<bool> has_ended = false;
    std::string home;  // To be read once it has ended. Empty if none was found.
  };

  HomeFinder(const Context& context, Labeller& labeller);

  // Null if the Pod must wait for all labels. The search is given up when the result is dropped.
  std::shared_ptr<const Search> Start(const SteeredPod& pod, const Demand& demand,
                                      const decision::Decision& decision,
                                      const cluster::ViewPtr& view);
  // Sent when a search has ended.
  Signal& changed() { return changed_; }

 private:
  std::string Find(const matcher::Bitmap& candidates, const decision::Requests& requests,
                   const matcher::Snapshot& index);
  bool HasRoom(const matcher::Node& node, decision::Requests requests);

  const Context context_;
  Labeller& labeller_;
  control::WorkQueue::Lane& lane_;
  Signal changed_;
  decision::EligibilityCache eligibility_;
  // The nodes that are full or given away, and until when. Only the lane's tasks use it.
  std::map<std::string, absl::Time> taken_;
};

}  // namespace nodefit::steering
