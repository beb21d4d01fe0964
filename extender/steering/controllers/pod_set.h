#pragma once

#include <map>
#include <optional>
#include <string>
#include <utility>

#include "absl/container/flat_hash_set.h"
#include "extender/io/system/inbox.h"
#include "extender/steering/model/steered_pod.h"

namespace nodefit::steering {

// The Pods that one controller looks after, each with that controller's `Notes`. A watch's thread
// may call Put() and Forget(), and the controller's task all else.
template <typename Notes>
class PodSet {
 public:
  struct Entry {
    SteeredPod pod;
    bool is_news = true;  // It has changed since the controller last cleared this.
    Notes notes;
  };

  void Put(SteeredPod pod) {
    std::string uid = pod.pod.uid;
    members_.insert(uid);
    changes_.Post({std::move(uid), std::move(pod)});
  }
  // Returns whether it was in the set.
  bool Forget(const std::string& uid) {
    return members_.erase(uid) != 0 && changes_.Post({uid, std::nullopt});
  }

  // By uid, with the changes so far applied.
  std::map<std::string, Entry>& Current() {
    for (auto& [uid, pod] : changes_.TakeAll()) {
      if (!pod) {
        entries_.erase(uid);
        continue;
      }
      Entry& entry = entries_[uid];
      entry.pod = *std::move(pod);
      entry.is_news = true;
    }
    return entries_;
  }

 private:
  absl::flat_hash_set<std::string> members_;  // As the watch sees them.
  Inbox<std::pair<std::string, std::optional<SteeredPod>>> changes_;
  std::map<std::string, Entry> entries_;
};

}  // namespace nodefit::steering
