#pragma once

// Hashing node names. A filter call does it 5,000 times, so it is inline and does not branch on a
// name's contents.

#include <cstddef>
#include <cstdint>
#include <cstring>

#include "absl/hash/hash.h"
#include "absl/strings/string_view.h"

namespace nodefit::matcher {

// A name is read in blocks of this size, of which the last may overlap the one before.
struct NameBlock {
  static NameBlock At(const char* bytes) {
    NameBlock block{};
    std::memcpy(&block, bytes, sizeof(block));
    return block;
  }

  uint64_t low;
  uint64_t high;
};

// It differs from one process to the next, so that nobody can choose names that collide.
inline uint64_t HashName(absl::string_view name) {
  if (name.size() < sizeof(NameBlock)) return absl::Hash<absl::string_view>()(name);
  uint64_t hash = absl::Hash<size_t>()(name.size());
  const auto mix = [&hash](NameBlock block) {
    // GCC passes an absl::uint128 through memory here.
    const __uint128_t product = __uint128_t{block.low ^ 0xD1B54A32D192ED03} * (block.high ^ hash);
    hash = static_cast<uint64_t>(product >> 64) ^ static_cast<uint64_t>(product);
  };
  const size_t last = name.size() - sizeof(NameBlock);
  for (size_t at = 0; at < last; at += sizeof(NameBlock)) mix(NameBlock::At(name.data() + at));
  mix(NameBlock::At(name.data() + last));
  return hash;
}

}  // namespace nodefit::matcher
