#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "absl/strings/string_view.h"

namespace nodefit {

// Keeps many texts compressed in memory. Neighbours are compressed together, in blocks, so texts
// that are as alike as Kubernetes objects take a small part of their size. Thread-compatible.
class PackedTexts {
 public:
  // A larger block compresses better, and makes reading out of order slower.
  explicit PackedTexts(size_t block_bytes) : block_bytes_(block_bytes) {}

  // Returns the text's number. Numbers count from 0.
  size_t Add(absl::string_view text);
  // The result is valid until the next call of either method. REQUIRES: number < size().
  absl::string_view Get(size_t number);

  size_t size() const { return spans_.size(); }
  // The memory that the texts take.
  size_t bytes() const { return packed_bytes_ + open_.size() + spans_.size() * sizeof(Span); }

 private:
  struct Span {
    size_t block;
    size_t offset;
    size_t length;
  };

  size_t block_bytes_;
  std::vector<Span> spans_;
  std::vector<std::string> blocks_;
  size_t packed_bytes_ = 0;
  std::string open_;  // The block that is being filled, which is not compressed yet.
  std::string unpacked_;
  size_t unpacked_block_ = SIZE_MAX;
};

}  // namespace nodefit
