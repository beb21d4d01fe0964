#include "matcher/index/snapshot.h"

#include <algorithm>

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
  // IndexBuilder calls this before it has filled `name_of_slot`.
  return names_->Probe(NameTable::Hash(name), [&](Slot slot) { return node(slot).name == name; });
}

void Snapshot::FindAll(absl::Span<const absl::string_view> names, std::vector<Slot>& slots) const {
  constexpr size_t kBatch = 32;
  const uint32_t* entries = names_->entries.data();
  const size_t mask = names_->entries.size() - 1;
  std::array<absl::string_view, kBatch> guessed;
  slots.resize(names.size());
  for (size_t first = 0; first < names.size(); first += kBatch) {
    const size_t count = std::min(kBatch, names.size() - first);
    const absl::string_view* wanted = &names[first];
    Slot* found = &slots[first];
    std::array<size_t, kBatch> hashes;
    for (size_t i = 0; i < count; ++i) {
      hashes[i] = NameTable::Hash(wanted[i]);
      __builtin_prefetch(&entries[hashes[i] & mask]);
    }
    // Nearly every name is in one of its first three entries. Guess which, without a branch.
    for (size_t i = 0; i < count; ++i) {
      const auto differs = [&](size_t step) -> size_t {
        const uint32_t entry = entries[(hashes[i] + step) & mask];
        return (entry & ~NameTable::kSlotMask) != NameTable::Tag(hashes[i]);
      };
      const size_t steps = differs(0) + (differs(0) & differs(1));
      found[i] = NameTable::SlotOf(entries[(hashes[i] + steps) & mask]);
      guessed[i] = found[i] == kNoSlot ? absl::string_view() : names_->name_of_slot[found[i]];
      __builtin_prefetch(guessed[i].begin());
      __builtin_prefetch(guessed[i].end());
    }
    for (size_t i = 0; i < count; ++i) {
      if (SameName(guessed[i], wanted[i])) continue;
      found[i] = names_->Probe(hashes[i],
                               [&](Slot slot) { return names_->name_of_slot[slot] == wanted[i]; });
    }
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
