#pragma once

// Hashing and comparing node names. A filter call does each 5,000 times, so they are inline and
// do not branch on a name's contents.

#include <cstddef>
#include <cstdint>
#include <cstring>

#include "absl/hash/hash.h"
#include "absl/numeric/int128.h"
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

inline uint64_t HashName(absl::string_view name) {
  if (name.size() < sizeof(NameBlock)) return absl::Hash<absl::string_view>()(name);
  uint64_t hash = 0x9E3779B97F4A7C15 + name.size();
  const auto mix = [&hash](NameBlock block) {
    const absl::uint128 product =
        absl::uint128(block.low ^ 0xD1B54A32D192ED03) * (block.high ^ hash);
    hash = absl::Uint128High64(product) ^ absl::Uint128Low64(product);
  };
  const size_t last = name.size() - sizeof(NameBlock);
  for (size_t at = 0; at < last; at += sizeof(NameBlock)) mix(NameBlock::At(name.data() + at));
  mix(NameBlock::At(name.data() + last));
  return hash;
}

inline bool SameName(absl::string_view a, absl::string_view b) {
  if (a.size() != b.size() || a.size() < sizeof(NameBlock)) return a == b;
  const auto differences = [&](size_t at) {
    const NameBlock one = NameBlock::At(a.data() + at);
    const NameBlock other = NameBlock::At(b.data() + at);
    return (one.low ^ other.low) | (one.high ^ other.high);
  };
  const size_t last = a.size() - sizeof(NameBlock);
  uint64_t found = differences(last);
  for (size_t at = 0; at < last; at += sizeof(NameBlock)) found |= differences(at);
  return found == 0;
}

}  // namespace nodefit::matcher
