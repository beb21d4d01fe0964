#include "extender/images/entry_point/elf_files.h"

#include "absl/status/status.h"
#include "extender/registry/layers/scratch.h"

namespace nodefit::entry_point {
namespace {

template <typename Results, typename Reader>
const typename Results::mapped_type& ReadOnce(Results& results, const layers::Contents& contents,
                                              Reader read) {
  auto [entry, is_new] = results.try_emplace({contents.file, contents.offset, contents.size},
                                             absl::InvalidArgumentError("it is no ELF file"));
  if (!is_new || !contents.kept()) return entry->second;
  if (const absl::StatusOr<layers::Mapping> mapping = layers::Mapping::Of(contents); mapping.ok()) {
    entry->second = read(mapping->bytes(), [&] { mapping->DropPages(); });
  } else {
    entry->second = mapping.status();
  }
  return entry->second;
}

}  // namespace

const absl::StatusOr<matcher::ElfFacts>& ElfFiles::Facts(const layers::File& file) {
  return ReadOnce(facts_, file.contents, matcher::ReadElf);
}

const absl::StatusOr<matcher::InstructionHint>& ElfFiles::Scan(const layers::File& file) {
  return ReadOnce(hints_, file.contents, matcher::ScanInstructions);
}

}  // namespace nodefit::entry_point
