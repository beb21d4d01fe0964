#include "extender/cli/reports/node_findings.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "matcher/base/text.h"
#include "matcher/eval/modules.h"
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

matcher::Platform PlatformOfNode(const matcher::Node& node) {
  return matcher::PlatformOf(*node.features.Find(matcher::kPlatformFeature));
}

std::vector<OfImage<const matcher::Program*>> SpecsOn(const matcher::Platform& platform,
                                                      const decision::PodNeeds& needs) {
  std::vector<OfImage<const matcher::Program*>> specs;
  for (const decision::PodImage& image : needs.images) {
    for (const matcher::ImageNeedsPtr& source : {image.spec_file, image.state.needs}) {
      if (source != nullptr && !image.is_volume && source->SpecFor(platform) != nullptr)
        specs.emplace_back(image.name, source->SpecFor(platform));
    }
    for (const matcher::RequirementPtr& each : image.requirements) {
      if (each->compatibilities != nullptr && each->SpeaksOf(platform))
        specs.emplace_back(image.name, each->compatibilities->spec.get());
    }
  }
  return specs;
}

// NFD leaves a whole feature out when its source is switched off, which is mended in another way
// than a missing device.
std::string RemarkOnAbsentFeatures(const NodeFinding& finding) {
  std::set<std::string> absent;
  for (const auto* each : finding.terms) {
    const matcher::FailedTerm& term = each->second;
    if (term.feature_is_absent && !matcher::IsDerivedFeature(term.feature))
      absent.insert(term.feature);
  }
  return absent.empty() ? ""
                        : absl::StrCat(" (it publishes no ", absl::StrJoin(absent, " or "), ")");
}

}  // namespace

NodeFindings::NodeFindings(const decision::Decision& decision, const cluster::View& view)
    : decision_(decision), view_(view) {
  for (const absl::string_view name :
       {matcher::kPlatformFeature, matcher::kCapabilities, cluster::kKernelMismatchFeature}) {
    features_.emplace(name);
  }
  if (view.config->gardener != nullptr) {
    for (const absl::string_view name : {matcher::kNodeLabels, matcher::kNodeInfo})
      features_.emplace(name);
  }
  for (const matcher::Need& need : decision.needs().needs) {
    for (std::string& name : need.check->Features()) features_.insert(std::move(name));
  }
  // A hint on a term about one list of modules looks at the other too.
  if (std::any_of(features_.begin(), features_.end(), matcher::IsModuleFeature)) {
    features_.emplace(matcher::kLoadedModules);
    features_.emplace(matcher::kEnabledModules);
  }
}

const NodeFinding& NodeFindings::Of(matcher::Slot slot) {
  std::vector<const matcher::Feature*> inputs;
  inputs.reserve(features_.size());
  for (const std::string& name : features_) inputs.push_back(view_.index->node(slot).Input(name));
  const NodeFinding*& known = finding_of_features_[inputs];
  if (known == nullptr) known = &*findings_.insert(Examine(slot)).first;
  return *known;
}

NodeFinding NodeFindings::Examine(matcher::Slot slot) {
  const matcher::Node& node = view_.index->node(slot);
  NodeFinding finding{.fits = decision_.Fits(slot),
                      .score = decision_.Score(slot),
                      .capabilities = FlagsOf(node, matcher::kCapabilities)};
  if (finding.fits) {
    for (const decision::Decision::Cause& cause : decision_.UnmetPreferences(slot))
      finding.unmet_preferences.push_back(decision_.Describe(cause));
  } else {
    const decision::Decision::Cause cause = decision_.CauseOf(slot);
    finding.reason = decision_.Describe(cause);
    finding.kind = matcher::NameOf(cause.reason);
    finding.is_presumed = decision_.IsPresumed(cause);
    if (cause.reason == matcher::Reason::kTooCostly) return finding;
    AddOwnFailures(node, cause.reason, finding);
  }
  for (const auto& [image, spec] : SpecsOn(PlatformOfNode(node), decision_.needs()))
    AddSpec(image, *spec, node, finding);
  if (finding.kind == matcher::NameOf(matcher::Reason::kSpec))
    finding.reason += RemarkOnAbsentFeatures(finding);
  return finding;
}

// Adds what does not come from a spec.
void NodeFindings::AddOwnFailures(const matcher::Node& node, matcher::Reason reason,
                                  NodeFinding& finding) {
  if (view_.config->gardener != nullptr) {
    const auto attributes = [&node](absl::string_view feature) {
      return node.features.Find(feature)->attributes();
    };
    finding.why_no_capabilities = std::string(
        view_.config->gardener
            ->CapabilitiesOfNode(attributes(matcher::kNodeLabels), attributes(matcher::kNodeInfo))
            .status()
            .message());
  }
  if (const auto kernels = cluster::KernelMismatchOf(node);
      kernels && reason == matcher::Reason::kUnpublished) {
    absl::StrAppend(&finding.reason, " (", kernels->Describe(), ")");
  }
  const auto add = [&](const std::string& feature, const std::string& needs,
                       const std::string& actual) {
    const matcher::Mismatch mismatch{.feature = feature, .expression = needs, .actual = actual};
    const matcher::FailedTerm term{.feature = feature, .needs = needs, .actual = actual};
    finding.expressions.push_back(&*expressions_.emplace("", mismatch).first);
    finding.terms.push_back(&*terms_.emplace("", term).first);
  };
  if (reason == matcher::Reason::kPlatform)
    add("platform", "one of the image's", PlatformOfNode(node).ToString());
  const std::vector<std::string> declared = FlagsOf(node, matcher::kDeclaredFeatures);
  for (const std::string& name : decision_.needs().declared_features) {
    if (!std::binary_search(declared.begin(), declared.end(), name))
      add(std::string(matcher::kDeclaredFeatures), name, "absent");
  }
}

void NodeFindings::AddSpec(const std::string& image, const matcher::Program& spec,
                           const matcher::Node& node, NodeFinding& finding) {
  std::vector<const matcher::Feature*> inputs;
  for (const std::string& feature : spec.features()) inputs.push_back(node.Input(feature));
  matcher::WorkMeter meter(matcher::kMaxStepsPerNode);
  matcher::Trace trace;
  const matcher::Truth truth =
      spec.Evaluate(inputs, meter, {.tags = decision_.needs().tags, .trace = &trace}).fits;
  if (truth != (finding.fits ? matcher::Truth::kYes : matcher::Truth::kNo)) return;
  for (const matcher::Trace::SetStep& step : trace.sets) {
    if (step.truth != truth || (!finding.fits && step.set->description.empty())) continue;
    const NodeFinding::Set set{matcher::NameOfSet(spec, *step.set), step.set->description};
    finding.sets.push_back(&*sets_.emplace(image, set).first);
  }
  if (finding.fits) return;
  for (matcher::Mismatch& each : matcher::ListMismatches(spec, trace))
    finding.expressions.push_back(&*expressions_.emplace(image, std::move(each)).first);
  for (matcher::FailedTerm& each : matcher::ListFailedTerms(spec, trace, node.features))
    finding.terms.push_back(&*terms_.emplace(image, std::move(each)).first);
}

}  // namespace nodefit::reports
