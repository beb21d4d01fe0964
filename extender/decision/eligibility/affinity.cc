#include "extender/decision/eligibility/affinity.h"

#include <algorithm>
#include <cstddef>
#include <map>
#include <numeric>
#include <optional>
#include <utility>

#include "absl/strings/numbers.h"
#include "extender/cluster/steering_marks.h"
#include "matcher/doc/json.h"
#include "matcher/features/names.h"

namespace nodefit::decision {
namespace {

using doc::Value;

NodeAffinity::Term ReadTerm(const Value& term) {
  return {ReadExpressions(term["matchExpressions"]), ReadExpressions(term["matchFields"])};
}

bool HoldOnLabels(const Expressions& expressions, const matcher::Node& node) {
  if (expressions.empty()) return true;
  const matcher::Feature* own_labels = node.features.Find(matcher::kNodeLabels);
  return std::all_of(expressions.begin(), expressions.end(), [&](const Expression& each) {
    const bool is_mark = cluster::IsSteeringLabel(each.key);
    const matcher::Feature* labels =
        is_mark ? node.features.Find(cluster::kSteeringLabelsFeature) : own_labels;
    const std::optional<size_t> index =
        labels != nullptr ? labels->attributes().IndexOf(each.key) : std::nullopt;
    return each.Holds(index ? std::optional(labels->attributes().value(*index)) : std::nullopt);
  });
}

// `expressions` without whichever of `alternatives` was appended to it. The Pod's own come before
// that, so it is the one that stands last.
Expressions WithoutAdded(Expressions expressions, const std::vector<Expressions>& alternatives) {
  auto first = expressions.begin();
  auto end = first;
  for (const Expressions& each : alternatives) {
    const auto found =
        std::find_end(expressions.begin(), expressions.end(), each.begin(), each.end());
    if (found == expressions.end() || found < first) continue;
    first = found;
    end = found + static_cast<std::ptrdiff_t>(each.size());
  }
  expressions.erase(first, end);
  return expressions;
}

}  // namespace

bool Expression::Holds(std::optional<absl::string_view> actual) const {
  const bool is_listed = actual && std::count(values.begin(), values.end(), *actual) != 0;
  if (op == "In" || op == "NotIn") return is_listed == (op == "In");
  if (op == "Exists" || op == "DoesNotExist") return actual.has_value() == (op == "Exists");
  int64_t has = 0;
  int64_t bound = 0;
  return (op == "Gt" || op == "Lt") && actual && values.size() == 1 &&
         absl::SimpleAtoi(*actual, &has) && absl::SimpleAtoi(values[0], &bound) &&
         (op == "Gt" ? has > bound : has < bound);
}

Value ToValue(const Expressions& expressions) {
  Value list = Value::List();
  for (const auto& [key, op, values] : expressions) {
    Value item = Value::Map().SetText("key", key).SetText("operator", op);
    if (!values.empty()) item.Set("values", Value::Strings(values));
    list.Append(std::move(item));
  }
  return list;
}

Expressions ReadExpressions(const Value& list) {
  Expressions expressions;
  for (const Value& item : list.items()) {
    expressions.push_back({item["key"].text(), item["operator"].text(), item["values"].Texts()});
  }
  return expressions;
}

std::vector<Expressions> ReadAlternatives(const std::string& record) {
  const Value value = doc::ParseJson(record).value_or(Value());
  std::vector<Expressions> alternatives;
  for (const Value& each : value["alternatives"].items())
    alternatives.push_back(ReadExpressions(each));
  return alternatives;
}

NodeAffinity NodeAffinity::Of(const Value& pod_spec) {
  NodeAffinity affinity;
  for (const Value& each : pod_spec["nodeSelector"].members()) {
    affinity.selector_.push_back({each.key(), "In", {each.text()}});
  }
  const Value& value = pod_spec["affinity"]["nodeAffinity"];
  for (const Value& term : value[kRequiredKey]["nodeSelectorTerms"].items())
    affinity.terms_.push_back(ReadTerm(term));
  affinity.preferred_ = value[kPreferredKey].items();
  return affinity;
}

NodeAffinity NodeAffinity::OfVolume(const Value& volume) {
  NodeAffinity affinity;
  for (const Value& term : volume["spec"]["nodeAffinity"]["required"]["nodeSelectorTerms"].items())
    affinity.terms_.push_back(ReadTerm(term));
  return affinity;
}

NodeAffinity NodeAffinity::OfStorageClass(const Value& storage_class) {
  NodeAffinity affinity;
  for (const Value& topology : storage_class["allowedTopologies"].items()) {
    Term& term = affinity.terms_.emplace_back(Term{});
    for (const Value& each : topology["matchLabelExpressions"].items())
      term.expressions.push_back({each["key"].text(), "In", each["values"].Texts()});
  }
  return affinity;
}

std::vector<std::pair<int64_t, NodeAffinity>> NodeAffinity::Preferences() const {
  std::vector<std::pair<int64_t, NodeAffinity>> preferences;
  for (const Value& each : preferred_) {
    preferences.emplace_back(std::clamp<int64_t>(each["weight"].AsInteger().value_or(1), 1, 100),
                             NodeAffinity());
    preferences.back().second.terms_ = {ReadTerm(each["preference"])};
  }
  return preferences;
}

Value NodeAffinity::ToValue() const {
  Value terms = Value::List();
  for (const Term& term : terms_) {
    Value item = Value::Map();
    if (!term.expressions.empty())
      item.Set("matchExpressions", decision::ToValue(term.expressions));
    if (!term.fields.empty()) item.Set("matchFields", decision::ToValue(term.fields));
    terms.Append(std::move(item));
  }
  Value preferred = Value::List();
  for (const Value& each : preferred_) preferred.Append(each);
  Value value = Value::Map();
  if (!terms_.empty())
    value.Set(kRequiredKey, Value::Map().Set("nodeSelectorTerms", std::move(terms)));
  if (!preferred_.empty()) value.Set(kPreferredKey, std::move(preferred));
  return value;
}

std::string NodeAffinity::Key() const {
  return doc::ToJson(decision::ToValue(selector_)) + doc::ToJson(ToValue()[kRequiredKey]);
}

void NodeAffinity::Add(const Additions& additions) {
  Reserve(additions.alternatives.size());
  Fill(additions);
}

void NodeAffinity::Reserve(size_t alternatives) {
  std::vector<Term> repeated;
  for (const Term& term : terms_) {
    repeated.insert(repeated.end(), term.empty() ? 1 : std::max<size_t>(alternatives, 1), term);
  }
  terms_ = std::move(repeated);
}

void NodeAffinity::Fill(const Additions& additions) {
  AddPreferences(additions);
  const std::vector<Expressions>& alternatives = additions.alternatives;
  if (terms_.empty()) {
    for (const Expressions& each : alternatives) terms_.push_back({each});
    return;
  }
  std::map<Term, size_t> copies;
  for (const Term& term : terms_) ++copies[term];
  std::map<Term, size_t> copies_seen;
  for (Term& term : terms_) {
    if (term.empty() || alternatives.empty()) continue;
    const size_t copy = copies_seen[term]++;
    const size_t left = copies[term] - copy;
    const Expressions& added =
        alternatives[copy == 0 || left > alternatives.size() ? 0 : alternatives.size() - left];
    term.expressions.insert(term.expressions.end(), added.begin(), added.end());
  }
}

// The scheduler adds up all weights. Beside the Pod's own, steering's must only break ties, so they
// are scaled until their sum is well below the least step between two sums of its own.
void NodeAffinity::AddPreferences(const Additions& additions) {
  int64_t step = 0;
  for (const Value& each : preferred_)
    step = std::gcd(step, std::clamp<int64_t>(each["weight"].AsInteger().value_or(1), 1, 100));
  std::set<std::string> keys;
  for (const Additions::Preference& each : additions.preferences) keys.insert(each.expression.key);
  for (const auto& [whole_weight, expression] : additions.preferences) {
    const int64_t weight =
        step == 0 ? whole_weight : whole_weight * step / (400 * std::ssize(keys));
    if (weight == 0) continue;
    preferred_.push_back(Value::Map()
                             .Set("weight", Value::Integer(weight))
                             .Set("preference", Value::Map().Set("matchExpressions",
                                                                 decision::ToValue({expression}))));
  }
}

void NodeAffinity::Remove(const std::vector<Expressions>& alternatives) {
  std::vector<Term> own;
  std::set<Term> seen;
  for (const Term& term : terms_) {
    Term before{WithoutAdded(term.expressions, alternatives), term.fields};
    // The Pod had no term, so the whole of this one is steering's.
    if (before.empty() && !term.empty()) continue;
    if (seen.insert(before).second) own.push_back(std::move(before));
  }
  terms_ = std::move(own);
  std::erase_if(preferred_, [](const Value& each) {
    const Expressions expressions = ReadExpressions(each["preference"]["matchExpressions"]);
    return expressions.size() == 1 && cluster::IsSteeringLabel(expressions[0].key);
  });
}

bool NodeAffinity::SelectorAllows(const matcher::Node& node) const {
  return HoldOnLabels(selector_, node);
}

bool NodeAffinity::TermsAllow(const matcher::Node& node) const {
  const auto matches = [&](const Term& term) {
    // The node's name is the only field that a term can test.
    return !term.empty() &&
           std::all_of(term.fields.begin(), term.fields.end(),
                       [&](const Expression& each) { return each.Holds(node.name); }) &&
           HoldOnLabels(term.expressions, node);
  };
  return terms_.empty() || std::any_of(terms_.begin(), terms_.end(), matches);
}

size_t NodeAffinity::CountComparisons() const {
  size_t count = selector_.size();
  for (const Term& term : terms_) {
    ++count;
    for (const Expressions* list : {&term.expressions, &term.fields}) {
      for (const Expression& each : *list) count += 1 + each.values.size();
    }
  }
  return count;
}

std::set<std::string> NodeAffinity::SteeringLabels() const {
  std::set<std::string> keys;
  const auto add = [&keys](const Expressions& expressions) {
    for (const Expression& each : expressions) {
      if (cluster::IsSteeringLabel(each.key)) keys.insert(each.key);
    }
  };
  add(selector_);
  for (const Term& term : terms_) add(term.expressions);
  for (const Value& each : preferred_) add(ReadExpressions(each["preference"]["matchExpressions"]));
  return keys;
}

bool NodeAffinity::Enforces(const std::string& hash) const {
  const Expression fit{absl::StrCat(cluster::kFitPrefix, hash), "Exists"};
  const Expression not_unfit{cluster::UnfitLabel(hash), "DoesNotExist"};
  const auto names_it = [&](const Expression& each) { return each == fit || each == not_unfit; };
  return !terms_.empty() && std::all_of(terms_.begin(), terms_.end(), [&](const Term& term) {
    return term.empty() || std::any_of(term.expressions.begin(), term.expressions.end(), names_it);
  });
}

}  // namespace nodefit::decision
