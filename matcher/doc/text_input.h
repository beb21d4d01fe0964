#pragma once

#include <cstddef>
#include <functional>
#include <string>
#include <utility>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "matcher/doc/encoding.h"
#include "matcher/doc/value.h"

namespace nodefit::doc {

// Gives a file's next bytes, which stay valid until the next call, and nothing at its end.
using ByteReader = std::function<absl::StatusOr<absl::string_view>()>;

// A window that moves over a file's text, decoded as by DecodeText(). Thread-compatible.
class TextInput {
 public:
  explicit TextInput(ByteReader read) : read_(std::move(read)) {}

  // What has been read and not consumed. It is valid until the next call of Want().
  absl::string_view text() const { return absl::string_view(buffer_).substr(start_); }
  // Where text() starts in the file.
  Place place() const { return place_; }

  // Reads until text() has that many bytes. Returns false if the file has fewer.
  bool Want(size_t bytes);
  // REQUIRES: bytes <= text().size().
  void Consume(size_t bytes);

  // A file that cannot be read or decoded seems to end at the fault, and this says why.
  const absl::Status& status() const { return status_; }

 private:
  void ReadMore();

  ByteReader read_;
  TextDecoder decoder_;
  std::string buffer_;
  size_t start_ = 0;
  Place place_{1, 1};
  bool ended_ = false;
  absl::Status status_;
};

}  // namespace nodefit::doc
