#include <algorithm>
#include <cstddef>
#include <map>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/strip.h"
#include "matcher/base/text.h"
#include "matcher/catalog/modules.h"
#include "matcher/eval/modules.h"
#include "matcher/features/names.h"
#include "matcher/lint/checks.h"

namespace nodefit::matcher {
namespace {

// A name or a pattern that a term looks for among a node's modules.
struct SoughtModule {
  const Term* term;
  std::string text;
  doc::Place place;
  bool is_pattern = false;
};

void AddSoughtModules(const Term& term, std::vector<SoughtModule>& sought) {
  if (!IsModuleFeature(term.feature)) return;
  if (term.expressions) {
    for (const Expression& each : *term.expressions) {
      sought.push_back({&term, each.element, each.place});
    }
  }
  if (!term.match_name) return;
  const Expression& name = *term.match_name;
  for (size_t i = 0; i < name.values.size(); ++i) {
    sought.push_back({&term, name.values[i], PlaceOfValue(name, i), name.op == Op::kInRegexp});
  }
}

// `pattern` with "[-_]" in the place of each of `characters` that stands outside brackets.
std::string WithBothSpellings(absl::string_view pattern, absl::string_view characters) {
  std::string result;
  for (size_t i = 0; i < pattern.size(); ++i) {
    size_t last = i;
    if (pattern[i] == '\\') ++last;
    if (pattern[i] == '[') last = pattern.find(']', i + 1);
    if (absl::StartsWith(pattern.substr(i), "(?")) last = pattern.find_first_of(":)>", i);
    last = std::min(last, pattern.size() - 1);
    const absl::string_view part = pattern.substr(i, last - i + 1);
    absl::StrAppend(&result, absl::StrContains(characters, part.back()) ? "[-_]" : part);
    i = last;
  }
  return result;
}

// Checks names of which any may be the one that a node meets.
class ModuleAlternatives {
 public:
  explicit ModuleAlternatives(std::vector<SoughtModule> sought) : sought_(std::move(sought)) {
    for (const SoughtModule& each : sought_) {
      features_[ModuleKey(each.text)].insert(each.term->feature);
      spellings_.emplace(each.term->feature, each.text);
    }
  }

  void Check(Warnings& warnings) const {
    for (const SoughtModule& each : sought_) {
      CheckFeature(each, warnings);
      if (each.is_pattern) {
        CheckPattern(each, warnings);
      } else {
        CheckName(each, warnings);
      }
    }
  }

 private:
  static bool CanBeBuiltIn(const SoughtModule& module) {
    return !IsOutOfTreeModule(
        absl::StripPrefix(absl::AsciiStrToLower(ModuleKey(module.text)), "^"));
  }

  void CheckFeature(const SoughtModule& module, Warnings& warnings) const {
    if (features_.at(ModuleKey(module.text)).size() > 1) return;
    if (module.term->feature == kEnabledModules) {
      warnings.Add(module.term->place,
                   "NFD publishes no kernel.enabledmodule where it cannot read modules.builtin; "
                   "accept kernel.loadedmodule too, with a matchAny");
    } else if (CanBeBuiltIn(module)) {
      warnings.Add(module.term->place,
                   "kernel.loadedmodule misses a module that is built into the kernel; "
                   "accept kernel.enabledmodule too, with a matchAny");
    }
  }

  void CheckName(const SoughtModule& module, Warnings& warnings) const {
    const std::string& feature = module.term->feature;
    const std::string in_kernel = absl::StrReplaceAll(module.text, {{"-", "_"}});
    const std::string in_file = FileNameOfModule(in_kernel);
    if (!spellings_.contains({feature, in_kernel})) {
      warnings.Add(module.place,
                   absl::StrCat("NFD does not take '-' for '_' in module names; write ",
                                Quoted(in_kernel), feature == kEnabledModules ? " too" : ""));
    } else if (feature == kEnabledModules && !spellings_.contains({feature, in_file})) {
      warnings.Add(module.place,
                   absl::StrCat("where this module is built in, NFD up to 0.19 spells it ",
                                Quoted(in_file), "; if NFD reads this spec too, accept both"));
    }
  }

  static void CheckPattern(const SoughtModule& module, Warnings& warnings) {
    const bool may_have_dashes = module.term->feature == kEnabledModules && CanBeBuiltIn(module);
    const std::string mended = WithBothSpellings(module.text, may_have_dashes ? "-_" : "-");
    if (mended == module.text) return;
    warnings.Add(module.place,
                 absl::StrCat("a loaded module's name has '_' where a built-in one's may have '-', "
                              "and a pattern tells them apart; write ",
                              Quoted(mended)));
  }

  const std::vector<SoughtModule> sought_;
  std::map<std::string, std::set<std::string>> features_;    // By ModuleKey().
  std::set<std::pair<std::string, std::string>> spellings_;  // Each with its feature.
};

}  // namespace

void CheckModuleNames(const CompatibilitySet& set, Warnings& warnings) {
  for (const Rule& rule : set.rules) {
    for (const Term& term : rule.match_features) {
      std::vector<SoughtModule> sought;
      AddSoughtModules(term, sought);
      ModuleAlternatives(std::move(sought)).Check(warnings);
    }
    std::vector<SoughtModule> sought;
    for (const std::vector<Term>& entry : rule.match_any) {
      for (const Term& term : entry) AddSoughtModules(term, sought);
    }
    ModuleAlternatives(std::move(sought)).Check(warnings);
  }
}

}  // namespace nodefit::matcher
