#pragma once

#include <map>
#include <set>
#include <string>

#include "absl/status/status.h"
#include "extender/steering/controllers/context.h"
#include "extender/steering/model/state.h"

namespace nodefit::steering {

// What the gated Pods are waiting for.
struct Wishes {
  bool operator==(const Wishes& other) const = default;

  std::set<std::string> keys;        // Of their needs.
  std::set<std::string> namespaces;  // Those that have a need for which there is no room.
};

// Whether the namespace has used up its own share of `steering.maxNeeds`, for needs of that sort.
bool HasUsedItsShare(const std::string& ns, bool of_presumed, const State& state,
                     const config::Config& config);

// Saves the needs that Pods bring, as far as `steering.maxNeeds` allows. Thread-compatible.
class NeedIntake {
 public:
  explicit NeedIntake(const Context& context) : context_(context) {}

  // Sets the need on its way to being ready, and may be called until it is. An error says why it
  // will not be: ResourceExhausted if there is no room. REQUIRES: this replica leads, and the state
  // is listed.
  absl::Status Request(const matcher::Need& need, const std::string& ns, bool is_open,
                       const State& state, const config::Config& config);

 private:
  // A write that the watch has not shown yet.
  struct Unconfirmed {
    SavedNeed saved;
    absl::Time sent;
    absl::Status problem;  // If so, nothing was sent.
  };

  absl::Status CheckRoom(const SavedNeed& wanted, const State& state,
                         const config::Config& config) const;

  const Context context_;
  std::map<std::string, Unconfirmed> unconfirmed_;  // By key.
};

}  // namespace nodefit::steering
