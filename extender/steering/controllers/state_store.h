#pragma once

#include <atomic>
#include <cstdint>
#include <set>
#include <string>

#include "extender/control/context.h"
#include "extender/io/kube/reflector.h"
#include "extender/steering/controllers/metrics.h"
#include "extender/steering/model/state.h"

namespace nodefit::steering {

// Steering's ConfigMaps as a watch reports them, and the writes to them. Even the leader learns of
// its own writes from the watch, so all replicas act on what is really stored. Thread-safe.
class StateStore : public kube::Store {
 public:
  StateStore(const control::Context& context, std::string ns, Metrics& metrics);

  Published<State>& states() { return states_; }
  const std::string& ns() const { return ns_; }

  // Tries the call once, in the background. The caller asks again for as long as the state is not
  // as it should be. A repeat is dropped until a second after the attempt; then attempts() rises,
  // and changed() is sent.
  void Write(kube::Call call);
  uint64_t attempts() const { return attempts_; }
  Signal& changed() { return states_.changed(); }

  void BeginList() override { listed_ = {}; }
  void AddListed(absl::string_view json) override { Put(json, listed_); }
  void CommitList() override;
  void Apply(absl::string_view json, bool deleted) override;

 private:
  void Put(absl::string_view json, State& state);
  void Publish(State state);

  const control::Context context_;
  const std::string ns_;
  Metrics& metrics_;
  control::WorkQueue::Lane& lane_;
  Mutex mutex_;
  std::set<std::string> recent_writes_ ABSL_GUARDED_BY(mutex_);
  std::atomic<uint64_t> attempts_ = 0;
  matcher::FeaturePool pool_;
  Published<State> states_;
  State listed_;
};

}  // namespace nodefit::steering
