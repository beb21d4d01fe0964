#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <vector>

namespace nodefit::matcher {

// A node's position in the index. It keeps it while it exists; then another node may get it.
using Slot = uint32_t;
inline constexpr Slot kNoSlot = std::numeric_limits<Slot>::max();

inline constexpr size_t kSlotsPerPage = 64;

// A set of slots, one word for each page of the index.
using Bitmap = std::vector<uint64_t>;

inline uint64_t BitOf(Slot slot) { return uint64_t{1} << (slot % kSlotsPerPage); }

inline bool Contains(const Bitmap& bitmap, Slot slot) {
  const size_t word = slot / kSlotsPerPage;
  return word < bitmap.size() && ((bitmap[word] >> (slot % kSlotsPerPage)) & 1) != 0;
}

inline size_t Count(const Bitmap& bitmap) {
  size_t count = 0;
  for (const uint64_t word : bitmap) count += std::popcount(word);
  return count;
}

// Whether `a` has a slot that `b` lacks.
inline bool HasMore(const Bitmap& a, const Bitmap& b) {
  for (size_t i = 0; i < a.size(); ++i) {
    if ((a[i] & ~(i < b.size() ? b[i] : 0)) != 0) return true;
  }
  return false;
}

template <typename Visit>
void ForEachSlot(const Bitmap& bitmap, Visit visit) {
  for (size_t i = 0; i < bitmap.size(); ++i) {
    for (uint64_t left = bitmap[i]; left != 0; left &= left - 1) {
      visit(static_cast<Slot>(i * kSlotsPerPage + std::countr_zero(left)));
    }
  }
}

// Those of `slots` for which `holds` is true.
template <typename Predicate>
Bitmap Where(const Bitmap& slots, Predicate holds) {
  Bitmap found(slots.size());
  ForEachSlot(slots, [&](Slot slot) {
    if (holds(slot)) found[slot / kSlotsPerPage] |= BitOf(slot);
  });
  return found;
}

}  // namespace nodefit::matcher
