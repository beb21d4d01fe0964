#include "matcher/profile/evidence_json.h"

#include <algorithm>
#include <array>
#include <cstddef>
#include <set>
#include <string>
#include <utility>

#include "absl/strings/numbers.h"
#include "absl/strings/string_view.h"
#include "matcher/base/text.h"
#include "matcher/doc/json.h"

namespace nodefit::profile {
namespace {

using doc::Value;
using matcher::CpuLevel;

constexpr auto kStrengthNames = std::to_array<absl::string_view>({"hard", "hint", "preference"});

Value TargetsAsValue(const std::set<matcher::NvidiaTarget>& targets) {
  Value names = Value::List();
  for (const matcher::NvidiaTarget& each : targets) names.Append(Value::String(each.Name()));
  return names;
}

std::set<matcher::NvidiaTarget> TargetsFromValue(const Value& names) {
  std::set<matcher::NvidiaTarget> targets;
  for (std::string name : names.Texts()) {
    matcher::NvidiaTarget target;
    if (name.ends_with('a') || name.ends_with('f')) {
      target.suffix = name.back();
      name.pop_back();
    }
    if (absl::SimpleAtoi(name, &target.capability) && target.capability > 0) targets.insert(target);
  }
  return targets;
}

}  // namespace

Demands DemandsFromValue(const Value& value) {
  Demands demands{.architecture = Printable(value["architecture"].text(), 16),
                  .arm64_atomics = value["arm64Atomics"].AsBool().value_or(false),
                  .sass = TargetsFromValue(value["nvidiaSass"]),
                  .ptx = TargetsFromValue(value["nvidiaPtx"]),
                  .huge_pages = value["hugePages"].AsBool().value_or(false),
                  .rdma = value["rdma"].AsBool().value_or(false)};
  for (const CpuLevel level : {CpuLevel::kV2, CpuLevel::kAvx, CpuLevel::kV3, CpuLevel::kV4}) {
    if (value["level"].text() == matcher::CpuLevelName(level)) demands.level = level;
  }
  for (const uint32_t size : {4096, 16384}) {
    if (value["maxPageSize"].AsInteger() == size) demands.max_page_size = size;
  }
  return demands;
}

Value DemandsAsValue(const Demands& demands) {
  Value value = Value::Map();
  if (!demands.architecture.empty()) value.SetText("architecture", demands.architecture);
  if (demands.level != CpuLevel::kBaseline) {
    value.SetText("level", matcher::CpuLevelName(demands.level));
  }
  if (demands.arm64_atomics) value.Set("arm64Atomics", Value::Bool(true));
  if (demands.max_page_size != kLargestPageSize) {
    value.Set("maxPageSize", Value::Integer(demands.max_page_size));
  }
  if (!demands.sass.empty()) value.Set("nvidiaSass", TargetsAsValue(demands.sass));
  if (!demands.ptx.empty()) value.Set("nvidiaPtx", TargetsAsValue(demands.ptx));
  if (demands.huge_pages) value.Set("hugePages", Value::Bool(true));
  if (demands.rdma) value.Set("rdma", Value::Bool(true));
  return value;
}

Value EvidenceAsValue(const Evidence& evidence) {
  return Value::Map()
      .SetText("strength", kStrengthNames[static_cast<size_t>(evidence.strength)])
      .Set("needs", DemandsAsValue(evidence.demands))
      .SetText("file", evidence.file)
      .SetText("reason", evidence.reason);
}

std::optional<Evidence> EvidenceFromValue(const Value& value, size_t limit) {
  const auto* name =
      std::find(kStrengthNames.begin(), kStrengthNames.end(), value["strength"].text());
  if (name == kStrengthNames.end()) return std::nullopt;
  return Evidence{static_cast<Strength>(name - kStrengthNames.begin()),
                  DemandsFromValue(value["needs"]), Printable(value["file"].text(), limit),
                  Printable(value["reason"].text(), limit)};
}

Value FindingsAsValue(const Findings& findings) {
  Value evidence = Value::List();
  for (const Evidence& each : findings.evidence) evidence.Append(EvidenceAsValue(each));
  return Value::Map()
      .Set("evidence", std::move(evidence))
      .Set("notes", Value::Strings(findings.notes));
}

std::optional<Findings> FindingsFromValue(const Value& value) {
  Findings findings;
  for (const Value& each : value["evidence"].items()) {
    std::optional<Evidence> evidence = EvidenceFromValue(each, std::string::npos);
    if (!evidence) return std::nullopt;
    findings.evidence.push_back(*std::move(evidence));
  }
  for (const Value& each : value["notes"].items())
    findings.notes.push_back(Printable(each.text(), std::string::npos));
  // Whatever was passed over above shows as a difference here.
  if (doc::ToJson(FindingsAsValue(findings)) != doc::ToJson(value)) return std::nullopt;
  return findings;
}

}  // namespace nodefit::profile
