#pragma once

// A Pod's node affinity, and how steering's part is put into it and taken out again.
//
// A node must match one of the required *terms*, and so all of that term's *expressions*. Steering
// has *alternatives*, lists of expressions of which a node must match one as well. So each of the
// Pod's own terms becomes one term for each alternative.

#include <compare>
#include <cstdint>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "matcher/doc/value.h"
#include "matcher/index/snapshot.h"

namespace nodefit::decision {

// The members of each kind of affinity.
inline constexpr const char* kRequiredKey = "requiredDuringSchedulingIgnoredDuringExecution";
inline constexpr const char* kPreferredKey = "preferredDuringSchedulingIgnoredDuringExecution";

struct Expression {
  auto operator<=>(const Expression& other) const = default;
  // `actual` is nothing if the label is absent.
  bool Holds(std::optional<absl::string_view> actual) const;

  std::string key;
  std::string op;
  std::vector<std::string> values;
};
using Expressions = std::vector<Expression>;

doc::Value ToValue(const Expressions& expressions);
Expressions ReadExpressions(const doc::Value& list);
// From the value of kSteeredAnnotation.
std::vector<Expressions> ReadAlternatives(const std::string& record);

// What steering adds to one Pod.
struct Additions {
  struct Preference {
    int weight;
    Expression expression;
  };

  bool empty() const { return alternatives.empty() && preferences.empty(); }

  // Of several, the first asks for labels that a node has now. The others admit nodes yet to come.
  std::vector<Expressions> alternatives;
  std::vector<Preference> preferences;
};

// A Pod's `nodeSelector` and `affinity.nodeAffinity`. Thread-compatible.
class NodeAffinity {
 public:
  struct Term {
    // Kubernetes matches no node to such a term, so nothing may be added to it.
    bool empty() const { return expressions.empty() && fields.empty(); }
    auto operator<=>(const Term& other) const = default;

    Expressions expressions;
    Expressions fields;
  };

  static NodeAffinity Of(const doc::Value& pod_spec);
  // Where a PersistentVolume can be mounted, and where a StorageClass can make one.
  static NodeAffinity OfVolume(const doc::Value& volume);
  static NodeAffinity OfStorageClass(const doc::Value& storage_class);

  // For `affinity.nodeAffinity`.
  doc::Value ToValue() const;
  const std::vector<Term>& terms() const { return terms_; }
  // Equal for two affinities that allow the same nodes for the same reasons.
  std::string Key() const;

  // Multiplies the terms by the alternatives.
  void Add(const Additions& additions);
  // While a Pod is gated, its terms may grow but their number is fixed. So Reserve() repeats each
  // beforehand, and Fill() gives each copy an alternative. Karpenter makes the most of the last
  // term, so spare copies repeat the first, and those after that one are left out for want of
  // copies.
  void Reserve(size_t alternatives);
  void Fill(const Additions& additions);
  // Undoes any of those, even if others have added expressions or terms since.
  void Remove(const std::vector<Expressions>& alternatives);

  bool SelectorAllows(const matcher::Node& node) const;
  bool TermsAllow(const matcher::Node& node) const;
  bool Allows(const matcher::Node& node) const { return SelectorAllows(node) && TermsAllow(node); }
  bool has_preferences() const { return !preferred_.empty(); }
  // Each as a weight, and the affinity that a node must meet to get it.
  std::vector<std::pair<int64_t, NodeAffinity>> Preferences() const;
  // How many keys and values those may compare for one node.
  size_t CountComparisons() const;
  // The keys of steering's labels that it names anywhere.
  std::set<std::string> SteeringLabels() const;
  // Whether each term that can match asks for a good verdict on that need.
  bool Enforces(const std::string& hash) const;

 private:
  void AddPreferences(const Additions& additions);

  Expressions selector_;
  std::vector<Term> terms_;
  std::vector<doc::Value> preferred_;
};

}  // namespace nodefit::decision
