#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "absl/time/time.h"
#include "extender/control/controller.h"

namespace nodefit::monitors {

// Warns, with an Event, each running Pod whose node has changed so that it no longer fits. It
// lists a node's Pods only when that node changes, and evicts nothing.
class DriftMonitor : public control::Controller {
 public:
  explicit DriftMonitor(const control::Context& context);

 private:
  // A node that has changed, and whose Pods have not been looked at since.
  struct ChangedNode {
    std::vector<matcher::Node> earlier;  // Its states since it was last inspected, oldest first.
    absl::Time due;
    int attempts = 0;
  };

  absl::Duration Reconcile() override;
  void NoteChanges(const matcher::Snapshot& before, const matcher::Snapshot& after);
  // Returns false if it could not tell for some Pod yet.
  bool Inspect(const std::vector<matcher::Node>& earlier, const matcher::Node& after,
               const cluster::View& view);

  const control::Context context_;
  metrics::Counter& drifted_;
  metrics::Counter& given_up_;
  std::shared_ptr<const matcher::Snapshot> seen_;
  std::map<std::string, ChangedNode> changed_;
  absl::Time next_inspection_;
};

}  // namespace nodefit::monitors
