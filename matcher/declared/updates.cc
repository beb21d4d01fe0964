#include "matcher/declared/updates.h"

#include <algorithm>
#include <map>

#include "matcher/declared/quantity.h"

namespace nodefit::matcher {
namespace {

using doc::Value;

absl::string_view AmountOf(const Value& value) {
  return value.is_null() ? absl::string_view("0") : value.text();
}

bool SameAmounts(const Value& a, const Value& b) {
  const auto by_name = [](const Value& amounts) {
    std::map<absl::string_view, absl::string_view> sorted;
    for (const Value& amount : amounts.members()) sorted[amount.key()] = AmountOf(amount);
    return sorted;
  };
  const auto first = by_name(a);
  const auto second = by_name(b);
  return std::equal(first.begin(), first.end(), second.begin(), second.end(),
                    [](const auto& x, const auto& y) {
                      return x.first == y.first && SameQuantity(x.second, y.second);
                    });
}

bool SameResources(const Value& a, const Value& b) {
  const std::vector<Value>& claims = a["claims"].items();
  const std::vector<Value>& other_claims = b["claims"].items();
  return SameAmounts(a["requests"], b["requests"]) && SameAmounts(a["limits"], b["limits"]) &&
         std::equal(claims.begin(), claims.end(), other_claims.begin(), other_claims.end(),
                    [](const Value& x, const Value& y) {
                      return x["name"].text() == y["name"].text() &&
                             x["request"].text() == y["request"].text();
                    });
}

// Whether `changed` holds at some index that the list has in both Pods.
template <typename Changed>
bool AtSomeIndex(const Value& old_pod, const Value& new_pod, absl::string_view list,
                 Changed changed) {
  const std::vector<Value>& before = old_pod["spec"][list].items();
  const std::vector<Value>& after = new_pod["spec"][list].items();
  for (size_t i = 0; i < std::min(before.size(), after.size()); ++i) {
    if (changed(before[i], after[i])) return true;
  }
  return false;
}

}  // namespace

bool ResizesPodLevelResources(const Value& old_pod, const Value& new_pod) {
  const Value& before = old_pod["spec"]["resources"];
  const Value& after = new_pod["spec"]["resources"];
  return before.is_null() != after.is_null() || !SameResources(before, after);
}

bool ResizesInitContainer(const Value& old_pod, const Value& new_pod) {
  return AtSomeIndex(old_pod, new_pod, "initContainers", [](const Value& a, const Value& b) {
    return a["restartPolicy"].text() != "Always" && !SameResources(a["resources"], b["resources"]);
  });
}

bool ResizesMemoryVolume(const Value& old_pod, const Value& new_pod) {
  if (old_pod["spec"]["volumes"].items().size() != new_pod["spec"]["volumes"].items().size()) {
    return false;
  }
  return AtSomeIndex(old_pod, new_pod, "volumes", [](const Value& a, const Value& b) {
    const Value& before = a["emptyDir"]["sizeLimit"];
    const Value& after = b["emptyDir"]["sizeLimit"];
    return a["name"].text() == b["name"].text() && b["emptyDir"]["medium"].text() == "Memory" &&
           !before.is_null() && !after.is_null() && !SameQuantity(before.text(), after.text());
  });
}

bool ResizesGuaranteedCpu(const Value& old_pod, const Value& new_pod) {
  const Value& status = old_pod["status"];
  if (!status.is_null() && status["qosClass"].text() != "Guaranteed") return false;
  return AtSomeIndex(old_pod, new_pod, "containers", [](const Value& a, const Value& b) {
    return !SameQuantity(AmountOf(a["resources"]["requests"]["cpu"]),
                         AmountOf(b["resources"]["requests"]["cpu"]));
  });
}

}  // namespace nodefit::matcher
