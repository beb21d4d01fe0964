#include "extender/registry/layers/zstd_filter.h"

#include <bit>
#include <utility>

#include "absl/strings/str_cat.h"
#include "extender/registry/layers/limits.h"
#include "matcher/base/status_macros.h"

namespace nodefit::layers {
namespace {

// RFC 8878 describes the header.
constexpr size_t kLongestFrameHeader = 18;

uint32_t MagicNumberOf(absl::string_view frame) {
  uint32_t magic = 0;
  for (size_t i = 0; i < 4 && i < frame.size(); ++i) {
    magic |= uint32_t{static_cast<uint8_t>(frame[i])} << (8 * i);
  }
  return magic;
}

bool StartsAsZstd(absl::string_view stream) {
  const uint32_t magic = MagicNumberOf(stream);
  return magic == ZSTD_MAGICNUMBER ||
         (magic & ZSTD_MAGIC_SKIPPABLE_MASK) == ZSTD_MAGIC_SKIPPABLE_START;
}

// 0 for a skippable frame, and for a header that the decoder is going to refuse.
uint64_t WindowOf(absl::string_view frame) {
  constexpr size_t kFlagsAt = 4;
  constexpr size_t kWindowAt = 5;
  constexpr uint8_t kSingleSegment = 0x20;
  if (frame.size() <= kWindowAt || MagicNumberOf(frame) != ZSTD_MAGICNUMBER) return 0;
  if ((static_cast<uint8_t>(frame[kFlagsAt]) & kSingleSegment) != 0) {
    const uint64_t size = ZSTD_getFrameContentSize(frame.data(), frame.size());
    return size == ZSTD_CONTENTSIZE_ERROR ? 0 : size;
  }
  const auto exponent_and_eighths = static_cast<uint8_t>(frame[kWindowAt]);
  const uint64_t base = uint64_t{1024} << (exponent_and_eighths >> 3);
  return base + base / 8 * (exponent_and_eighths & 7);
}

}  // namespace

absl::StatusOr<absl::string_view> ZstdFilter::Read() {
  if (!is_zstd_) {
    GatherHeader();
    is_zstd_ = StartsAsZstd(input_);
  }
  if (!decompresses()) return input_.empty() ? next_piece_() : std::exchange(input_, {});

  output_.resize(ZSTD_DStreamOutSize());
  while (true) {
    if (!within_frame_) {
      GatherHeader();
      if (input_.empty()) return absl::string_view();
      NODEFIT_RETURN_IF_ERROR(BeginFrame());
    } else if (input_.empty()) {
      input_ = next_piece_();
    }
    // Even without input, the decoder may have output left.
    ZSTD_inBuffer in{input_.data(), input_.size(), 0};
    ZSTD_outBuffer out{output_.data(), output_.size(), 0};
    const size_t result = ZSTD_decompressStream(context_.get(), &out, &in);
    if (ZSTD_isError(result) != 0) {
      return absl::InvalidArgumentError(absl::StrCat("zstd: ", ZSTD_getErrorName(result)));
    }
    input_.remove_prefix(in.pos);
    within_frame_ = result != 0;
    if (out.pos != 0) return absl::string_view(output_.data(), out.pos);
    if (within_frame_ && in.size == 0) return absl::InvalidArgumentError("zstd: it is cut short");
  }
}

void ZstdFilter::GatherHeader() {
  while (input_.size() < kLongestFrameHeader) {
    std::string bytes(input_);  // The next call ends the life of the last piece.
    const absl::string_view piece = next_piece_();
    gathered_ = std::move(bytes.append(piece.data(), piece.size()));
    input_ = gathered_;
    if (piece.empty()) return;
  }
}

absl::Status ZstdFilter::BeginFrame() {
  const uint64_t window = WindowOf(input_);
  if (window > kMaxZstdWindowBytes) {
    return absl::OutOfRangeError(absl::StrCat("its zstd window is larger than the limit of ",
                                              kMaxZstdWindowBytes >> 20, " MiB"));
  }
  if (context_ != nullptr && window <= window_bytes_) return absl::OkStatus();
  // Two layers that each kept a window while they waited for a larger one could wait for ever.
  FreeWindow();
  windows_.Take(window);
  window_bytes_ = window;
  context_.reset(ZSTD_createDCtx());
  if (context_ == nullptr) return absl::ResourceExhaustedError("zstd: out of memory");
  ZSTD_DCtx_setParameter(context_.get(), ZSTD_d_windowLogMax,
                         std::countr_zero(kMaxZstdWindowBytes));
  return absl::OkStatus();
}

void ZstdFilter::FreeWindow() {
  context_.reset();
  windows_.GiveBack(std::exchange(window_bytes_, 0));
}

}  // namespace nodefit::layers
