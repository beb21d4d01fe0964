#include "matcher/index/snapshot.h"

#include <algorithm>
#include <bit>

#include "matcher/doc/bytes16.h"
#include "matcher/features/names.h"

namespace nodefit::matcher {
const Feature* Node::Input(absl::string_view feature) const {
  const Feature* found = features.Find(feature);
  return found != nullptr || published || IsDerivedFeature(feature) ? found : Feature::Unknown();
}

const Page::Column* Page::FindColumn(absl::string_view feature, size_t& hint) const {
  if (hint < columns.size() && columns[hint].feature == feature) return &columns[hint];
  const auto found = std::partition_point(
      columns.begin(), columns.end(), [&](const Column& each) { return each.feature < feature; });
  hint = found - columns.begin();
  return found != columns.end() && found->feature == feature ? &*found : nullptr;
}

Slot Snapshot::Find(absl::string_view name) const {
  return names_->Probe(NameTable::Hash(name), [&](Slot slot) { return node(slot).name == name; });
}

[[gnu::flatten]] void Snapshot::FindAll(absl::Span<const uint64_t> hashes,
                                        std::vector<Slot>& slots) const {
  const uint32_t* entries = names_->entries.data();
  const uint64_t* hash_of_slot = names_->hash_of_slot.data();
  const size_t mask = names_->entries.size() - 1;
  const auto last_slot = static_cast<Slot>(names_->hash_of_slot.size() - 1);
  slots.resize(hashes.size());
  Slot* found = slots.data();
  // Nearly every name is in one of its first four entries. Guessing which takes no branch, so the
  // cache misses of many names overlap.
  for (size_t i = 0; i < hashes.size(); ++i) {
    const uint32_t* four = &entries[std::min(hashes[i] & mask, mask - 3)];
    const uint32_t same_tag = doc::Bytes16::Load(reinterpret_cast<const char*>(four))
                                  .Equal(static_cast<char>(NameTable::Tag(hashes[i]) >> 24))
                                  .Mask();
    const uint32_t entry = four[std::countr_zero((same_tag & 0x888) | 0x8000) / 4];
    found[i] = std::min(NameTable::SlotOf(entry), last_slot);
  }
  for (size_t i = 0; i < hashes.size(); ++i) {
    if (hash_of_slot[found[i]] == hashes[i] && hashes[i] != 0) continue;
    found[i] = names_->Probe(hashes[i], [&](Slot slot) { return hash_of_slot[slot] == hashes[i]; });
  }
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
