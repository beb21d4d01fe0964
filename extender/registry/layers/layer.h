#pragma once

#include <cstdint>
#include <deque>
#include <memory>
#include <string>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "extender/registry/layers/limits.h"
#include "extender/registry/layers/scratch.h"

namespace nodefit::layers {

// kOther is a device, a socket or a named pipe.
enum class FileKind : uint8_t { kFolder, kRegular, kSymbolicLink, kHardLink, kOther };

// One member of a layer's tar archive.
struct Entry {
  std::string path;  // As the archive has it.
  FileKind kind = FileKind::kOther;
  bool executable = false;
  std::string link_target;
  Contents contents;
};

struct Layer {
  std::deque<Entry> entries;
  std::unique_ptr<ScratchFile> scratch;  // Holds the entries' contents.
};

// Whose contents to keep. Which files an entry point uses is known only after the last layer, so
// kStartupFiles is all that it could use: ELF files, scripts and the loader's configuration.
enum class Keep { kStartupFiles, kEverything };

// Reads a tar archive, plain or compressed with gzip or zstd, in one pass. `next_piece` gives its
// bytes, which stay valid until the next call, and then none. The archive may be hostile: a damaged
// one is InvalidArgument, and one past the budget is OutOfRange. The contents go into `scratch`,
// which must be empty, or else into a new file.
absl::StatusOr<Layer> ReadLayer(absl::FunctionRef<absl::string_view()> next_piece, Keep keep,
                                Budget& budget, std::unique_ptr<ScratchFile> scratch = nullptr);

}  // namespace nodefit::layers
