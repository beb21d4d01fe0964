#include "extender/decision/pods/container_state.h"

#include <algorithm>

#include "matcher/base/timestamp.h"

namespace nodefit::decision {
namespace {

using doc::Value;

// A container's status does not say since when it is Ready, but the Pod's does of all together.
absl::Time AllReadySince(const Value& status) {
  for (const Value& condition : status["conditions"].items()) {
    if (condition["type"].text() == "ContainersReady" && condition["status"].text() == "True")
      return ParseTimestamp(condition["lastTransitionTime"].text()).value_or(absl::InfinitePast());
  }
  return absl::InfinitePast();
}

ContainerState StateIn(const Value& status, absl::Time all_ready_since) {
  ContainerState state;
  const std::string& image = status["imageID"].text();
  if (const size_t at = image.find('@'); at != std::string::npos)
    state.digest = image.substr(at + 1);
  const auto started = ParseTimestamp(status["state"]["running"]["startedAt"].text());
  if (started && status["ready"].AsBool() == true) {
    state.healthy_at = std::max(*started, all_ready_since) + kHealthyAfter;
    return state;
  }
  const Value& ended = status["state"]["terminated"];
  const Value& last = ended.is_null() ? status["lastState"]["terminated"] : ended;
  state.crashes = last["exitCode"].AsInteger().value_or(0) != 0;
  return state;
}

}  // namespace

std::vector<ContainerState> ContainerState::AllOf(const Value& pod) {
  const absl::Time all_ready_since = AllReadySince(pod["status"]);
  std::vector<ContainerState> states;
  for (const auto& [specs, statuses] : {std::pair("containers", "containerStatuses"),
                                        {"initContainers", "initContainerStatuses"}}) {
    for (const Value& container : pod["spec"][specs].items()) {
      ContainerState& state = states.emplace_back();
      for (const Value& status : pod["status"][statuses].items()) {
        if (status["name"].text() == container["name"].text())
          state = StateIn(status, all_ready_since);
      }
    }
  }
  return states;
}

void ContainerState::Select(doc::Selection& fields) {
  fields.Add("spec.containers|initContainers.name");
  fields.Add("status.conditions.type|status|lastTransitionTime");
  fields.Add("status.containerStatuses|initContainerStatuses.name|imageID|ready|state|lastState");
}

}  // namespace nodefit::decision
