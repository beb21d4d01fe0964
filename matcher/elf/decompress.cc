#include "matcher/elf/decompress.h"

#include <zlib.h>
#include <zstd.h>

#include <algorithm>
#include <memory>

#include "absl/strings/str_cat.h"
#include "matcher/elf/limits.h"

namespace nodefit::matcher {
namespace {

// A stream can hold any number of empty blocks, so a limit on the output does not bound the work.
constexpr size_t kCompressedBytesRead = 1 << 20;

}  // namespace

absl::StatusOr<std::string> StartOfZlib(absl::string_view data, size_t limit) {
  z_stream stream{};
  if (inflateInit(&stream) != Z_OK) return absl::ResourceExhaustedError("zlib: out of memory");
  std::string text(limit, '\0');
  stream.next_in = reinterpret_cast<Bytef*>(const_cast<char*>(data.data()));
  stream.avail_in = std::min(data.size(), kCompressedBytesRead);
  stream.next_out = reinterpret_cast<Bytef*>(text.data());
  stream.avail_out = text.size();
  const int result = inflate(&stream, Z_SYNC_FLUSH);
  text.resize(stream.total_out);
  inflateEnd(&stream);
  if (result != Z_OK && result != Z_STREAM_END) {
    return absl::InvalidArgumentError(absl::StrCat("zlib: ", zError(result)));
  }
  return text;
}

absl::StatusOr<std::string> StartOfZstd(absl::string_view data, size_t limit) {
  const std::unique_ptr<ZSTD_DCtx, decltype(&ZSTD_freeDCtx)> context(ZSTD_createDCtx(),
                                                                     ZSTD_freeDCtx);
  if (context == nullptr) return absl::ResourceExhaustedError("zstd: out of memory");
  ZSTD_DCtx_setParameter(context.get(), ZSTD_d_windowLogMax, program_limits::kBundleWindowLog);
  std::string text(limit, '\0');
  ZSTD_inBuffer input{data.data(), std::min(data.size(), kCompressedBytesRead), 0};
  ZSTD_outBuffer output{text.data(), text.size(), 0};
  // One call goes on until the frame ends, the input is used up or the output is full.
  const size_t result = ZSTD_decompressStream(context.get(), &output, &input);
  if (ZSTD_isError(result) != 0) {
    return absl::InvalidArgumentError(absl::StrCat("zstd: ", ZSTD_getErrorName(result)));
  }
  text.resize(output.pos);
  return text;
}

}  // namespace nodefit::matcher
