#include "extender/cli/reports/explain_report.h"

#include <algorithm>
#include <set>
#include <utility>

#include "absl/strings/str_cat.h"
#include "extender/decision/workloads/coverage.h"
#include "extender/decision/workloads/spread.h"
#include "matcher/base/text.h"

namespace nodefit::reports {

using doc::Value;

Value NeedAsValue(const matcher::Need& need) {
  Value value = Value::Map()
                    .SetText("digest", need.Digest())
                    .SetText("origin", NameOf(need.origin))
                    .SetText("strength", NameOf(need.strength))
                    .SetText("image", need.image)
                    .SetText("description", need.check->Describe());
  if (!need.object.empty()) value.SetText("object", need.object);
  if (!need.file.empty()) value.SetText("file", need.file);
  if (!need.evidence.empty()) value.SetText("evidence", need.evidence);
  return value;
}

ExplainReport::ExplainReport(const Subject& subject, const decision::Pod& pod,
                             const decision::Decision& decision, const cluster::View& view)
    : subject_(subject),
      pod_(pod),
      decision_(decision),
      view_(view),
      assessment_(decision, subject.placement, *view.index),
      findings_(decision, view) {
  matcher::ForEachSlot(view.index->Occupied(), [&](matcher::Slot slot) {
    rows_.push_back({&view.index->node(slot), &findings_.Of(slot),
                     matcher::Contains(assessment_.eligible(), slot)});
  });
  std::sort(rows_.begin(), rows_.end(),
            [](const Row& a, const Row& b) { return a.node->name < b.node->name; });
}

bool ExplainReport::placeable() const {
  return subject_.on_every_node ? !matcher::HasMore(assessment_.unfit(), {})
                                : assessment_.has_home();
}

std::map<std::string, ExplainReport::PoolCounts> ExplainReport::CountByPool() const {
  std::map<std::string, PoolCounts> pools;
  for (const Row& row : rows_) {
    PoolCounts& counts = pools[std::string(cluster::PoolOf(*row.node))];
    ++counts.nodes;
    counts.fitting += int{row.finding->fits};
    counts.homes += int{row.finding->fits && row.eligible};
  }
  return pools;
}

Value ExplainReport::RowAsValue(const Row& row) const {
  const NodeFinding& finding = *row.finding;
  Value failures = Value::List();
  for (const auto* each : finding.expressions) {
    const auto& [image, mismatch] = *each;
    failures.Append(Value::Map()
                        .SetText("image", image)
                        .SetText("set", mismatch.set)
                        .SetText("rule", mismatch.rule)
                        .SetText("feature", mismatch.feature)
                        .SetText("expression", mismatch.expression)
                        .SetText("actual", mismatch.actual));
  }
  std::set<std::string> hints;
  for (const auto* each : finding.terms) {
    if (!each->second.hint.empty()) hints.insert(each->second.hint);
  }
  Value matches = Value::List();
  for (const auto* each : finding.sets) {
    if (!finding.fits) break;
    matches.Append(Value::Map()
                       .SetText("image", each->first)
                       .SetText("set", each->second.name)
                       .SetText("description", each->second.description));
  }
  return Value::Map()
      .SetText("name", row.node->name)
      .SetText("pool", cluster::PoolOf(*row.node))
      .Set("fits", Value::Bool(finding.fits))
      .Set("eligible", Value::Bool(row.eligible))
      .SetText("ruledOutBy", row.eligible ? "" : subject_.placement.WhatRulesOut(*row.node))
      .Set("score", Value::Integer(finding.score))
      .SetText("reason", finding.reason)
      .SetText("reasonKind", finding.kind)
      .Set("failures", std::move(failures))
      .Set("hints", Value::Strings({hints.begin(), hints.end()}))
      .Set("matches", std::move(matches))
      .Set("unmetPreferences", Value::Strings(finding.unmet_preferences))
      .Set("capabilities", Value::Strings(finding.capabilities));
}

std::vector<std::string> ExplainReport::Warnings() const {
  std::vector<std::string> warnings;
  for (const matcher::ImageWarning& each : decision_.needs().warnings)
    warnings.push_back(each.ToString());
  std::set<std::string> taints;
  for (const Row& row : rows_) {
    if (row.eligible) taints.insert(subject_.placement.TaintLeftToPlugin(*row.node));
  }
  taints.erase("");
  for (const std::string& key : taints) {
    warnings.push_back(
        absl::StrCat("The Pod is taken to tolerate the taint ", Printable(key),
                     ", since it requests that resource. That holds where the API server runs the "
                     "ExtendedResourceToleration plugin, as on managed clusters; elsewhere, add "
                     "the toleration"));
  }
  if (!view_.config->steering.enabled) {
    std::string spread =
        workloads::DescribeSpreadOverUnfitNodes(decision_, subject_.placement, *view_.index);
    if (!spread.empty()) warnings.push_back(std::move(spread));
  }
  return warnings;
}

void ExplainReport::Write(doc::Writer& writer) const {
  const decision::PodNeeds& needs = decision_.needs();
  Value pools = Value::List();
  for (const auto& [name, counts] : CountByPool()) {
    pools.Append(Value::Map()
                     .SetText("name", name)
                     .Set("nodes", Value::Integer(counts.nodes))
                     .Set("fitting", Value::Integer(counts.fitting))
                     .Set("usable", Value::Integer(counts.homes)));
  }
  Value images = Value::List();
  for (const decision::PodImage& image : needs.images) {
    images.Append(Value::Map()
                      .SetText("image", image.name)
                      .SetText("coverage", NameOf(workloads::CoverageOf(image, needs))));
  }
  Value listed_needs = Value::List();
  for (size_t i = 0; i < needs.needs.size(); ++i) {
    listed_needs.Append(
        NeedAsValue(needs.needs[i]).Set("inForce", Value::Bool(decision_.IsInForce(i))));
  }
  writer.WriteMembers(Value::Map()
                          .SetText("name", pod_.name)
                          .SetText("kind", subject_.kind)
                          .SetText("namespace", pod_.ns)
                          .SetText("template", subject_.path)
                          .Set("placeable", Value::Bool(placeable()))
                          .Set("pools", std::move(pools))
                          .Set("images", std::move(images))
                          .Set("needs", std::move(listed_needs))
                          .Set("warnings", Value::Strings(Warnings())));
  writer.Key("nodes");
  writer.BeginList();
  for (const Row& row : rows_) writer.Write(RowAsValue(row));
  writer.EndList();
}

}  // namespace nodefit::reports
