#include "extender/cli/doctor/checkup.h"

#include <algorithm>
#include <iterator>
#include <map>

#include "absl/strings/str_cat.h"
#include "extender/cli/doctor/dry_run.h"
#include "extender/cli/doctor/examiner.h"
#include "extender/cli/doctor/feature_gate.h"
#include "extender/cli/doctor/steering.h"
#include "extender/cli/doctor/versions.h"
#include "extender/cluster/source.h"
#include "matcher/base/status_macros.h"
#include "matcher/base/text.h"
#include "matcher/doc/documents.h"
#include "matcher/doc/json.h"
#include "matcher/features/names.h"

namespace nodefit::doctor {
namespace {

using Level = Finding::Level;

Finding CheckVersion(const char* check, const std::string& subject, absl::string_view text) {
  const std::optional<matcher::Version> version = matcher::Version::Parse(text);
  const std::string is = absl::StrCat(subject, ": ", text);
  if (!version) {
    return {check, Level::kUnknown, is, "nothing says whether it is supported",
            "look the version up, and compare it with " + SupportWindow()};
  }
  const Support support = SupportOf(*version);
  const std::string within = absl::StrCat(is, ", within ", SupportWindow());
  using enum Support::Standing;
  if (support.standing == kRunOnServers) return {check, Level::kOk, within};
  if (support.standing == kTestedByShapes) {
    return {check, Level::kOk, within + " (tested by object shapes)"};
  }
  if (support.standing == kTooNew) {
    return {check, Level::kWarning, absl::StrCat(is, ", newer than ", SupportWindow()),
            support.loses, "upgrade nodefit, or begin with `mode: Audit`"};
  }
  return {check, Level::kFailure, absl::StrCat(is, ", older than ", SupportWindow()), support.loses,
          "upgrade to " + SupportWindow()};
}

void CheckServer(const cluster::ServerVersion& server, std::vector<Finding>& findings) {
  const std::string& emulated = server.emulated;
  findings.push_back(CheckVersion(
      "server-version", "the API server",
      emulated.empty() ? server.binary
                       : absl::StrCat(emulated, " (emulated by ", server.binary, ")")));
  if (emulated.empty()) return;
  findings.push_back(
      {"emulated-version", Level::kWarning,
       absl::StrCat("the API server is ", server.binary, " but emulates ", emulated),
       "a kube-scheduler that does not emulate the same waits for APIs that are not served, and "
       "binds nothing",
       absl::StrCat("while this lasts, set the chart's scheduler.emulatedVersion=", emulated,
                    ", or give your own kube-scheduler --emulated-version=", emulated)});
}

void CheckKubelets(const matcher::Snapshot& index, std::vector<Finding>& findings) {
  std::map<absl::string_view, size_t> minors;
  matcher::ForEachSlot(index.Occupied(), [&](matcher::Slot slot) {
    ++minors[cluster::KubeletMinorOf(index.node(slot))];
  });
  for (const auto& [minor, count] : minors) {
    findings.push_back(CheckVersion("kubelet-version", absl::StrCat(count, " kubelet(s)"), minor));
  }
}

template <typename Predicate>
size_t CountNodes(const matcher::Snapshot& index, Predicate holds) {
  size_t count = 0;
  matcher::ForEachSlot(index.Occupied(),
                       [&](matcher::Slot slot) { count += holds(index.node(slot)) ? 1 : 0; });
  return count;
}

absl::StatusOr<bool> KeepsDeclaredFeatures(kube::ApiClient& api) {
  NODEFIT_ASSIGN_OR_RETURN(const doc::Value node, doc::ParseJson(R"({
      "apiVersion": "v1", "kind": "Node", "metadata": {"generateName": "nodefit-doctor-"},
      "status": {"declaredFeatures": ["NodefitDoctor"]}})"));
  NODEFIT_ASSIGN_OR_RETURN(const auto dropped, DryRunner(api).Dropped(node));
  return dropped.empty();
}

Finding CheckStorage(kube::ApiClient& api, const cluster::View& view,
                     const cluster::ServerVersion& server) {
  constexpr const char* kCheck = "declared-features";
  const matcher::Snapshot& index = *view.index;
  const size_t declaring = CountNodes(index, [](const matcher::Node& node) {
    return node.features.Find(matcher::kDeclaredFeatures)->flags().size() != 0;
  });
  const absl::StatusOr<bool> keeps = declaring != 0 ? true : KeepsDeclaredFeatures(api);
  if (keeps.value_or(false)) {
    return {kCheck, Level::kOk,
            absl::StrCat("the server keeps status.declaredFeatures; ", declaring, " of ",
                         index.node_count(), " nodes declare some")};
  }
  const std::optional<matcher::Version> version = server.Effective();
  const bool too_old = version && *version < matcher::Version{.numbers = {1, 35, 0}};
  const bool infers = view.InfersDeclaredFeatures();
  const char* lost = infers
                         ? "no node fits a Pod that needs a declared feature"
                         : "none is inferred from a Pod, and no node fits a Pod whose annotation "
                           "or image asks for one";
  if (!keeps.ok() && !too_old) {
    return {kCheck, Level::kUnknown,
            absl::StrCat("no node declares a feature, and a dry run failed: ",
                         keeps.status().message()),
            lost, "run this as a user who may create Nodes"};
  }
  const char* remedy = "to use them, turn on the NodeDeclaredFeatures gate";
  if (too_old) {
    remedy = "to use them, upgrade to 1.35 with the NodeDeclaredFeatures gate, or to 1.36";
  } else if (infers) {
    remedy = "turn on the NodeDeclaredFeatures gate, or set declaredFeatures.infer: false";
  }
  return {kCheck, Level::kWarning, "the server drops status.declaredFeatures", lost, remedy};
}

void CheckGates(const std::vector<ComponentGate>& gates, std::vector<Finding>& findings) {
  constexpr const char* kCheck = "feature-gate";
  for (const ComponentGate& gate : gates) {
    std::string summary = absl::StrCat(gate.component, ": NodeDeclaredFeatures is ", gate.State());
    if (!gate.detail.empty()) absl::StrAppend(&summary, " (", gate.detail, ")");
    if (!gate.enabled) {
      findings.push_back({kCheck, Level::kUnknown, summary,
                          "a gate that differs there would go unnoticed",
                          "give its metrics with --component NAME=URL or NAME=FILE"});
    } else if (*gate.enabled) {
      findings.push_back({kCheck, Level::kOk, summary});
    } else {
      findings.push_back({kCheck, Level::kWarning, summary, "it ignores declared features",
                          "to use them, run 1.35 or later with the gate on"});
    }
  }
  if (const std::string split = DescribeDisagreement(gates); !split.empty()) {
    findings.push_back({kCheck, Level::kFailure, "NodeDeclaredFeatures is " + split,
                        "features are reported but not stored or honoured, or the reverse",
                        "set the gate alike: API servers first, then kubelets, then schedulers"});
  }
}

Finding CheckNfd(const cluster::View& view) {
  if (!view.nfd_installed) {
    return {"nfd", Level::kFailure, "the NodeFeature CRD is not installed",
            "no node meets a spec that needs NFD's features",
            "install Node Feature Discovery, with the API group nfd.k8s-sigs.io; OpenShift's older "
            "nfd.openshift.io is not read"};
  }
  const size_t nodes = view.index->node_count();
  const size_t covered =
      CountNodes(*view.index, [](const matcher::Node& node) { return node.published; });
  std::string summary = absl::StrCat("the NodeFeature CRD is installed and covers ", covered,
                                     " of ", nodes, " nodes");
  if (nodes != 0) absl::StrAppend(&summary, " (", 100 * covered / nodes, "%)");
  if (covered == nodes) return {"nfd", Level::kOk, summary};
  const size_t mismatched = CountNodes(*view.index, [](const matcher::Node& node) {
    return cluster::KernelMismatchOf(node).has_value();
  });
  std::string remedy = "run nfd-worker on them; check its tolerations and nodeFeatures.namespaces";
  if (covered + mismatched == nodes) {
    remedy = "see the findings on their kernels";
  } else if (mismatched != 0) {
    absl::StrAppend(&remedy, "; for ", mismatched, " of them, see the findings on their kernels");
  }
  return {"nfd", Level::kWarning, summary, "the others meet no spec that needs NFD's features",
          remedy};
}

// Adds one finding for each pair of kernels, so that a rebooted pool takes one line.
void CheckKernels(const matcher::Snapshot& index, std::vector<Finding>& findings) {
  std::map<std::string, std::vector<absl::string_view>> nodes_by_mismatch;
  matcher::ForEachSlot(index.Occupied(), [&](matcher::Slot slot) {
    const matcher::Node& node = index.node(slot);
    if (const auto kernels = cluster::KernelMismatchOf(node)) {
      nodes_by_mismatch[kernels->Describe()].emplace_back(node.name);
    }
  });
  for (const auto& [mismatch, names] : nodes_by_mismatch) {
    const std::string others =
        names.size() == 1 ? "" : absl::StrCat(" (and ", names.size() - 1, " more alike)");
    findings.push_back({"nfd-kernel", Level::kWarning,
                        absl::StrCat("node ", Printable(names[0]), others, ": ", mismatch),
                        "its NFD features count as unpublished",
                        "after a reboot, wait for nfd-worker to report again; if this lasts, "
                        "restart that worker"});
  }
}

}  // namespace

absl::StatusOr<std::vector<Finding>> CheckCluster(kube::ApiClient& api,
                                                  const config::ConfigPtr& config,
                                                  const ServiceAccount& account,
                                                  const std::vector<Endpoint>& components) {
  const absl::StatusOr<doc::Value> info = api.Get("/version");
  if (!info.ok()) return doc::WithContext("cannot read the server's version", info.status());
  const cluster::ServerVersion server = cluster::ServerVersion::From(*info);
  std::vector<Finding> findings;
  CheckServer(server, findings);

  metrics::Registry registry;
  cluster::Source source(config, registry);
  const absl::Status listed = source.LoadOnce(api, cluster::Source::Reading::kNodesOnly);
  const cluster::ViewPtr view = source.views().Latest();
  CheckKubelets(*view->index, findings);
  findings.push_back(CheckStorage(api, *view, server));
  CheckGates(ReadGates(api, *view->index, {}, components), findings);
  findings.push_back(listed.ok()
                         ? CheckNfd(*view)
                         : Finding{"nodes", Level::kUnknown, std::string(listed.message()),
                                   "kubelets and NFD's coverage are not checked",
                                   "run this as a user who may list Nodes and NodeFeatures"});
  CheckKernels(*view->index, findings);
  if (config->infer.enabled) findings.push_back(CheckExaminer(api, config->examiner.ns));
  if (config->steering.enabled)
    std::ranges::move(CheckSteering(api, *view), std::back_inserter(findings));
  const std::vector<Finding> permissions = CheckPermissions(api, *config, account);
  findings.insert(findings.end(), permissions.begin(), permissions.end());
  return findings;
}

}  // namespace nodefit::doctor
