#pragma once

#include <cstdint>
#include <map>
#include <tuple>

#include "absl/status/statusor.h"
#include "extender/registry/layers/file_tree.h"
#include "matcher/elf/elf.h"
#include "matcher/elf/instruction_scan.h"

namespace nodefit::entry_point {

// Reads the ELF files of one FileTree, each once, with only a few megabytes of a file in memory at
// a time. The results live as long as this object. Thread-compatible.
class ElfFiles {
 public:
  const absl::StatusOr<matcher::ElfFacts>& Facts(const layers::File& file);
  const absl::StatusOr<matcher::InstructionHint>& Scan(const layers::File& file);

 private:
  // Where the contents are, so that hard links share a result.
  using Key = std::tuple<const layers::ScratchFile*, uint64_t, uint64_t>;

  std::map<Key, absl::StatusOr<matcher::ElfFacts>> facts_;
  std::map<Key, absl::StatusOr<matcher::InstructionHint>> hints_;
};

}  // namespace nodefit::entry_point
