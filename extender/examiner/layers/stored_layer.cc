#include "extender/examiner/layers/stored_layer.h"

#include <unistd.h>

#include <string>
#include <utility>

#include "absl/strings/str_cat.h"
#include "matcher/base/status_macros.h"
#include "matcher/elf/byte_reader.h"

namespace nodefit::examiner {
namespace {

constexpr size_t kTrailerBytes = 8;

void AppendUnsigned(uint64_t number, size_t size, std::string& bytes) {
  for (size_t i = 0; i < size; ++i) bytes += static_cast<char>(number >> (8 * i));
}

}  // namespace

absl::Status StoreLayer(const layers::Layer& layer) {
  std::string index;
  for (const layers::Entry& entry : layer.entries) {
    AppendUnsigned(static_cast<uint8_t>(entry.kind), 1, index);
    AppendUnsigned(entry.executable ? 1 : 0, 1, index);
    AppendUnsigned(entry.contents.kept() ? 1 : 0, 1, index);
    AppendUnsigned(entry.contents.offset, 8, index);
    AppendUnsigned(entry.contents.size, 8, index);
    for (const std::string* text : {&entry.path, &entry.link_target}) {
      AppendUnsigned(text->size(), 2, index);
      index += *text;
    }
  }
  NODEFIT_ASSIGN_OR_RETURN(const uint64_t start,
                           layer.scratch->Extend(index.size() + kTrailerBytes));
  AppendUnsigned(start, kTrailerBytes, index);
  return layer.scratch->Write(start, index);
}

absl::StatusOr<layers::Layer> LoadLayer(std::unique_ptr<layers::ScratchFile> file,
                                        layers::Budget& budget) {
  const absl::Status damaged = absl::DataLossError("a cached layer is damaged");
  const off_t end = lseek(file->descriptor(), 0, SEEK_END);
  if (end < static_cast<off_t>(kTrailerBytes)) return damaged;
  NODEFIT_ASSIGN_OR_RETURN(const layers::Mapping mapping,
                           layers::Mapping::Of({file.get(), 0, static_cast<uint64_t>(end)}));
  const absl::string_view body = mapping.bytes().substr(0, end - kTrailerBytes);
  const uint64_t start = matcher::ByteReader(mapping.bytes().substr(body.size())).U64();
  if (start > body.size()) return damaged;
  budget.name_bytes += body.size() - start;
  if (budget.name_bytes > 2 * budget.limits.name_bytes)
    return absl::OutOfRangeError("the image's file names are past their limit");
  layers::Layer layer{.scratch = std::move(file)};
  for (matcher::ByteReader index(body.substr(start)); !index.rest().empty();) {
    if (++budget.entries > budget.limits.entries) {
      return absl::OutOfRangeError(
          absl::StrCat("the image has more than the limit of ", budget.limits.entries, " files"));
    }
    layers::Entry& entry = layer.entries.emplace_back();
    entry.kind = static_cast<layers::FileKind>(index.U8());
    entry.executable = index.U8() != 0;
    entry.contents = {index.U8() != 0 ? layer.scratch.get() : nullptr, index.U64(), index.U64()};
    entry.path = std::string(index.Take(index.U16()));
    entry.link_target = std::string(index.Take(index.U16()));
    if (!index.ok() || entry.kind > layers::FileKind::kOther ||
        !matcher::SliceOf(body.substr(0, start), entry.contents.offset, entry.contents.size)) {
      return damaged;
    }
  }
  return layer;
}

}  // namespace nodefit::examiner
