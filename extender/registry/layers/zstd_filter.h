#pragma once

#include <zstd.h>

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "extender/registry/layers/memory_pool.h"

namespace nodefit::layers {

// Decompresses a stream that starts as zstd does, and passes any other on as it is. libarchive's
// own filter refuses a window above 128 MiB, and cannot be told otherwise. Thread-compatible.
class ZstdFilter {
 public:
  // `next_piece` is as for ReadLayer(). The window counts against `windows` while this lives.
  ZstdFilter(absl::FunctionRef<absl::string_view()> next_piece, MemoryPool& windows)
      : next_piece_(next_piece), windows_(windows) {}
  ZstdFilter(const ZstdFilter&) = delete;
  ZstdFilter& operator=(const ZstdFilter&) = delete;
  ~ZstdFilter() { FreeWindow(); }

  // Bytes that stay valid until the next call, and none at the end. InvalidArgument for a damaged
  // stream, and OutOfRange for a window above kMaxZstdWindowBytes.
  absl::StatusOr<absl::string_view> Read();

  // Known after the first Read().
  bool decompresses() const { return is_zstd_.value_or(false); }

 private:
  // Makes `input_` hold a frame's whole header, unless the stream ends first.
  void GatherHeader();
  absl::Status BeginFrame();
  void FreeWindow();

  const absl::FunctionRef<absl::string_view()> next_piece_;
  MemoryPool& windows_;
  std::optional<bool> is_zstd_;
  absl::string_view input_;  // What is left of the last piece, or of `gathered_`.
  std::string gathered_;
  std::string output_;
  std::unique_ptr<ZSTD_DCtx, decltype(&ZSTD_freeDCtx)> context_{nullptr, ZSTD_freeDCtx};
  uint64_t window_bytes_ = 0;  // Taken from `windows_`.
  bool within_frame_ = false;
};

}  // namespace nodefit::layers
