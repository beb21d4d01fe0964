#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/status/statusor.h"
#include "extender/decision/verdicts/decider.h"
#include "extender/scheduler/request.h"

namespace nodefit::scheduler {

// Decides on the Pod of a request. Between two calls the code that does so leaves the processor's
// caches, which makes it cost several times what it does in a loop. So a Pod that differs from an
// earlier one only in its identity gets that one's decision, if all else that went into it still
// stands. Thread-compatible.
class ReplicaMemo {
 public:
  // What a verb answers by. It is valid until the memo or its decider is used again.
  struct Ruling {
    decision::Pod pod;
    decision::Tags tags;
    decision::Decision decision;
    std::vector<uint8_t> scores;  // Decision::EnforcedScores(), once prioritize has filled it.
  };

  ReplicaMemo(decision::Decider& decider, images::ImageSource& images)
      : decider_(decider), images_(images) {}

  // A Pod that is `being_placed` may be held for its tags; see decision::TagsForScheduling().
  absl::StatusOr<Ruling*> RuleOn(NodesRequest& request, const cluster::View& view,
                                 bool being_placed);
  // Forgets what that view outdates.
  void Follow(const cluster::View& view);
  // Frees the ruling that was not kept, which may be large.
  void Release() { passing_ = nullptr; }

  uint64_t hits() const { return hits_; }

 private:
  class Recorder;
  struct LookUp {
    images::ImageKey key;
    images::Requester requester;
    images::ImageState state;
  };
  struct Entry {
    Ruling ruling;
    std::vector<LookUp> look_ups;
    uint64_t index_version;
  };

  Entry* Recall(const NodesRequest& request, bool being_placed);
  bool HoldsForReplicas(const Ruling& ruling, const PodIdentity& identity) const;

  decision::Decider& decider_;
  images::ImageSource& images_;
  cluster::View view_;
  absl::flat_hash_map<std::string, std::unique_ptr<Entry>> entries_;  // By the Pod's outline.
  size_t bytes_ = 0;
  std::unique_ptr<Entry> passing_;  // The latest, if it is not among those.
  uint64_t hits_ = 0;
};

}  // namespace nodefit::scheduler
