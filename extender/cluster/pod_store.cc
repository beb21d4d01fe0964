#include "extender/cluster/pod_store.h"

#include <algorithm>
#include <tuple>

#include "matcher/base/status_macros.h"
#include "matcher/doc/json.h"
#include "matcher/doc/packed_value.h"

namespace nodefit::cluster {

void PodStore::Add(const doc::Value& pod) {
  const doc::Value& metadata = pod["metadata"];
  entries_.push_back({metadata["namespace"].text(), metadata["name"].text(),
                      texts_.Add(doc::PackValue(pod, /*with_places=*/false)), /*is_json=*/false});
}

void PodStore::AddJson(const doc::Value& metadata, absl::string_view json) {
  entries_.push_back(
      {metadata["namespace"].text(), metadata["name"].text(), texts_.Add(json), /*is_json=*/true});
}

absl::Status PodStore::ForEach(absl::string_view ns,
                               absl::FunctionRef<void(const doc::Value&)> visit) {
  std::vector<const Entry*> chosen;
  for (const Entry& entry : entries_) {
    if (ns.empty() || ns == (entry.ns.empty() ? "default" : entry.ns)) chosen.push_back(&entry);
  }
  const auto key = [](const Entry* entry) { return std::tie(entry->ns, entry->name); };
  const auto named = std::stable_partition(chosen.begin(), chosen.end(),
                                           [](const Entry* entry) { return entry->name.empty(); });
  std::stable_sort(named, chosen.end(),
                   [&key](const Entry* a, const Entry* b) { return key(a) < key(b); });

  for (auto at = chosen.begin(); at != chosen.end(); ++at) {
    if (at >= named && at + 1 != chosen.end() && key(at[0]) == key(at[1])) continue;
    const absl::string_view text = texts_.Get((*at)->text);
    if ((*at)->is_json) {
      NODEFIT_ASSIGN_OR_RETURN(const doc::Value pod,
                               doc::ParseJson(text, {.omit = {"managedFields"}}));
      visit(pod);
    } else {
      visit(doc::UnpackValue(text));
    }
  }
  return absl::OkStatus();
}

}  // namespace nodefit::cluster
