#include <algorithm>
#include <array>
#include <cmath>
#include <iostream>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "extender/cli/commands/commands.h"
#include "extender/cli/commands/output.h"
#include "extender/cli/commands/rollout_flags.h"
#include "extender/cli/reports/table.h"
#include "extender/cli/rollout/evidence.h"
#include "extender/cli/rollout/status.h"
#include "matcher/base/status_macros.h"

namespace nodefit::cli {
namespace {

using doc::Value;
using reports::Gate;

const char* GateResultName(const Gate& gate) {
  constexpr std::array<const char*, 4> kNames = {"go", "skipped", "unknown", "stop"};
  return kNames[static_cast<size_t>(gate.result)];
}

Value GroupAsValue(const reports::Group& group, const reports::GroupStatus& status,
                   const reports::Evidence& evidence, const config::Config& config) {
  Value sets = Value::List();
  for (const auto& [digest, set] : status.feature_sets) {
    sets.Append(Value::Map()
                    .SetText("digest", digest)
                    .Set("nodes", Value::Integer(set.nodes))
                    .Set("features", Value::Strings(set.features)));
  }
  Value isolated;
  if (evidence.state.ok()) {
    isolated = Value::Bool(rollout::IsolatedPools(*evidence.state).contains(group.first));
  }
  return Value::Map()
      .SetText("pool", group.first)
      .SetText("kubeletMinor", group.second)
      .SetText("mode", config.PoolMode(group.first) == config::Mode::kAudit ? "Audit" : "Enforce")
      .Set("isolated", std::move(isolated))
      .Set("nodes", Value::Integer(status.nodes))
      .Set("ready", Value::Integer(status.ready))
      .Set("reporting", Value::Integer(status.reporting))
      .Set("stale", Value::Integer(status.stale))
      .Set("filterRejections", Value::Integer(std::llround(status.rejections.filter)))
      .Set("updateRejections", Value::Integer(std::llround(status.rejections.update)))
      .Set("auditRejections", Value::Integer(std::llround(status.rejections.audit)))
      .Set("featureSets", std::move(sets));
}

template <typename Range, typename Convert>
Value MappedList(const Range& range, Convert convert) {
  Value list = Value::List();
  for (const auto& each : range) list.Append(convert(each));
  return list;
}

Value StatusAsValue(const reports::Evidence& evidence, const std::vector<Gate>& gates,
                    const config::Config& config) {
  const auto of_group = [&](const auto& each) {
    return GroupAsValue(each.first, each.second, evidence, config);
  };
  const auto of_replica = [](const reports::Replica& each) -> Value {
    return Value::Map()
        .SetText("name", each.name)
        .SetText("fingerprint", each.fingerprint)
        .SetText("error", each.error.message());
  };
  const auto of_component = [](const doctor::ComponentGate& each) -> Value {
    return Value::Map()
        .SetText("name", each.component)
        .SetText("gate", each.State())
        .SetText("detail", each.detail);
  };
  const auto of_probe = [](const reports::Probe& each) -> Value {
    return Value::Map()
        .SetText("pool", each.pool)
        .SetText("node", each.node)
        .SetText("problem", each.problem);
  };
  const auto of_gate = [](const Gate& each) -> Value {
    return Value::Map()
        .SetText("name", each.name)
        .SetText("result", GateResultName(each))
        .SetText("detail", each.detail);
  };
  return Value::Map()
      .Set("pools", MappedList(evidence.groups, of_group))
      .Set("replicas", MappedList(evidence.replicas, of_replica))
      .Set("components", MappedList(evidence.components, of_component))
      .Set("probes", MappedList(evidence.probes, of_probe))
      .Set("gates", MappedList(gates, of_gate));
}

std::string StatusAsText(const Value& status) {
  Value sets = Value::List();
  for (const Value& group : status["pools"].items()) {
    for (Value set : group["featureSets"].items()) {
      set.Set("pool", group["pool"]).Set("kubeletMinor", group["kubeletMinor"]);
      sets.Append(std::move(set));
    }
  }
  std::string text = absl::StrCat(
      reports::TableOf(status["pools"], {{"POOL", "pool"},
                                         {"KUBELET", "kubeletMinor"},
                                         {"MODE", "mode"},
                                         {"ISOLATED", "isolated"},
                                         {"NODES", "nodes"},
                                         {"READY", "ready"},
                                         {"REPORTING", "reporting"},
                                         {"STALE", "stale"},
                                         {"FILTERED", "filterRejections"},
                                         {"REFUSED", "updateRejections"},
                                         {"AUDITED", "auditRejections"}}),
      reports::TableOf(sets, {{"POOL", "pool"},
                              {"KUBELET", "kubeletMinor"},
                              {"DIGEST", "digest"},
                              {"NODES", "nodes"},
                              {"FEATURES", "features"}}),
      reports::TableOf(status["replicas"],
                       {{"REPLICA", "name"}, {"CONFIG", "fingerprint"}, {"", "error"}}),
      reports::TableOf(status["components"],
                       {{"COMPONENT", "name"}, {"FEATURE GATE", "gate"}, {"", "detail"}}),
      reports::TableOf(status["gates"], {{"GATE", "name"}, {"RESULT", "result"}, {"", "detail"}}));
  return text.erase(0, 1);
}

class RolloutStatusCommand : public Command {
 public:
  std::vector<Flag> Flags() override {
    return WithRolloutFlags(
        options_,
        {{"--pool", &criteria_.pools, "NAME", "A pool to judge; repeatable; by default all"},
         {"--feature", &criteria_.feature, "NAME", "Count only the nodes that declare it"},
         {"--min-reporting", &criteria_.min_reporting, "SHARE", "Of each pool's Ready nodes"},
         {"--max-rejections", &criteria_.max_rejections, "N", "Would-be ones too; -1 for any"},
         {"--max-latency", &criteria_.max_latency_seconds, "SECONDS",
          "For 99% of filter calls; -1 for any"},
         {"--window", &window_seconds_, "SECONDS",
          "Watch rejections and latency for this long; 0 for since each replica started"},
         {"--replica", &replicas_, "URL",
          "A replica's metrics, in place of finding Pods; repeatable"},
         {"--component", &components_, "NAME=URL",
          "More metrics to read the feature gate from; may be a file; repeatable"},
         {"--probe", &probe_.feature, "FEATURE", "Place a Pod that needs it in each pool"},
         {"--probe-image", &probe_.image, "REF", "The probe's image, such as a pause image"},
         {"--probe-namespace", &probe_.ns, "NAME", "By default the kubeconfig's"},
         {"--probe-scheduler", &probe_.scheduler, "NAME", "By default the first of schedulerNames"},
         {"--probe-timeout", &probe_seconds_, "SECONDS", "How long a probe may stay pending"},
         output_.AsFlag()});
  }

