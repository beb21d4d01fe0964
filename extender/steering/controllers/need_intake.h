#pragma once

#include <map>
#include <string>

#include "absl/status/status.h"
#include "extender/steering/controllers/context.h"
#include "extender/steering/model/state.h"

namespace nodefit::steering {

// Saves the needs that gated Pods bring, as far as `steering.maxNeeds` allows. Thread-compatible.
class NeedIntake {
 public:
  explicit NeedIntake(const Context& context) : context_(context) {}

  // Sets the need on its way to being ready, and may be called until it is. An error says why it
  // will not be. REQUIRES: this replica leads, and the state is listed.
  absl::Status Request(const matcher::Need& need, const std::string& ns, const State& state,
                       const config::Config& config);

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
