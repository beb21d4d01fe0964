#include "extender/decision/eligibility/requests.h"

#include <algorithm>
#include <limits>

#include "absl/strings/match.h"
#include "extender/cluster/allocatable.h"

namespace nodefit::decision {
namespace {

Requests AmountsIn(const doc::Value& map) {
  Requests amounts;
  for (const doc::Value& each : map.members())
    amounts[each.key()] = cluster::AmountOf(each.key(), each.text());
  return amounts;
}

// The API server takes a limit for the request where there is none.
Requests RequestsIn(const doc::Value& resources) {
  Requests requests = AmountsIn(resources["requests"]);
  requests.merge(AmountsIn(resources["limits"]));
  return requests;
}

void AddUp(Requests& total, const Requests& more) {
  for (const auto& [name, amount] : more) {
    int64_t& sum = total[name];
    sum += std::min(amount, std::numeric_limits<int64_t>::max() - sum);
  }
}

void RaiseTo(Requests& peak, const Requests& other) {
  for (const auto& [name, amount] : other) peak[name] = std::max(peak[name], amount);
}

}  // namespace

Requests RequestsOf(const doc::Value& spec) {
  Requests running;  // Sidecars, which keep running beside all that starts after them.
  Requests peak;
  for (const doc::Value& container : spec["initContainers"].items()) {
    Requests meanwhile = RequestsIn(container["resources"]);
    AddUp(meanwhile, running);
    RaiseTo(peak, meanwhile);
    if (container["restartPolicy"].text() == "Always") running = std::move(meanwhile);
  }
  for (const doc::Value& container : spec["containers"].items())
    AddUp(running, RequestsIn(container["resources"]));
  RaiseTo(peak, running);

  // The Pod's own limit stands for its request only where no container has one.
  Requests whole = AmountsIn(spec["resources"]["requests"]);
  whole.merge(peak);
  whole.merge(AmountsIn(spec["resources"]["limits"]));
  AddUp(whole, AmountsIn(spec["overhead"]));
  std::erase_if(whole, [](const auto& each) { return each.second == 0; });
  return whole;
}

bool IsExtendedResource(absl::string_view name) {
  return absl::StrContains(name, '/') && !absl::StrContains(name, "kubernetes.io/");
}

}  // namespace nodefit::decision
