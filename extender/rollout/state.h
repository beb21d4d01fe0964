#pragma once

// Which pools are isolated, and the ConfigMap that says so. docs/reference/formats.md has the
// format.

#include <atomic>
#include <map>
#include <set>
#include <string>

#include "absl/status/statusor.h"
#include "extender/config/config.h"
#include "extender/io/kube/config_map.h"
#include "matcher/doc/value.h"

namespace nodefit::rollout {

struct PoolState {
  bool isolated() const { return !isolated_at.empty(); }
  bool operator==(const PoolState& other) const = default;

  std::string isolated_at;             // In RFC 3339.
  std::set<std::string> stale;         // The nodes that led to the isolation.
  std::set<std::string> acknowledged;  // Stale nodes that no longer count towards one.
};

// By pool. A pool of which there is nothing to say is left out.
using State = std::map<std::string, PoolState>;

std::set<std::string> IsolatedPools(const State& state);

// From and to a ConfigMap's `data`. FailedPrecondition for an unknown version of the format.
absl::StatusOr<State> ParseState(const doc::Value& data);
doc::Value StateAsData(const State& state);

// Reads and writes the ConfigMap. Errors name it. Thread-compatible.
class StateStore : public kube::ConfigMap {
 public:
  struct Stored {
    State state;
    doc::Value object;  // Null if there is no ConfigMap yet.
  };

  StateStore(kube::ApiClient& api, const config::Config& config,
             const std::atomic<bool>* cancelled = nullptr)
      : ConfigMap(api, config.rollout.state_namespace, config.rollout.state_name, cancelled) {}

  absl::StatusOr<Stored> Read(absl::Duration timeout = absl::Seconds(10)) const;
  // Aborted if someone else has written since `read`. Only a state that was understood can be
  // replaced, so an unknown format is never overwritten.
  absl::Status Replace(const Stored& read, const State& state) const {
    return Put(read.object, StateAsData(state));
  }
};

}  // namespace nodefit::rollout
