#include "extender/cli/rollout/probe.h"

#include <atomic>
#include <csignal>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "extender/io/system/pacing.h"
#include "matcher/base/status_macros.h"
#include "matcher/base/text.h"
#include "matcher/doc/documents.h"
#include "matcher/doc/json.h"
#include "matcher/features/names.h"

namespace nodefit::reports {
namespace {

using doc::Value;

// It meets the `restricted` Pod Security Standard.
constexpr const char* kProbeTemplate = R"({
  "metadata": {"generateName": "nodefit-probe-",
               "labels": {"app.kubernetes.io/name": "nodefit-probe"}},
  "spec": {"restartPolicy": "Never", "activeDeadlineSeconds": 60,
           "terminationGracePeriodSeconds": 0, "automountServiceAccountToken": false,
           "securityContext": {"runAsNonRoot": true, "runAsUser": 65535,
                               "seccompProfile": {"type": "RuntimeDefault"}}},
  "container": {"name": "probe",
                "securityContext": {"allowPrivilegeEscalation": false,
                                    "capabilities": {"drop": ["ALL"]}}}})";

std::atomic<bool> probe_interrupted = false;

void NoteInterrupt(int /*signal*/) { probe_interrupted = true; }

Value ListOf(Value item) {
  Value list = Value::List();
  list.Append(std::move(item));
  return list;
}

// Selects the nodes that are in the pool by the same label as `member`.
Value PoolAffinity(const matcher::Node& member, const config::Config& config) {
  Value terms = Value::List();
  for (const std::string& label : config.rollout.pool_labels) {
    const std::string value(member.features.Attribute(matcher::kNodeLabels, label));
    Value term = Value::Map().SetText("key", label);
    term.SetText("operator", value.empty() ? "DoesNotExist" : "In");
    if (!value.empty()) term.Set("values", Value::Strings({value}));
    terms.Append(std::move(term));
    if (!value.empty()) break;
  }
  if (terms.items().empty()) return {};
  const Value selector =
      Value::Map().Set("nodeSelectorTerms", ListOf(Value::Map().Set("matchExpressions", terms)));
  return Value::Map().Set(
      "nodeAffinity", Value::Map().Set("requiredDuringSchedulingIgnoredDuringExecution", selector));
}

// For the taints that reserve a pool, but not those that mark a node as unusable.
Value PoolTolerations(const Value& member) {
  Value tolerations = Value::List();
  for (const Value& taint : member["spec"]["taints"].items()) {
    if (absl::StartsWith(taint["key"].text(), "node.kubernetes.io/")) continue;
    tolerations.Append(Value::Map().Set("key", taint["key"]).SetText("operator", "Exists"));
  }
  return tolerations;
}

class Prober {
 public:
  Prober(const RolloutSession& session, const ProbeOptions& options)
      : session_(session),
        options_(options),
        config_(*session.view->config),
        ns_(options.ns.empty() ? session.api().connection().default_namespace : options.ns) {}

  absl::StatusOr<std::vector<Probe>> Run(const std::vector<std::string>& pools) {
    if (config_.IsExempt(ns_)) {
      return absl::InvalidArgumentError(
          absl::StrCat("the namespace ", Quoted(ns_), " is exempt; choose a --probe-namespace"));
    }
    absl::Status status;
    for (size_t i = 0; i < pools.size() && status.ok() && !probe_interrupted; ++i) {
      status = Create(pools[i]);
    }
    if (status.ok()) status = Await();
    NODEFIT_RETURN_IF_ERROR(RemoveAll());
    if (probe_interrupted) return absl::CancelledError("interrupted; the probes were removed");
    if (!status.ok()) return doc::WithContext("cannot probe", status);
    return probes_;
  }

 private:
  // REQUIRES: the pool has a node.
  const matcher::Node& MemberOf(const std::string& pool) const {
    const matcher::Snapshot& index = *session_.view->index;
    matcher::Slot member = matcher::kNoSlot;
    matcher::ForEachSlot(index.Occupied(), [&](matcher::Slot slot) {
      if (cluster::PoolOf(index.node(slot)) != pool) return;
      if (member == matcher::kNoSlot || Declares(index.node(slot), options_.feature)) member = slot;
    });
    return index.node(member);
  }

