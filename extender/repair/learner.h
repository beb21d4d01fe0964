#pragma once

#include "extender/control/controller.h"
#include "extender/control/write_log.h"
#include "extender/repair/pod_watch.h"

namespace nodefit::repair {

// Keeps the stored lessons equal to what the cluster's containers teach. Every replica does so, and
// the API server lets the first write win.
class Learner : public control::Controller {
 public:
  // `ns` is that of the ConfigMap.
  Learner(const control::Context& context, PodWatch& pods, control::WriteLog& writes,
          const std::string& ns);

 private:
  absl::Duration Reconcile() override;

  const control::Context context_;
  PodWatch& pods_;
  control::WriteLog& writes_;
  const std::string ns_;
  metrics::Counter& left_out_;
  absl::Time next_pass_ = absl::InfinitePast();
  int failures_ = 0;
};

}  // namespace nodefit::repair
