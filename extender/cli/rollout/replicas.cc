#include "extender/cli/rollout/replicas.h"

#include <cmath>

#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "extender/io/kube/pods.h"
#include "matcher/doc/documents.h"

namespace nodefit::reports {
namespace {

using Samples = std::vector<doctor::Sample>;

// A counter that has fallen was reset by a restart, and then all of it is new.
void SubtractCounters(const Samples& before, Samples& after) {
  std::map<std::pair<std::string, std::map<std::string, std::string>>, double> earlier;
  for (const doctor::Sample& sample : before) earlier[{sample.name, sample.labels}] = sample.value;
  Samples differences = after;
  for (doctor::Sample& sample : differences) {
    if (!absl::EndsWith(sample.name, "_total") && !absl::EndsWith(sample.name, "_bucket")) continue;
    sample.value -= earlier[{sample.name, sample.labels}];
    const bool counts_calls = absl::StartsWith(sample.name, "nodefit_request");
    if (sample.value < 0 && (counts_calls || sample.name == "nodefit_pool_rejections_total"))
      return;
  }
  after = std::move(differences);
}

std::optional<double> Percentile99(const std::map<double, double>& buckets) {
  if (buckets.empty() || buckets.rbegin()->second <= 0) return std::nullopt;
  for (const auto& [bound, count] : buckets) {
    if (count >= 0.99 * buckets.rbegin()->second) return bound;
  }
  return std::nullopt;
}

Replica Summarize(const std::string& name, const Samples& samples) {
  Replica replica{.name = name};
  std::map<double, double> buckets;
  for (const doctor::Sample& sample : samples) {
    if (!std::isfinite(sample.value)) continue;
    if (sample.name == "nodefit_config_info") replica.fingerprint = sample.Label("fingerprint");
    if (sample.name == "nodefit_config_valid") replica.config_valid = sample.value != 0;
    if (sample.name == "nodefit_index_synced") replica.synced = sample.value != 0;
    if (sample.name == "nodefit_rollout_state_healthy") replica.state_healthy = sample.value != 0;
    if (sample.name == "nodefit_isolated_pools") replica.isolated_pools = sample.value;
    if (sample.name == "nodefit_pool_rejections_total") {
      Rejections& counts =
          replica.rejections[{sample.Label("pool"), sample.Label("kubelet_minor")}];
      double& enforced = sample.Label("stage") == "update" ? counts.update : counts.filter;
      (sample.Label("mode") == "audit" ? counts.audit : enforced) += sample.value;
    }
    double bound = 0;
    if (sample.name == "nodefit_request_duration_seconds_bucket" &&
        sample.Label("verb") == "filter" && absl::SimpleAtod(sample.Label("le"), &bound) &&
        !std::isnan(bound)) {
      buckets[bound] = sample.value;
    }
  }
  if (!buckets.empty()) replica.filter_calls = buckets.rbegin()->second;
  replica.filter_p99_seconds = Percentile99(buckets);
  if (!replica.fingerprint.empty()) return replica;
  return {name, absl::InvalidArgumentError("the reply holds none of nodefit's metrics")};
}

}  // namespace

absl::StatusOr<std::vector<doctor::Endpoint>> FindReplicas(kube::ApiClient& api) {
  std::vector<doctor::Endpoint> endpoints;
  const auto add = [&](const doc::Value& pod) {
    const doc::Value& metadata = pod["metadata"];
    if (pod["status"]["phase"].text() != "Running" || !metadata["deletionTimestamp"].is_null()) {
      return;
    }
    const std::string& ns = metadata["namespace"].text();
    const std::string& name = metadata["name"].text();
    // In the chart, nodefit is a sidecar.
    for (const char* list : {"initContainers", "containers"}) {
      for (const doc::Value& container : pod["spec"][list].items()) {
        for (const doc::Value& port : container["ports"].items()) {
          if (port["name"].text() != "metrics") continue;
          return endpoints.push_back(
              {absl::StrCat(ns, "/", name),
               absl::StrCat(kube::CorePath(ns, "pods", name), ":",
                            net::Escape(port["containerPort"].text()), "/proxy/metrics")});
        }
      }
    }
  };
  const absl::Status status =
      kube::ListPods(api, {.labels = "app.kubernetes.io/name=nodefit"}, add);
  if (!status.ok()) return doc::WithContext("cannot look for replicas; try --replica", status);
  return endpoints;
}

std::vector<Replica> ReadReplicas(kube::ApiClient& api,
                                  const std::vector<doctor::Endpoint>& endpoints,
                                  absl::Duration window) {
  std::vector<absl::StatusOr<Samples>> before(endpoints.size(), Samples());
  if (window > absl::ZeroDuration() && !endpoints.empty()) {
    for (size_t i = 0; i < endpoints.size(); ++i) {
      before[i] = doctor::Scrape(api, endpoints[i], "nodefit_");
    }
    absl::SleepFor(window);
  }
  std::vector<Replica> replicas;
  for (size_t i = 0; i < endpoints.size(); ++i) {
    absl::StatusOr<Samples> samples =
        before[i].ok() ? doctor::Scrape(api, endpoints[i], "nodefit_") : before[i];
    if (!samples.ok()) {
      replicas.push_back({endpoints[i].name, samples.status()});
      continue;
    }
    SubtractCounters(*before[i], *samples);
    replicas.push_back(Summarize(endpoints[i].name, *samples));
  }
  return replicas;
}

std::optional<double> CountFilterCalls(kube::ApiClient& api,
                                       const std::vector<doctor::Endpoint>& endpoints) {
  if (endpoints.empty()) return std::nullopt;
  double calls = 0;
  for (const Replica& replica : ReadReplicas(api, endpoints, absl::ZeroDuration())) {
    if (!replica.error.ok()) return std::nullopt;
    calls += replica.filter_calls;
  }
  return calls;
}

}  // namespace nodefit::reports
