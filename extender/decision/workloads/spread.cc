#include "extender/decision/workloads/spread.h"

#include <map>
#include <optional>
#include <set>

#include "absl/strings/str_cat.h"
#include "matcher/base/text.h"
#include "matcher/features/names.h"

namespace nodefit::workloads {

std::string DescribeSpreadOverUnfitNodes(const decision::Decision& decision,
                                         const decision::Placement& placement,
                                         const matcher::Snapshot& index) {
  for (const decision::Placement::Spread& spread : placement.spreads()) {
    std::set<absl::string_view> open;
    std::map<absl::string_view, matcher::Slot> closed;  // With one node that is rejected.
    matcher::ForEachSlot(index.Occupied(), [&](matcher::Slot slot) {
      const matcher::Node& node = index.node(slot);
      const matcher::Feature::Elements labels =
          node.features.Find(matcher::kNodeLabels)->attributes();
      const std::optional<size_t> label = labels.IndexOf(spread.key);
      if (!label || (spread.honors_affinity && !placement.Selects(node)) ||
          (spread.honors_taints && !placement.ToleratesAllOf(node))) {
        return;
      }
      if (decision.Passes(slot)) {
        open.insert(labels.value(*label));
      } else {
        closed.try_emplace(labels.value(*label), slot);
      }
    });
    for (const absl::string_view domain : open) closed.erase(domain);
    if (open.empty() || closed.empty()) continue;
    const auto& [domain, slot] = *closed.begin();
    return absl::StrCat(
        "The Pod must be spread over ", Printable(spread.key), ", but no node fits in ",
        Printable(domain),
        closed.size() > 1 ? absl::StrCat(" and ", closed.size() - 1, " more") : "",
        ". The scheduler counts that as empty, and so keeps replicas past maxSkew pending. Use "
        "steering, or ScheduleAnyway, or a node affinity that leaves it out. There, ",
        decision.Describe(decision.CauseOf(slot)));
  }
  return "";
}

}  // namespace nodefit::workloads
