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
  if (const Value& run = status["state"]["running"];
      run.is_map() && status["ready"].AsBool() == true) {
    // Only a file that somebody has written or cut down says no time.
    const absl::Time started =
        ParseTimestamp(run["startedAt"].text()).value_or(absl::InfinitePast());
    state.healthy_at = std::max(started, all_ready_since) + kHealthyAfter;
    return state;
  }
  const Value& ended = status["state"]["terminated"];
  const Value& last = ended.is_null() ? status["lastState"]["terminated"] : ended;
  state.crashes = last["exitCode"].AsInteger().value_or(0) != 0;
  return state;
}

}  // namespace

void ForEachContainer(const Value& pod, absl::FunctionRef<void(const ContainerRef&)> visit) {
  const absl::Time all_ready_since = AllReadySince(pod["status"]);
  const Value none;
  for (const bool is_init : {false, true}) {
    const std::vector<Value>& statuses =
        pod["status"][is_init ? "initContainerStatuses" : "containerStatuses"].items();
    for (const Value& spec : pod["spec"][is_init ? "initContainers" : "containers"].items()) {
      const auto found = std::ranges::find_if(
          statuses, [&](const Value& each) { return each["name"].text() == spec["name"].text(); });
      const Value& status = found != statuses.end() ? *found : none;
      visit({spec, status, is_init, StateIn(status, all_ready_since)});
    }
  }
}

std::vector<ContainerState> ContainerState::AllOf(const Value& pod) {
  std::vector<ContainerState> states;
  ForEachContainer(pod, [&](const ContainerRef& each) { states.push_back(each.state); });
  return states;
}

void ContainerState::Select(doc::Selection& fields) {
  fields.Add("spec.containers|initContainers.name");
  fields.Add("status.conditions.type|status|lastTransitionTime");
  fields.Add("status.containerStatuses|initContainerStatuses.name|imageID|ready|state|lastState");
}

}  // namespace nodefit::decision
