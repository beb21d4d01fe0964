#include "matcher/index/snapshot.h"

#include <algorithm>

#include "matcher/features/names.h"

namespace nodefit::matcher {

const Feature* Node::Input(absl::string_view feature) const {
  return published || IsDerivedFeature(feature) ? features.Find(feature) : Feature::Unknown();
}

const Page::Column* Page::FindColumn(absl::string_view feature) const {
  const auto found = std::partition_point(
      columns.begin(), columns.end(), [&](const Column& each) { return each.feature < feature; });
  return found != columns.end() && found->feature == feature ? &*found : nullptr;
}

Bitmap Snapshot::Occupied() const {
  Bitmap occupied;
  occupied.reserve(pages_.size());
  for (const auto& page : pages_) occupied.push_back(page->occupied);
  return occupied;
}

Bitmap Snapshot::ChangedSince(uint64_t earlier) const {
  if (earlier == 0) return Occupied();
  Bitmap changed(pages_.size());
  for (size_t i = 0; i < pages_.size(); ++i) {
    const Page& page = *pages_[i];
    if (page.changed_in <= earlier) continue;
    for (Slot index = 0; index < kSlotsPerPage; ++index) {
      if (page.slot_changed_in[index] > earlier) changed[i] |= BitOf(index) & page.occupied;
    }
  }
  return changed;
}

}  // namespace nodefit::matcher
