#include "extender/decision/eligibility/eligibility_cache.h"

namespace nodefit::decision {

const matcher::Bitmap& EligibilityCache::Of(const PlacementSpec& spec,
                                            const matcher::Snapshot& index) {
  auto found = entries_.find(spec);
  if (found == entries_.end()) {
    // A Placement takes a few times the bytes of its text.
    const size_t bytes = sizeof(Entry) + 4 * spec.json.size() + 8 * index.pages().size();
    if (bytes_ + bytes > kMaxBytes) {
      entries_.clear();
      bytes_ = 0;
    }
    bytes_ += bytes;
    found = entries_.emplace(spec, Entry{Placement(spec)}).first;
  }
  auto& [placement, eligible, version] = found->second;
  if (version == index.version()) return eligible;

  if (placement.cost() * index.node_count() > kMaxComparisons) placement = Placement();
  const matcher::Bitmap changed =
      version < index.version() ? index.ChangedSince(version) : index.Occupied();
  const matcher::Bitmap allowed = matcher::Where(
      changed,
      [&own = placement, &index](matcher::Slot slot) { return own.Allows(index.node(slot)); });
  eligible.resize(changed.size());
  for (size_t i = 0; i < changed.size(); ++i)
    eligible[i] = (eligible[i] & index.pages()[i]->occupied & ~changed[i]) | allowed[i];
  nodes_visited_ += matcher::Count(changed);
  version = index.version();
  return eligible;
}

}  // namespace nodefit::decision
