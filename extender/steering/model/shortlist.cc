#include "extender/steering/model/shortlist.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "extender/decision/workloads/label_selector.h"
#include "matcher/features/names.h"

namespace nodefit::steering {
namespace {

using Domain = std::optional<absl::string_view>;

// One step of the Pod's own weights outranks nodefit's scores, which end at 10.
constexpr int64_t kRankOfOneWeight = 11;

Domain DomainOf(const matcher::Node& node, const std::string& key) {
  const matcher::Feature::Elements labels = node.features.Find(matcher::kNodeLabels)->attributes();
  const std::optional<size_t> found = labels.IndexOf(key);
  return found ? Domain(labels.value(*found)) : std::nullopt;
}

NeighbourRule RuleFrom(const doc::Value& term, NeighbourRule::Kind kind, int64_t weight,
                       const Neighbour& self) {
  NeighbourRule rule{kind, weight, term["topologyKey"].text(),
                     decision::ReadExpressions(term["labelSelector"]["matchExpressions"])};
  for (const doc::Value& each : term["labelSelector"]["matchLabels"].members())
    rule.selector.push_back({each.key(), "In", {each.text()}});
  for (const std::string& key : term["matchLabelKeys"].Texts()) {
    if (const doc::Value* own = self.labels.Find(key))
      rule.selector.push_back({key, "In", {own->text()}});
  }
  // A term without a selector selects no Pod.
  if (term["labelSelector"].is_null()) rule.selector = {{"a", "Exists"}, {"a", "DoesNotExist"}};
  // Keeping apart from the Pods of more namespaces than were meant does no harm.
  if (!term["namespaceSelector"].is_null()) return rule;
  for (const std::string& ns : term["namespaces"].Texts()) rule.namespaces.insert(ns);
  if (rule.namespaces.empty()) rule.namespaces = {self.ns};
  return rule;
}

}  // namespace

Neighbour Neighbour::Of(const doc::Value& pod) {
  const doc::Value& metadata = pod["metadata"];
  return {metadata["uid"].text(), metadata["namespace"].text(), metadata["labels"],
          pod["spec"]["nodeName"].text(), !metadata["deletionTimestamp"].is_null()};
}

absl::StatusOr<std::vector<NeighbourRule>> NeighbourRule::AllOf(const doc::Value& pod) {
  const Neighbour self = Neighbour::Of(pod);
  std::vector<NeighbourRule> rules;
  for (const auto& [key, kind] :
       {std::pair("podAffinity", Kind::kNear), std::pair("podAntiAffinity", Kind::kApart)}) {
    const doc::Value& affinity = pod["spec"]["affinity"][key];
    for (const doc::Value& term : affinity[decision::kRequiredKey].items()) {
      if (kind == Kind::kNear && !term["namespaceSelector"].members().empty())
        return absl::UnimplementedError("it must be near Pods of namespaces chosen by label");
      rules.push_back(RuleFrom(term, kind, 0, self));
    }
    for (const doc::Value& each : affinity[decision::kPreferredKey].items()) {
      rules.push_back(
          RuleFrom(each["podAffinityTerm"], kind, each["weight"].AsInteger().value_or(1), self));
    }
  }
  for (const doc::Value& each : pod["spec"]["topologySpreadConstraints"].items()) {
    if (each["minDomains"].AsInteger().value_or(1) > 1)
      return absl::UnimplementedError("it must see a least number of domains");
    const bool is_soft = each["whenUnsatisfiable"].text() == "ScheduleAnyway";
    rules.push_back(RuleFrom(each, Kind::kSpread, is_soft ? 100 : 0, self));
  }
  return rules;
}

bool NeighbourRule::Selects(const Neighbour& pod) const {
  return (namespaces.empty() || namespaces.contains(pod.ns)) &&
         workloads::HoldOnLabels(selector, pod.labels);
}

std::string NeighbourRule::SelectorText() const {
  return absl::StrJoin(selector, ",", [](std::string* text, const decision::Expression& each) {
    absl::StrAppend(text, each.op == "DoesNotExist" ? "!" : "", each.key);
    if (each.values.empty()) return;
    absl::StrAppend(text, " ", absl::AsciiStrToLower(each.op), " (",
                    absl::StrJoin(each.values, ","), ")");
  });
}

Shortlist::Shortlist(const matcher::Snapshot& index, matcher::Bitmap fitting,
                     std::vector<int64_t> scores)
    : index_(index), fitting_(std::move(fitting)), allowed_(fitting_), ranks_(std::move(scores)) {}

// A weight of 0 drops the nodes for which it does not hold.
template <typename Predicate>
void Shortlist::Favour(int64_t weight, Predicate holds) {
  const matcher::Bitmap favoured =
      matcher::Where(allowed_, [&](matcher::Slot slot) { return holds(index_.node(slot)); });
  if (weight == 0) allowed_ = favoured;
  matcher::ForEachSlot(favoured,
                       [&](matcher::Slot slot) { ranks_[slot] += weight * kRankOfOneWeight; });
}

void Shortlist::Require(const decision::NodeAffinity& affinity) { Prefer(0, affinity); }

void Shortlist::Prefer(int64_t weight, const decision::NodeAffinity& affinity) {
  Favour(weight, [&](const matcher::Node& node) { return affinity.Allows(node); });
}

void Shortlist::Apply(const NeighbourRule& rule, const Neighbour& self,
                      const std::vector<Neighbour>& others) {
  if (rule.kind == NeighbourRule::Kind::kSpread) return Spread(rule, others);
  absl::flat_hash_set<absl::string_view> inhabited;
  for (const Neighbour& each : others) {
    const matcher::Slot slot = index_.Find(each.node);
    if (slot == matcher::kNoSlot) continue;
    if (const Domain domain = DomainOf(index_.node(slot), rule.topology_key))
      inhabited.insert(*domain);
  }
  // The first of a group that keeps together may start it anywhere.
  const bool is_first = inhabited.empty() && rule.Selects(self);
  Favour(rule.weight, [&](const matcher::Node& node) {
    const Domain domain = DomainOf(node, rule.topology_key);
    const bool is_near = domain && inhabited.contains(*domain);
    return rule.kind == NeighbourRule::Kind::kApart ? !is_near : is_near || (domain && is_first);
  });
}

// The home lies in an emptiest domain, so that the scheduler measures the skew from the true least.
void Shortlist::Spread(const NeighbourRule& rule, const std::vector<Neighbour>& others) {
  struct Counts {
    size_t nodes = 0;
    size_t pods = 0;
  };
  absl::flat_hash_map<absl::string_view, Counts> domains;
  matcher::ForEachSlot(fitting_, [&](matcher::Slot slot) {
    if (const Domain domain = DomainOf(index_.node(slot), rule.topology_key))
      ++domains[*domain].nodes;
  });
  for (const Neighbour& each : others) {
    const matcher::Slot slot = index_.Find(each.node);
    if (each.is_leaving || !matcher::Contains(fitting_, slot)) continue;
    const Domain domain = DomainOf(index_.node(slot), rule.topology_key);
    if (!domain) continue;
    ++domains[*domain].pods;
    if (rule.weight == 0 && domains[*domain].nodes > 1) witnesses_.insert(slot);
  }
  size_t least = SIZE_MAX;
  for (const auto& [domain, counts] : domains) least = std::min(least, counts.pods);
  Favour(rule.weight, [&](const matcher::Node& node) {
    const Domain domain = DomainOf(node, rule.topology_key);
    return domain && domains[*domain].pods == least;
  });
}

std::vector<matcher::Slot> Shortlist::Best() const {
  std::vector<matcher::Slot> best;
  matcher::ForEachSlot(allowed_, [&](matcher::Slot slot) {
    if (!best.empty() && ranks_[slot] > ranks_[best[0]]) best.clear();
    if (best.empty() || ranks_[slot] == ranks_[best[0]]) best.push_back(slot);
  });
  return best;
}

}  // namespace nodefit::steering
