#include "matcher/eval/modules.h"

#include <cstddef>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "matcher/base/text.h"
#include "matcher/eval/term.h"
#include "matcher/eval/work_meter.h"
#include "matcher/features/names.h"

namespace nodefit::matcher {
namespace {

// Only a pattern tells '-' from '_'.
std::string HintOnSpelling(const Term& term, const Feature* modules, WorkMeter& meter) {
  if (modules == nullptr || !term.match_name || term.match_name->op != Op::kInRegexp) return "";
  const ExpressionTester tester(term, meter);
  if (tester.HoldsForAnyName(*term.match_name, *modules)) return "";
  for (size_t i = 0; i < modules->flags().size() && !meter.exhausted(); ++i) {
    const absl::string_view name = modules->flags().name(i);
    if (tester.HoldsForValue(*term.match_name, absl::StrReplaceAll(name, {{"-", "_"}})) ||
        tester.HoldsForValue(*term.match_name, absl::StrReplaceAll(name, {{"_", "-"}}))) {
      return absl::StrCat("the node spells the module ", Quoted(name),
                          "; write [-_] in the pattern to accept both spellings");
    }
  }
  return "";
}

}  // namespace

std::string ModuleKey(absl::string_view text) {
  return absl::StrReplaceAll(
      text, {{kLoadedModules, kEnabledModules}, {"[-_]", "_"}, {"[_-]", "_"}, {"-", "_"}});
}

std::string HintOnModules(const Term& term, const FeatureSet& features) {
  if (!IsModuleFeature(term.feature)) return "";
  const Feature* loaded = features.Find(kLoadedModules);
  const Feature* enabled = features.Find(kEnabledModules);
  WorkMeter meter(kMaxStepsPerNode);
  const auto holds_for = [&](const Feature* modules) {
    return EvaluateTerm(term, modules, meter).truth == Truth::kYes;
  };
  // NFD lists a module that is compiled into the kernel as enabled, and never as loaded.
  if (term.feature == kLoadedModules && holds_for(enabled)) {
    return "the module is built in, so kernel.enabledmodule would match";
  }
  if (enabled == nullptr && holds_for(loaded)) {
    return "the node lists only its loaded modules, so kernel.loadedmodule would match; accept "
           "both features with a matchAny";
  }
  return HintOnSpelling(term, enabled != nullptr ? enabled : loaded, meter);
}

}  // namespace nodefit::matcher
