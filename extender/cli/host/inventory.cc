#include "extender/cli/host/inventory.h"

#include <algorithm>
#include <tuple>

#include "absl/strings/str_cat.h"
#include "matcher/base/text.h"
#include "matcher/doc/documents.h"
#include "matcher/doc/reader.h"
#include "matcher/features/feature_json.h"
#include "matcher/features/names.h"

namespace nodefit::host {
namespace {

bool AsksAboutUnseen(const matcher::Term& term, const Inventory& inventory,
                     matcher::WorkMeter& meter) {
  const auto unseen = inventory.unseen.find(term.feature);
  const matcher::Feature* feature = inventory.features.Find(term.feature);
  if (unseen == inventory.unseen.end() || feature == nullptr) return false;
  const std::vector<std::string>& names = unseen->second;
  const matcher::ExpressionTester tester(term, meter);
  bool asks = false;
  if (term.expressions) {
    for (const matcher::Expression& each : *term.expressions) {
      if (std::find(names.begin(), names.end(), each.element) != names.end()) {
        asks = true;
      } else if (!tester.HoldsForElements(each, *feature)) {
        return false;  // The term fails whatever the unseen elements are.
      }
    }
  }
  if (!term.match_name || tester.HoldsForAnyName(*term.match_name, *feature)) return asks;
  return std::any_of(names.begin(), names.end(), [&](const std::string& name) {
    return tester.HoldsForValue(*term.match_name, name);
  });
}

// NFD merges the objects of its own namespace first.
auto MergeOrder(const doc::Value& object) {
  const doc::Value& metadata = object["metadata"];
  const std::string& space = metadata["namespace"].text();
  return std::tuple(space != "node-feature-discovery", metadata["name"].text(), space);
}

const std::string& NodeNameOf(const doc::Value& object) {
  return object["metadata"]["labels"]["nfd.node.kubernetes.io/node-name"].text();
}

void ReadGaps(const doc::Value& gaps, doc::Reader& reader, Inventory& inventory) {
  if (reader.Map(gaps, {"undiscovered", "unseen"}).is_null()) return;
  inventory.complete = false;
  for (const doc::Value& cause : reader.Map(gaps["undiscovered"]).members()) {
    inventory.undiscovered[cause.key()] = Printable(reader.Text(cause), 1000);
  }
  for (const doc::Value& names : reader.Map(gaps["unseen"]).members()) {
    inventory.unseen[names.key()] = reader.Texts(names);
  }
}

}  // namespace

std::string Inventory::WhyUnknown(const std::string& feature) const {
  if (features.Find(feature) != nullptr || feature == matcher::kRuleMatched) return "";
  if (matcher::IsDerivedFeature(feature)) return "only a cluster has it; use nodefit explain";
  const auto found = undiscovered.find(feature);
  if (found != undiscovered.end() && !found->second.empty()) return found->second;
  return complete
             ? ""
             : "nodefit does not discover it; give --features what `nfd export features` prints";
}

matcher::Verdict Inventory::Evaluate(const matcher::Program& program,
                                     absl::Span<const std::string> tags,
                                     matcher::Trace& trace) const {
  std::vector<const matcher::Feature*> inputs = program.InputsFrom(features);
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (!WhyUnknown(program.features()[i]).empty()) inputs[i] = matcher::Feature::Unknown();
  }
  matcher::WorkMeter meter(matcher::kMaxStepsPerNode);
  std::vector<const matcher::Term*> unknown_terms;
  const auto collect = [&](const std::vector<matcher::Term>& terms) {
    for (const matcher::Term& term : terms) {
      if (AsksAboutUnseen(term, *this, meter)) unknown_terms.push_back(&term);
    }
  };
  for (const matcher::CompatibilitySet& set : program.spec().sets) {
    for (const matcher::Rule& rule : set.rules) {
      collect(rule.match_features);
      for (const std::vector<matcher::Term>& entry : rule.match_any) collect(entry);
    }
  }
  return program.Evaluate(inputs, meter,
                          {.tags = tags, .trace = &trace, .unknown_terms = unknown_terms});
}

doc::Value InventoryToValue(const Inventory& inventory) {
  doc::Value value = matcher::FeaturesToValue(inventory.features);
  if (inventory.complete) return value;
  doc::Value undiscovered = doc::Value::Map();
  for (const auto& [feature, cause] : inventory.undiscovered) undiscovered.SetText(feature, cause);
  doc::Value unseen = doc::Value::Map();
  for (const auto& [feature, names] : inventory.unseen) {
    unseen.Add(feature, doc::Value::Strings(names));
  }
  value.Add("nodefit", doc::Value::Map()
                           .Add("undiscovered", std::move(undiscovered))
                           .Add("unseen", std::move(unseen)));
  return value;
}

absl::StatusOr<Inventory> ParseInventory(std::vector<doc::Value> objects,
                                         absl::string_view source) {
  if (objects.empty()) return doc::ErrorAt(source, {}, "the file holds no features");
  std::stable_sort(objects.begin(), objects.end(),
                   [](const auto& a, const auto& b) { return MergeOrder(a) < MergeOrder(b); });
  doc::Reader reader(source);
  Inventory inventory;
  const matcher::FeaturePool pool;
  std::vector<matcher::FeaturePtr> parts;
  for (const doc::Value& object : objects) {
    const bool wrapped = object["kind"].text() == "NodeFeature";
    if (!wrapped && !object.Find("flags") && !object.Find("attributes") &&
        !object.Find("instances")) {
      reader.Fail(object.place(),
                  "expected a NodeFeature, or flags, attributes and instances as "
                  "`nfd export features` prints them");
    }
    if (NodeNameOf(object) != NodeNameOf(objects[0])) {
      reader.Fail(
          object.place(),
          absl::StrCat("the file describes both ", Quoted(NodeNameOf(objects[0])), " and ",
                       Quoted(NodeNameOf(object)), "; for several nodes use nodefit explain"));
    }
    const doc::Value& features = wrapped ? object["spec"]["features"] : object;
    const absl::StatusOr<matcher::FeatureSet> set = matcher::ParseFeatures(features, pool);
    if (!set.ok()) reader.Fail(features.place(), set.status().message());
    ReadGaps(object["nodefit"], reader, inventory);
    if (!reader.status().ok()) return reader.status();
    parts.insert(parts.end(), set->features().begin(), set->features().end());
  }
  inventory.features = matcher::FeatureSet::ForNode(std::move(parts), pool);
  return inventory;
}

}  // namespace nodefit::host
