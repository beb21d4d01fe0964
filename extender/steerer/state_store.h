#pragma once

#include <string>

#include "extender/base/loop.h"
#include "extender/controllers/context.h"
#include "extender/kube/reflector.h"
#include "extender/steerer/metrics.h"
#include "extender/steering/state.h"

namespace nodefit::steerer {

// Watches steering's ConfigMaps, and writes to them. Even the leader learns of its own writes from
// the watch, so all replicas act on what is really stored. Thread-safe.
class StateStore : private kube::Store {
 public:
  StateStore(const controllers::Context& context, std::string ns, Metrics& metrics);
  ~StateStore() override { loop_.Stop(); }

  Published<steering::State>& states() { return states_; }
  const std::string& ns() const { return ns_; }

  // Tries the call once, in the background. The caller asks again for as long as the state is not
  // as it should be, so a repeat within a second is dropped.
  void Write(kube::Call call);

 private:
  void BeginList() override { listed_ = {}; }
  void AddListed(absl::string_view json) override { Put(json, listed_); }
  void CommitList() override;
  void Apply(absl::string_view json, bool deleted) override;
  void Put(absl::string_view json, steering::State& state);
  void Publish(steering::State state);

  const controllers::Context context_;
  const std::string ns_;
  Metrics& metrics_;
  controllers::WorkQueue::Lane& lane_;
  absl::flat_hash_map<std::string, absl::Time> recent_writes_;  // Only the lane's tasks use it.
  matcher::FeaturePool pool_;
  Published<steering::State> states_;
  steering::State listed_;
  Loop loop_;
  kube::Reflector reflector_;
};

}  // namespace nodefit::steerer
