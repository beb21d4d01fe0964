#pragma once

#include <map>
#include <string>
#include <vector>

#include "extender/base/loop.h"
#include "extender/base/published.h"
#include "extender/images/image_source.h"
#include "extender/metrics/registry.h"
#include "extender/pods/events.h"

namespace nodefit::pods {

// Warns, with an Event, each running Pod whose node has changed so that it no longer fits. It
// lists a node's Pods only when that node changes, and evicts nothing.
class DriftMonitor {
 public:
  DriftMonitor(kube::ApiClient& api, Published<cluster::View>& views, images::ImageSource& images,
               EventRecorder& events, metrics::Registry& registry);

 private:
  struct Suspect {
    std::vector<matcher::Node> earlier;  // Its states since it was last inspected, oldest first.
    absl::Time due;
    int attempts = 0;
  };

  absl::Duration Step();
  void NoteChanges(const matcher::Snapshot& before, const matcher::Snapshot& after);
  // Returns false if it could not tell for some Pod yet.
  bool Inspect(const std::vector<matcher::Node>& earlier, const matcher::Node& after,
               const cluster::View& view);

  kube::ApiClient& api_;
  Published<cluster::View>& views_;
  images::ImageSource& images_;
  EventRecorder& events_;
  metrics::Counter& drifted_;
  std::shared_ptr<const matcher::Snapshot> seen_;
  std::map<std::string, Suspect> suspects_;
  absl::Time next_inspection_;
  Loop loop_;
};

}  // namespace nodefit::pods
