#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "extender/control/manager.h"
#include "extender/steering/controllers/context.h"
#include "extender/steering/controllers/residents.h"
#include "test/extender/fake_clock.h"
#include "test/extender/world.h"

namespace nodefit::test {

// Steering's controllers on one thread, under a fake clock. The API server is a fake too: it keeps
// objects by their path, applies merge patches, minds resource versions, and reports each change at
// once. test/e2e holds the same controllers against a real one.
class SteeredWorld : private kube::ApiClient {
 public:
  static constexpr const char* kLeasePath =
      "/apis/coordination.k8s.io/v1/namespaces/nodefit/leases/nodefit-steering";

  // `steering_keys` is the inside of a YAML flow map. No image is looked up.
  explicit SteeredWorld(absl::string_view steering_keys = "");
  ~SteeredWorld() override;

  // Runs all that falls due within that time. Returns how many tasks that were.
  int Pass(absl::Duration time);

  // Without `modules`, NFD has not described it. `spec` is YAML, and `labels` the inside of a map.
  void AddNode(const std::string& name, const std::optional<std::vector<std::string>>& modules,
               absl::string_view spec = "{}",
               absl::string_view labels = "eks.amazonaws.com/nodegroup: a");
  // What NFD says of a node changes.
  void LoadModules(const std::string& node, const std::vector<std::string>& modules);
  // Has the Pods of `ns` need that module. `keys` are more of the ImageRequirement's spec.
  void Require(const std::string& ns, const std::string& module, absl::string_view keys = "");
  // `metadata` and `spec` are more members of those, in YAML, each with a comma after it.
  void AddGatedPod(const std::string& ns, const std::string& name, absl::string_view metadata = "",
                   absl::string_view spec = "");
  // Its container is Ready from now on.
  void Run(const std::string& ns, const std::string& name, const std::string& node);
  void MarkUnschedulable(const std::string& ns, const std::string& name);
  void Put(const std::string& path, doc::Value object);
  void Delete(const std::string& path);

  const doc::Value& Pod(const std::string& ns, const std::string& name) const;
  // The nodes that its affinity admits.
  std::vector<std::string> NodesFor(const std::string& ns, const std::string& name) const;
  // The reason of nodefit's condition on the Pod, or empty.
  std::string ConditionOf(const std::string& ns, const std::string& name) const;
  // The values of steering's labels on the node, and "tainted" if it is.
  std::vector<std::string> MarksOf(const std::string& node) const;
  steering::StatePtr state() { return store_.states().Latest(); }

  std::vector<std::string> calls;  // Such as "PATCH /api/v1/nodes/a". Not those for the Lease.
  // Sees each call first, and gives an HTTP status to refuse it with, or 0.
  std::function<int(const kube::Call&)> refuse = [](const kube::Call& /*call*/) { return 0; };

 private:
  absl::StatusOr<net::Response> Send(const kube::Call& call) override;
  doc::Value ListAt(absl::string_view path, absl::string_view query) const;
  void Report(const std::string& path, const doc::Value& object, bool deleted);
  void PublishView();

  FakeClock clock_;
  World world_;
  std::map<std::string, doc::Value> objects_;
  int64_t version_ = 0;
  metrics::Registry registry_;
  Published<cluster::View> views_;
  images::ImageStore images_;
  decision::SlowLane slow_lane_{registry_};
  steering::Metrics metrics_{registry_};
  steering::Residents residents_;
  control::Manager manager_;
  control::Leadership& leadership_;
  steering::StateStore store_;
  steering::Conditions conditions_;
};

}  // namespace nodefit::test
