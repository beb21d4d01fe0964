#include <algorithm>
#include <cmath>
#include <iostream>

#include "absl/strings/str_cat.h"
#include "extender/cli/commands/commands.h"
#include "extender/cli/commands/output.h"
#include "extender/cli/commands/rollout_flags.h"
#include "extender/cli/reports/table.h"
#include "extender/cli/rollout/rollback.h"
#include "matcher/base/status_macros.h"
#include "matcher/base/text.h"

namespace nodefit::cli {
namespace {

using doc::Value;

Value AmountsAsValue(const reports::Amounts& amounts) {
  const auto whole = [](double amount) {
    return Value::Integer(std::llround(std::min(amount, 9e18)));
  };
  return Value::Map()
      .Set("milliCPU", whole(1000 * amounts.cpu))
      .Set("memoryBytes", whole(amounts.memory_bytes));
}

Value RollbackAsValue(const reports::RollbackReport& report, bool safe) {
  const auto capacity = [](const reports::Capacity& each) -> Value {
    return AmountsAsValue(each.allocatable).Set("nodes", Value::Integer(each.nodes));
  };
  Value pods = Value::List();
  for (const reports::Dependent& pod : report.dependents) {
    pods.Append(Value::Map()
                    .SetText("namespace", pod.ns)
                    .SetText("name", pod.name)
                    .SetText("workload", pod.workload)
                    .SetText("node", pod.node)
                    .SetText("pool", pod.pool)
                    .SetText("cause", pod.cause)
                    .Set("blocks", Value::Bool(pod.blocks)));
  }
  Value unchecked = Value::Map();
  for (const auto& [image, cause] : report.unchecked) unchecked.Add(image, Value::String(cause));
  return Value::Map()
      .Set("safe", Value::Bool(safe))
      .Set("pods", std::move(pods))
      .Set("requested", AmountsAsValue(report.requested))
      .Set("present", capacity(report.present))
      .Set("remaining", capacity(report.remaining))
      .Set("uncheckedImages", std::move(unchecked));
}

std::string RollbackAsText(const reports::RollbackReport& report) {
  std::vector<std::vector<std::string>> pods = {
      {"NAMESPACE", "WORKLOAD", "POD", "NODE", "POOL", "NEEDED BY", "BLOCKS"}};
  for (const reports::Dependent& pod : report.dependents) {
    pods.push_back({pod.ns, pod.workload, pod.name, pod.node.empty() ? "(pending)" : pod.node,
                    pod.pool, pod.cause, pod.blocks ? "yes" : "no"});
  }
  const auto row = [](const char* title, std::string nodes, const reports::Amounts& amounts) {
    return std::vector<std::string>{
        title, std::move(nodes), absl::StrCat(amounts.cpu),
        absl::StrCat(std::round(amounts.memory_bytes / 0x1p30 * 10) / 10, "Gi")};
  };
  const std::string capacity = reports::FormatTable(
      {{"WITH THE FEATURE", "NODES", "CPU", "MEMORY"},
       row("allocatable now", absl::StrCat(report.present.nodes), report.present.allocatable),
       row("would remain", absl::StrCat(report.remaining.nodes), report.remaining.allocatable),
       row("requested by these Pods", "", report.requested)});
  return absl::StrCat(pods.size() > 1 ? reports::FormatTable(pods) + "\n" : "", capacity, "\n");
}

class CheckRollbackCommand : public Command {
 public:
  std::vector<Flag> Flags() override {
    return WithRolloutFlags(options_,
                            {{"FEATURE", &question_.feature, "NAME", "The declared feature", true},
                             {"--pool", &question_.pools, "NAME",
                              "A pool that would lose it; repeatable; by default all"},
                             {"--skip-images", &question_.skip_images, "",
                              "Do not ask registries whether an image's spec needs it"},
                             PlainHttpFlag(&options_.runtime.plain_http),
                             CaFileFlag(&options_.runtime.ca_file),
                             output_.AsFlag()});
  }

  Result Run() override {
    NODEFIT_ASSIGN_OR_RETURN(const reports::RolloutSession session,
                             reports::RolloutSession::Open(options_));
    NODEFIT_RETURN_IF_ERROR(reports::CheckFeature(question_.feature, *session.view));
    NODEFIT_RETURN_IF_ERROR(reports::CheckPools(question_.pools, *session.view));
    NODEFIT_ASSIGN_OR_RETURN(const reports::RollbackReport report,
                             reports::AssessRollback(session, question_));
    const auto blocking = std::count_if(report.dependents.begin(), report.dependents.end(),
                                        [](const reports::Dependent& pod) { return pod.blocks; });
    const bool safe = blocking == 0 && report.unchecked.empty();
    if (output_.is_data()) {
      output_.Print(RollbackAsValue(report, safe));
    } else {
      std::cout << RollbackAsText(report);
      if (safe) std::cout << "Safe to roll back.\n";
      if (blocking != 0) std::cout << "Not safe: " << blocking << " Pod(s) depend on it there.\n";
    }
    const std::vector<std::string>& draining = session.view->config->declared.draining;
    if (std::find(draining.begin(), draining.end(), question_.feature) == draining.end()) {
      std::cerr << "New Pods may come to need it: it is not in declaredFeatures.draining.\n";
    }
    for (const auto& [image, cause] : report.unchecked) {
      std::cerr << "cannot look up " << Printable(image) << ": " << Printable(cause, 400) << "\n";
    }
    if (safe || blocking != 0) return AnswerOf(safe);
    return absl::UnavailableError("some images could not be checked; see --skip-images");
  }

 private:
  reports::RolloutSessionOptions options_;
  reports::RollbackQuestion question_;
  Output output_;
};

}  // namespace

std::unique_ptr<Command> NewRolloutCheckRollback() {
  return std::make_unique<CheckRollbackCommand>();
}

}  // namespace nodefit::cli
