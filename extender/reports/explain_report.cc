#include "extender/reports/explain_report.h"

#include <algorithm>
#include <map>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/string_view.h"
#include "extender/reports/table.h"
#include "matcher/base/text.h"
#include "matcher/features/names.h"

namespace nodefit::reports {
namespace {

std::vector<std::string> FlagsOf(const matcher::Node& node, absl::string_view feature) {
  std::vector<std::string> names;
  if (const matcher::Feature* found = node.features.Find(feature)) {
    for (size_t i = 0; i < found->flags().size(); ++i) names.emplace_back(found->flags().name(i));
  }
  return names;
}

std::string SomeNames(const std::vector<std::string>& names) {
  constexpr size_t kShown = 5;
  const size_t shown = std::min(kShown, names.size());
  return absl::StrCat(
      Printable(absl::StrJoin(names.begin(), names.begin() + shown, ", "), 2000),
      shown < names.size() ? absl::StrCat(" and ", names.size() - shown, " more") : "");
}

// Empty for an image that is checked in full.
const char* NoteOn(const policy::PodImage& image, const config::Config& config) {
  if (image.skipped() && !image.requirements.empty()) {
    return "is skipped by the config, so only its ImageRequirements apply";
  }
  if (image.skipped()) return "is skipped by the config";
  if (image.is_volume) return "is only mounted, so only its platform is checked";
  if (!image.looked_up) {
    return config.check_platform
               ? "has a specFile, so its platform is not checked and its registry "
                 "is not asked; lookUp: true changes that"
               : "";
  }
  if (image.state.needs == nullptr) return "";
  if (!image.state.needs->HasSpec() && image.spec_file == nullptr && image.requirements.empty()) {
    return "has no compatibility spec";
  }
  return "";
}

bool HasUnjudgedCudaVariables(const policy::PodImage& image, const policy::PodNeeds& needs) {
  if (image.is_volume || image.state.needs == nullptr) return false;
  const auto is_its_need = [&](const matcher::Need& need) {
    return need.origin == matcher::Origin::kCuda && need.image == image.name;
  };
  return image.state.needs->HasCudaVariables() &&
         std::none_of(needs.needs.begin(), needs.needs.end(), is_its_need);
}

std::string NotesOn(const policy::Decision& decision, const config::Config& config) {
  if (decision.needs().exempt) return "The Pod is exempt, by its namespace or priority class.\n";
  std::string notes;
  for (const policy::PodImage& image : decision.needs().images) {
    const absl::string_view note = NoteOn(image, config);
    if (!note.empty()) absl::StrAppend(&notes, Printable(image.name), " ", note, ".\n");
    if (HasUnjudgedCudaVariables(image, decision.needs())) {
      absl::StrAppend(&notes, Printable(image.name),
                      " has CUDA variables that were not judged. They count only in a container "
                      "that requests a GPU, and can be switched off.\n");
    }
  }
  if (decision.passing() != decision.fitting()) {
    notes += "In Audit mode, the scheduler is still allowed to use unfit nodes.\n";
  }
  return notes;
}

}  // namespace

doc::Value NeedAsValue(const matcher::Need& need) {
  doc::Value value = doc::Value::Map()
                         .SetText("digest", need.Digest())
                         .SetText("origin", NameOf(need.origin))
                         .SetText("strength", NameOf(need.strength))
                         .SetText("image", need.image)
                         .SetText("description", need.check->Describe());
  if (!need.object.empty()) value.SetText("object", need.object);
  return value;
}

ExplainReport::ExplainReport(const policy::Decision& decision, const cluster::View& view)
    : notes_(NotesOn(decision, *view.config)) {
  for (const matcher::Need& need : decision.needs().needs) needs_.Append(NeedAsValue(need));
  for (const matcher::ImageWarning& warning : decision.needs().warnings) {
    warnings_.push_back(warning.ToString());
    absl::StrAppend(&notes_, warnings_.back(), ".\n");
  }
  matcher::ForEachSlot(view.index->Occupied(), [&](matcher::Slot slot) {
    const matcher::Node& node = view.index->node(slot);
    NodeReport& report =
        nodes_.emplace_back(NodeReport{.name = node.name,
                                       .fits = decision.Fits(slot),
                                       .score = decision.Score(slot),
                                       .capabilities = FlagsOf(node, matcher::kCapabilities)});
    if (report.fits) {
      for (const policy::Decision::Cause& cause : decision.UnmetPreferences(slot)) {
        report.unmet_preferences.push_back(decision.Describe(cause));
      }
      return;
    }
    if (view.config->gardener != nullptr) {
      const auto attributes = [&node](absl::string_view feature) {
        return node.features.Find(feature)->attributes();
      };
      report.why_no_capabilities = std::string(
          view.config->gardener
              ->CapabilitiesOfNode(attributes(matcher::kNodeLabels), attributes(matcher::kNodeInfo))
              .status()
              .message());
    }
    const policy::Decision::Cause cause = decision.CauseOf(slot);
    report.reason = decision.Describe(cause);
    report.kind = matcher::NameOf(cause.reason);
    if (const auto kernels = cluster::KernelMismatchOf(node);
        kernels && cause.reason == matcher::Reason::kUnpublished) {
      absl::StrAppend(&report.reason, " (", kernels->Describe(), ")");
    }
    if (cause.reason == matcher::Reason::kPlatform) {
      const matcher::Platform platform =
          matcher::PlatformOf(*node.features.Find(matcher::kPlatformFeature));
      report.failures.push_back({"",
                                 {.feature = "platform",
                                  .expression = "one of the image's",
                                  .actual = platform.ToString()}});
    }
    if (cause.reason == matcher::Reason::kTooCostly) return;
    for (Failure& failure : FailuresOf(decision, node))
      report.failures.push_back(std::move(failure));
  });
  std::sort(nodes_.begin(), nodes_.end(),
            [](const NodeReport& a, const NodeReport& b) { return a.name < b.name; });
}

std::vector<ExplainReport::Failure> ExplainReport::FailuresOf(const policy::Decision& decision,
                                                              const matcher::Node& node) {
  std::vector<Failure> failures;
  const std::vector<std::string> declared = FlagsOf(node, matcher::kDeclaredFeatures);
  for (const std::string& name : decision.needs().declared_features) {
    if (std::binary_search(declared.begin(), declared.end(), name)) continue;
    failures.push_back({"",
                        {.feature = std::string(matcher::kDeclaredFeatures),
                         .expression = name,
                         .actual = "absent"}});
  }
  const matcher::Platform platform =
      matcher::PlatformOf(*node.features.Find(matcher::kPlatformFeature));
  std::vector<std::pair<std::string, const matcher::Program*>> specs;
  for (const policy::PodImage& image : decision.needs().images) {
    for (const matcher::ImageNeedsPtr& source : {image.spec_file, image.state.needs}) {
      if (source != nullptr && !image.is_volume)
        specs.emplace_back(image.name, source->SpecFor(platform));
    }
    for (const matcher::RequirementPtr& each : image.requirements) {
      if (each->compatibilities == nullptr || !each->SpeaksOf(platform)) continue;
      specs.emplace_back(image.name, each->compatibilities->spec.get());
    }
  }
  for (const auto& [image, spec] : specs) {
    if (spec == nullptr) continue;
    std::vector<const matcher::Feature*> inputs;
    for (const std::string& feature : spec->features()) inputs.push_back(node.Input(feature));
    matcher::WorkMeter meter(matcher::kMaxStepsPerNode);
    matcher::Trace trace;
    const matcher::Verdict verdict =
        spec->Evaluate(inputs, meter, {.tags = decision.needs().tags, .trace = &trace});
    if (verdict.fits != matcher::Truth::kNo) continue;
    for (matcher::Mismatch& mismatch : matcher::ListMismatches(*spec, trace)) {
      failures.push_back({image, std::move(mismatch)});
    }
  }
  return failures;
}

bool ExplainReport::some_node_fits() const {
  return std::any_of(nodes_.begin(), nodes_.end(),
                     [](const NodeReport& node) { return node.fits; });
}

doc::Value ExplainReport::NodesAsValue() const {
  using doc::Value;
  Value nodes = Value::List();
  for (const NodeReport& node : nodes_) {
    Value failures = Value::List();
    for (const auto& [image, mismatch] : node.failures) {
      failures.Append(Value::Map()
                          .SetText("image", image)
                          .SetText("set", mismatch.set)
                          .SetText("rule", mismatch.rule)
                          .SetText("feature", mismatch.feature)
                          .SetText("expression", mismatch.expression)
                          .SetText("actual", mismatch.actual));
    }
    nodes.Append(Value::Map()
                     .SetText("name", node.name)
                     .Set("fits", Value::Bool(node.fits))
                     .Set("score", Value::Integer(node.score))
                     .SetText("reason", node.reason)
                     .SetText("reasonKind", node.kind)
                     .Set("failures", std::move(failures))
                     .Set("unmetPreferences", Value::Strings(node.unmet_preferences))
                     .Set("capabilities", Value::Strings(node.capabilities)));
  }
  return nodes;
}

std::string ExplainReport::Details(const NodeReport& node) {
  std::string text;
  if (!node.fits) absl::StrAppend(&text, "  ", node.reason, "\n");
  for (const std::string& each : node.unmet_preferences) {
    absl::StrAppend(&text, "  scored lower: ", each, "\n");
  }
  if (!node.capabilities.empty()) {
    absl::StrAppend(&text, "  capabilities: ", absl::StrJoin(node.capabilities, ", "), "\n");
  }
  if (!node.why_no_capabilities.empty()) {
    absl::StrAppend(&text, "  capabilities: none, because ", node.why_no_capabilities, "\n");
  }
  if (node.failures.empty()) return text;
  const auto or_dash = [](const std::string& cell) { return cell.empty() ? "-" : cell; };
  std::vector<std::vector<std::string>> rows = {
      {"IMAGE", "SET", "RULE", "FEATURE", "NEEDS", "NODE HAS"}};
  for (const auto& [image, mismatch] : node.failures) {
    rows.push_back({or_dash(image), or_dash(mismatch.set), or_dash(mismatch.rule), mismatch.feature,
                    or_dash(mismatch.expression), mismatch.actual});
  }
  return text + FormatTable(rows, "  ");
}

std::string ExplainReport::AsText() const {
  // By rank, so that the best nodes come first and the unfit last.
  std::map<std::pair<int, std::string>, std::vector<std::string>> groups;
  size_t fitting = 0;
  for (const NodeReport& node : nodes_) {
    groups[{node.fits ? -node.score : 1, Details(node)}].push_back(node.name);
    fitting += node.fits ? 1 : 0;
  }
  std::string text = absl::StrCat(fitting, " of ", nodes_.size(), " nodes fit\n");
  for (const auto& [key, names] : groups) {
    const auto& [rank, details] = key;
    absl::StrAppend(&text, "\n", rank > 0 ? "Unfit" : absl::StrCat("Fit, score ", -rank), " (",
                    names.size(), "): ", SomeNames(names), "\n", details);
  }
  return notes_.empty() ? text : absl::StrCat(text, "\n", notes_);
}

}  // namespace nodefit::reports