  Result Run() override {
    NODEFIT_RETURN_IF_ERROR(CheckFlags());
    NODEFIT_ASSIGN_OR_RETURN(const auto components, doctor::ParseComponents(components_));
    NODEFIT_ASSIGN_OR_RETURN(const reports::RolloutSession session,
                             reports::RolloutSession::Open(options_));
    if (!options_.runtime.config_file.empty())
      criteria_.fingerprint = session.view->config->fingerprint;
    probe_.timeout = absl::Seconds(probe_seconds_);
    NODEFIT_ASSIGN_OR_RETURN(
        const reports::Evidence evidence,
        reports::GatherEvidence(session, criteria_,
                                {replicas_, components, absl::Seconds(window_seconds_), probe_}));
    const std::vector<Gate> gates = reports::JudgeGates(evidence, criteria_);
    const Value status = StatusAsValue(evidence, gates, *session.view->config);
    if (output_.is_data()) {
      output_.Print(status);
    } else {
      std::cout << StatusAsText(status);
    }

    const Gate& worst =
        *std::max_element(gates.begin(), gates.end(),
                          [](const Gate& a, const Gate& b) { return a.result < b.result; });
    if (worst.result != Gate::Result::kUnknown)
      return AnswerOf(worst.result != Gate::Result::kStop);
    return absl::UnavailableError(absl::StrCat("the gate `", worst.name, "` could not be judged"));
  }

 private:
  absl::Status CheckFlags() const {
    const auto usage = [](const char* text) { return absl::InvalidArgumentError(text); };
    const auto within = [](double value, double most) { return value >= 0 && value <= most; };
    if (!within(criteria_.min_reporting, 1)) return usage("--min-reporting takes 0 to 1");
    if (!within(window_seconds_, 3600)) return usage("--window takes 0 to 3600");
    if (!within(probe_seconds_, 3600)) return usage("--probe-timeout takes 0 to 3600");
    if (std::isnan(criteria_.max_rejections) || std::isnan(criteria_.max_latency_seconds)) {
      return usage("--max-rejections and --max-latency take numbers");
    }
    if (probe_.feature.empty() != probe_.image.empty()) {
      return usage("--probe and --probe-image go together");
    }
    return absl::OkStatus();
  }

  reports::RolloutSessionOptions options_;
  reports::Criteria criteria_;
  reports::ProbeOptions probe_;
  std::vector<std::string> replicas_;
  std::vector<std::string> components_;
  double window_seconds_ = 0;
  double probe_seconds_ = 30;
  Output output_;
};

}  // namespace

std::unique_ptr<Command> NewRolloutStatus() { return std::make_unique<RolloutStatusCommand>(); }

}  // namespace nodefit::cli
