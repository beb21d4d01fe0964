#include "extender/cli/doctor/feature_gate.h"

#include <unistd.h>

#include <algorithm>
#include <future>
#include <set>
#include <system_error>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "extender/cluster/view.h"
#include "extender/io/kube/pods.h"
#include "matcher/base/text.h"
#include "matcher/features/version.h"

namespace nodefit::doctor {
namespace {

ComponentGate ReadGate(kube::ApiClient& api, const Endpoint& endpoint) {
  const absl::StatusOr<std::vector<Sample>> samples = Scrape(api, endpoint, "kubernetes_");
  if (!samples.ok()) return {endpoint.name, {}, std::string(samples.status().message())};
  std::optional<matcher::Version> version;
  for (const Sample& sample : *samples) {
    if (sample.name == "kubernetes_feature_enabled" &&
        sample.Label("name") == "NodeDeclaredFeatures") {
      return {endpoint.name, sample.value != 0};
    }
    if (sample.name == "kubernetes_build_info") {
      version = matcher::Version::Parse(sample.Label("git_version"));
    }
  }
  if (version && *version < matcher::Version{.numbers = {1, 35, 0}}) {
    return {endpoint.name, false, "its version has no such gate"};
  }
  if (version && *version >= matcher::Version{.numbers = {1, 37, 0}}) {
    return {endpoint.name, true, "its version always has the feature"};
  }
  return {endpoint.name, {}, "its metrics do not name the gate"};
}

// Managed control planes have none. Without permission to list them, none is known either.
void AddSchedulers(kube::ApiClient& api, std::vector<Endpoint>& endpoints) {
  const auto add = [&](const doc::Value& pod) {
    const std::string& name = pod["metadata"]["name"].text();
    endpoints.push_back({"kube-scheduler " + name,
                         absl::StrCat(kube::CorePath("kube-system", "pods"),
                                      "/https:", net::Escape(name), ":10259/proxy/metrics")});
  };
  kube::ListPods(api, {.ns = "kube-system", .labels = "component=kube-scheduler"}, add)
      .IgnoreError();
}

void AddKubelets(const matcher::Snapshot& index, const std::vector<std::string>& pools,
                 std::vector<Endpoint>& endpoints) {
  std::set<std::pair<absl::string_view, absl::string_view>> groups;
  matcher::ForEachSlot(index.Occupied(), [&](matcher::Slot slot) {
    const matcher::Node& node = index.node(slot);
    const absl::string_view pool = cluster::PoolOf(node);
    if (!pools.empty() && std::find(pools.begin(), pools.end(), pool) == pools.end()) return;
    if (!cluster::HasTrustFlag(node, "ready")) return;
    if (!groups.emplace(pool, cluster::KubeletMinorOf(node)).second) return;
    endpoints.push_back({"kubelet " + node.name,
                         absl::StrCat("/api/v1/nodes/", net::Escape(node.name), "/proxy/metrics")});
  });
}

}  // namespace

absl::StatusOr<std::vector<Endpoint>> ParseComponents(const std::vector<std::string>& flags) {
  std::vector<Endpoint> endpoints;
  for (const std::string& flag : flags) {
    const size_t equals = flag.find('=');
    if (equals == 0 || equals == std::string::npos || equals + 1 == flag.size()) {
      return absl::InvalidArgumentError("--component takes NAME=URL or NAME=FILE, not " +
                                        Quoted(flag));
    }
    endpoints.push_back(Endpoint::FromUser(flag.substr(0, equals), flag.substr(equals + 1)));
    const std::string& place = endpoints.back().place;
    // Only looked at, not read: it may be a pipe.
    if (endpoints.back().kind == Endpoint::Kind::kFile && place != "-" &&
        access(place.c_str(), R_OK) != 0) {
      return absl::NotFoundError(absl::StrCat("--component: ", Printable(place), ": ",
                                              std::generic_category().message(errno)));
    }
  }
  return endpoints;
}

std::vector<ComponentGate> ReadGates(kube::ApiClient& api, const matcher::Snapshot& index,
                                     const std::vector<std::string>& pools,
                                     const std::vector<Endpoint>& extra) {
  std::vector<Endpoint> endpoints = {{"kube-apiserver", "/metrics"}};
  AddSchedulers(api, endpoints);
  endpoints.insert(endpoints.end(), extra.begin(), extra.end());
  AddKubelets(index, pools, endpoints);

  // Unreachable kubelets wait out their timeouts side by side.
  constexpr size_t kAtOnce = 16;
  std::vector<ComponentGate> gates;
  std::vector<std::future<ComponentGate>> reads;
  for (size_t i = 0; i < endpoints.size(); ++i) {
    while (reads.size() < std::min(i + kAtOnce, endpoints.size())) {
      reads.push_back(std::async(std::launch::async, ReadGate, std::ref(api),
                                 std::cref(endpoints[reads.size()])));
    }
    gates.push_back(reads[i].get());
  }
  if (std::none_of(gates.begin(), gates.end(), [](const ComponentGate& gate) {
        return absl::StrContains(gate.component, "scheduler");
      })) {
    gates.push_back({"kube-scheduler", {}, "no Pod of it was found in kube-system"});
  }
  return gates;
}

std::string DescribeDisagreement(const std::vector<ComponentGate>& gates) {
  std::vector<absl::string_view> on;
  std::vector<absl::string_view> off;
  for (const ComponentGate& gate : gates) {
    if (gate.enabled) (*gate.enabled ? on : off).emplace_back(gate.component);
  }
  if (on.empty() || off.empty()) return "";
  return absl::StrCat("on in ", absl::StrJoin(on, ", "), "; off in ", absl::StrJoin(off, ", "));
}

}  // namespace nodefit::doctor
