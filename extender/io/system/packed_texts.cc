#include "extender/io/system/packed_texts.h"

#include <zstd.h>

#include <new>

namespace nodefit {
namespace {

// With buffers of the right size and its own output as input, zstd fails only for lack of memory.
size_t ZstdLength(size_t result) {
  if (ZSTD_isError(result) != 0) throw std::bad_alloc();
  return result;
}

}  // namespace

size_t PackedTexts::Add(absl::string_view text) {
  if (open_.size() >= block_bytes_) {
    constexpr int kLevel = 1;
    std::string packed(ZSTD_compressBound(open_.size()), '\0');
    const size_t length =
        ZstdLength(ZSTD_compress(packed.data(), packed.size(), open_.data(), open_.size(), kLevel));
    blocks_.emplace_back(packed.data(), length);
    packed_bytes_ += length;
    open_.clear();
  }
  spans_.push_back({blocks_.size(), open_.size(), text.size()});
  open_.append(text.data(), text.size());
  return spans_.size() - 1;
}

absl::string_view PackedTexts::Get(size_t number) {
  const Span& span = spans_[number];
  if (span.block == blocks_.size()) return {open_.data() + span.offset, span.length};
  if (span.block != unpacked_block_) {
    const std::string& packed = blocks_[span.block];
    unpacked_.resize(ZSTD_getFrameContentSize(packed.data(), packed.size()));
    ZstdLength(ZSTD_decompress(unpacked_.data(), unpacked_.size(), packed.data(), packed.size()));
    unpacked_block_ = span.block;
  }
  return {unpacked_.data() + span.offset, span.length};
}

}  // namespace nodefit
