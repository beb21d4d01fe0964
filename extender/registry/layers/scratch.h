#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"

namespace nodefit::layers {

// A pattern for mkstemp() and mkdtemp() in $TMPDIR, or else in /var/tmp. /tmp is often held in
// memory, and the programs of an image can take gigabytes.
std::string ScratchNamePattern();

// An error for a call on scratch space that failed with the errno value `error`.
absl::Status ScratchError(int error);

// One file that holds the kept files of a layer, end to end. It has no name, so no path in a layer
// can steer a write, and it is gone when the process ends, however that happens.
// Thread-compatible.
class ScratchFile {
 public:
  static absl::StatusOr<std::unique_ptr<ScratchFile>> Create();
  explicit ScratchFile(int descriptor) : descriptor_(descriptor) {}
  ScratchFile(const ScratchFile&) = delete;
  ScratchFile& operator=(const ScratchFile&) = delete;
  ~ScratchFile();

  // Adds `size` zeros at the end, and returns their offset.
  absl::StatusOr<uint64_t> Extend(uint64_t size);
  absl::Status Write(uint64_t offset, absl::string_view bytes) const;

  int descriptor() const { return descriptor_; }

 private:
  const int descriptor_;
  uint64_t size_ = 0;
};

// Where the bytes of one of an image's files are. Hard links to a file have equal Contents.
struct Contents {
  bool kept() const { return file != nullptr; }

  const ScratchFile* file = nullptr;
  uint64_t offset = 0;
  uint64_t size = 0;
};

// A file's bytes, which are read from the disk as they are touched.
class Mapping {
 public:
  // REQUIRES: contents.kept().
  static absl::StatusOr<Mapping> Of(const Contents& contents);

  absl::string_view bytes() const { return bytes_; }
  // Gives back the memory of what has been touched. The bytes stay readable.
  void DropPages() const;

 private:
  struct Unmapper {
    void operator()(char* start) const;
    size_t length;
  };

  Mapping() = default;

  std::unique_ptr<char, Unmapper> pages_;
  absl::string_view bytes_;
};

}  // namespace nodefit::layers