  absl::Status Create(const std::string& pool) {
    const matcher::Node& member = MemberOf(pool);
    NODEFIT_ASSIGN_OR_RETURN(const Value node,
                             session_.api().Get("/api/v1/nodes/" + net::Escape(member.name)));
    NODEFIT_ASSIGN_OR_RETURN(const Value parts, doc::ParseJson(kProbeTemplate));
    Value metadata = parts["metadata"];
    metadata.Set("annotations",
                 Value::Map().SetText(decision::kDeclaredAnnotation, options_.feature));
    Value container = parts["container"];
    Value spec = parts["spec"];
    spec.Set("containers", ListOf(container.SetText("image", options_.image)));
    spec.Set("affinity", PoolAffinity(member, config_)).Set("tolerations", PoolTolerations(node));
    const bool by_config = options_.scheduler.empty() && !config_.scheduler_names.empty();
    spec.SetText("schedulerName", by_config ? config_.scheduler_names[0] : options_.scheduler);
    Value pod = Value::Map().SetText("apiVersion", "v1").SetText("kind", "Pod");
    pod.Set("metadata", std::move(metadata)).Set("spec", std::move(spec));
    NODEFIT_ASSIGN_OR_RETURN(
        const Value created,
        session_.api().Do(
            {.method = "POST", .path = kube::CorePath(ns_, "pods"), .body = doc::ToJson(pod)}));
    names_.push_back(created["metadata"]["name"].text());
    probes_.push_back({pool, "", "no scheduler looked at it"});
    return absl::OkStatus();
  }

  absl::Status Await() {
    const absl::Time deadline = SteadyNow() + options_.timeout;
    while (true) {
      bool waiting = false;
      for (size_t i = 0; i < probes_.size(); ++i) {
        if (!probes_[i].node.empty()) continue;
        NODEFIT_ASSIGN_OR_RETURN(const Value pod,
                                 session_.api().Get(kube::CorePath(ns_, "pods", names_[i])));
        Observe(pod, probes_[i]);
        waiting |= probes_[i].node.empty();
      }
      if (!waiting || probe_interrupted || SteadyNow() >= deadline) return absl::OkStatus();
      absl::SleepFor(absl::Milliseconds(250));
    }
  }

  void Observe(const Value& pod, Probe& probe) const {
    probe.node = pod["spec"]["nodeName"].text();
    if (probe.node.empty()) {
      for (const Value& condition : pod["status"]["conditions"].items()) {
        if (condition["type"].text() == "PodScheduled") probe.problem = condition["message"].text();
      }
      return;
    }
    const matcher::Snapshot& index = *session_.view->index;
    const matcher::Slot slot = index.Find(probe.node);
    if (slot == matcher::kNoSlot) {
      probe.problem = "the node is new; probe again";
    } else if (!Declares(index.node(slot), options_.feature)) {
      probe.problem = "the node does not declare " + options_.feature;
    } else {
      probe.problem = cluster::HasTrustFlag(index.node(slot), "stale") ? "the node is stale" : "";
    }
  }

  absl::Status RemoveAll() const {
    absl::Status result;
    for (const std::string& name : names_) {
      const absl::Status status =
          session_.api()
              .Do({.method = "DELETE",
                   .path = kube::CorePath(ns_, "pods", name) + "?gracePeriodSeconds=0"})
              .status();
      if (status.ok() || absl::IsNotFound(status)) continue;
      result.Update(
          doc::WithContext(absl::StrCat("cannot remove the Pod ", ns_, "/", name), status));
    }
    return result;
  }

  const RolloutSession& session_;
  const ProbeOptions& options_;
  const config::Config& config_;
  std::string ns_;
  std::vector<std::string> names_;  // Of the Pod of each probe.
  std::vector<Probe> probes_;
};

}  // namespace

absl::StatusOr<std::vector<Probe>> RunProbes(const RolloutSession& session,
                                             const std::vector<std::string>& pools,
                                             const ProbeOptions& options) {
  const auto on_interrupt = std::signal(SIGINT, NoteInterrupt);
  const auto on_terminate = std::signal(SIGTERM, NoteInterrupt);
  const auto on_hang_up = std::signal(SIGHUP, NoteInterrupt);
  absl::StatusOr<std::vector<Probe>> probes = Prober(session, options).Run(pools);
  std::signal(SIGINT, on_interrupt);
  std::signal(SIGTERM, on_terminate);
  std::signal(SIGHUP, on_hang_up);
  return probes;
}

}  // namespace nodefit::reports
