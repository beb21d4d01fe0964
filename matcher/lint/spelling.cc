#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/strip.h"
#include "matcher/base/text.h"
#include "matcher/catalog/known_features.h"
#include "matcher/features/names.h"
#include "matcher/features/x86_levels.h"
#include "matcher/lint/checks.h"
#include "re2/re2.h"

namespace nodefit::matcher {
namespace {

bool ListsValues(const Expression& expression) {
  return expression.op == Op::kIn || expression.op == Op::kNotIn;
}

// Whether a reader that goes through numbers and booleans, as NFD's does, changes the text.
bool IsRespelt(const doc::Value& value) {
  static const RE2* const kept =
      new RE2(R"(true|false|0|-?[1-9]\d*|-?(0|[1-9]\d{0,2})\.\d{0,3}[1-9])");
  return value.kind() != doc::Value::Kind::kString && !RE2::FullMatch(value.text(), *kept);
}

void CheckAsNfdReads(const Term& term, const Expression& expression, Warnings& warnings) {
  const doc::Value& typed = *expression.typed_value;
  if (typed.is_scalar()) {
    warnings.Add(typed.place(),
                 absl::StrCat("NFD takes only a list here; write [", Quoted(typed.text()), "]"));
  }
  for (const doc::Value& item : typed.items()) {
    if (!IsRespelt(item)) continue;
    warnings.Add(item.place(), absl::StrCat("NFD reads this as ", item.KindName(),
                                            " and respells it; write ", Quoted(item.text())));
  }
  if (!expression.compares_versions) return;
  if (expression.bounds.empty()) {
    warnings.Add(expression.place,
                 "\"type: version\" has no effect with this op; compare with Ge, "
                 "Gt, Le, Lt, GeLe or GtLt, or remove it");
  } else if (term.feature == kKernelVersion && expression.element == "full") {
    warnings.Add(expression.place,
                 "NFD cannot compare kernel versions such as 5.14.0-427.el9.x86_64; "
                 "if NFD reads this spec too, write a matchAny of a greater major, or the same "
                 "major with a minor");
  }
}

// Some kernel options and modules have letters of both cases, so only a name that is wholly in the
// wrong one is suspect.
void CheckLetterCase(const Term& term, const std::string& name, doc::Place place,
                     Warnings& warnings) {
  const std::string upper = absl::AsciiStrToUpper(name);
  const std::string lower = absl::AsciiStrToLower(name);
  if (upper == lower) return;
  if (name == lower && (term.feature == "kernel.config" || term.feature == "system.osrelease")) {
    warnings.Add(place, "NFD publishes these names in capitals; write " + Quoted(upper));
  } else if (name == upper && IsModuleFeature(term.feature)) {
    warnings.Add(place, "module names are in lower case; write " + Quoted(lower));
  }
}

// `name` is one that the term looks for among the feature's elements.
void CheckElementName(const Term& term, const std::string& name, doc::Place place,
                      Warnings& warnings) {
  if (term.feature == kCpuFlags) return CheckCpuFlag(name, place, warnings);
  if (term.feature == "kernel.config" && absl::StartsWith(name, "CONFIG_")) {
    warnings.Add(place, absl::StrCat("NFD publishes kernel options without CONFIG_; write ",
                                     Quoted(absl::StripPrefix(name, "CONFIG_"))));
  }
  CheckLetterCase(term, name, place, warnings);
  if (IsModuleFeature(term.feature) && absl::EndsWith(name, ".ko")) {
    warnings.Add(place, absl::StrCat("a module's name has no .ko; write ",
                                     Quoted(absl::StripSuffix(name, ".ko"))));
  }
  static const RE2* const huge_pages = new RE2(R"(enabled|hugepages-\d+[KMGT]i)");
  if (term.feature == "memory.hugepages" && !RE2::FullMatch(name, *huge_pages)) {
    warnings.Add(place,
                 "memory.hugepages has enabled, and sizes such as hugepages-2Mi and hugepages-1Gi");
  }
  if (term.feature == kCapabilities && !absl::StrContains(name, '=')) {
    warnings.Add(place, absl::StrCat("capabilities are flags named NAME=VALUE; write ",
                                     Quoted(name + "=VALUE"), ": {op: Exists}"));
  }
  const KnownFeature* known = FindKnownFeature(term.feature);
  if (known != nullptr && !known->elements.empty() &&
      std::find(known->elements.begin(), known->elements.end(), name) == known->elements.end()) {
    warnings.Add(place, absl::StrCat(term.feature, " has no ", Quoted(name), "; ",
                                     Suggest(name, known->elements)));
  }
}

void CheckDeviceIds(const Term& term, const Expression& expression, Warnings& warnings) {
  const absl::string_view element = absl::StripPrefix(expression.element, "subsystem_");
  if ((term.feature != "pci.device" && term.feature != "usb.device") ||
      (element != "vendor" && element != "device" && element != "class")) {
    return;
  }
  const size_t digits = term.feature == "usb.device" && element == "class" ? 2 : 4;
  for (size_t i = 0; i < expression.values.size(); ++i) {
    const std::string& value = expression.values[i];
    std::string id = absl::StrReplaceAll(absl::AsciiStrToLower(value), {{"0x", ""}});
    std::string advice;
    if (ListsValues(expression)) {
      // sysfs adds two digits, for the programming interface, to a PCI class.
      if (element == "class" && id.size() == 6) id.resize(4);
      if (id.size() != digits || !std::all_of(id.begin(), id.end(), absl::ascii_isxdigit)) {
        advice = "for a whole family, use InRegexp";
      } else if (id != value) {
        advice = "write " + Quoted(id);
      }
    } else if (expression.op == Op::kInRegexp && id != value &&
               value.find_first_of("\\?[") == std::string::npos) {
      advice = "write " + Quoted(id);
    }
    if (advice.empty()) continue;
    warnings.Add(PlaceOfValue(expression, i),
                 absl::StrCat("NFD publishes this id as ", digits,
                              " lower-case hexadecimal digits without 0x; ", advice));
  }
}

// Values as the tools on a machine print them, which are published otherwise.
void CheckFamiliarValues(const Term& term, const Expression& expression, Warnings& warnings) {
  const absl::string_view element = expression.element;
  std::vector<std::pair<absl::string_view, absl::string_view>> published;
  if (term.feature == "cpu.model" && element == "vendor_id") {
    published = {
        {"GenuineIntel", "Intel"}, {"AuthenticAMD", "AMD"}, {"intel", "Intel"}, {"amd", "AMD"}};
  } else if ((term.feature == kNodeInfo && element == "architecture") ||
             (term.feature == kNodeLabels && element == "kubernetes.io/arch")) {
    published = {{"x86_64", "amd64"}, {"aarch64", "arm64"}};
  } else if (term.feature == "storage.block" && (element == "rotational" || element == "dax")) {
    published = {{"true", "1"}, {"false", "0"}};
    if (expression.op == Op::kIsTrue || expression.op == Op::kIsFalse) {
      warnings.Add(expression.place, "this can never match: the value is \"1\" or \"0\"; use In");
    }
  }
  for (size_t i = 0; ListsValues(expression) && i < expression.values.size(); ++i) {
    for (const auto& [typed, right] : published) {
      if (expression.values[i] != typed) continue;
      warnings.Add(PlaceOfValue(expression, i),
                   "no node publishes this value; write " + Quoted(right));
    }
  }
}

void CheckFeatureName(const Term& term, Warnings& warnings) {
  if (FindKnownFeature(term.feature) != nullptr) return;
  std::vector<absl::string_view> names;
  for (const KnownFeature& known : KnownFeatures()) names.push_back(known.name);
  const std::string nearest = Nearest(term.feature, names);
  warnings.Add(
      term.place,
      absl::StrCat("unknown feature ", Quoted(term.feature), "; ",
                   nearest.empty() ? "only nodes to which a vendor's tool adds it can match"
                                   : Suggest(term.feature, names)));
}

}  // namespace

void CheckSpelling(const Term& term, Warnings& warnings) {
  CheckFeatureName(term, warnings);
  if (term.expressions) {
    for (const Expression& expression : *term.expressions) {
      CheckElementName(term, expression.element, expression.place, warnings);
      CheckDeviceIds(term, expression, warnings);
      CheckFamiliarValues(term, expression, warnings);
      CheckAsNfdReads(term, expression, warnings);
    }
  }
  if (!term.match_name) return;
  const Expression& name = *term.match_name;
  CheckAsNfdReads(term, name, warnings);
  for (size_t i = 0; ListsValues(name) && i < name.values.size(); ++i) {
    CheckElementName(term, name.values[i], PlaceOfValue(name, i), warnings);
  }
}

}  // namespace nodefit::matcher
