#include "extender/registry/layers/layer.h"

#include <archive.h>
#include <archive_entry.h>

#include <algorithm>
#include <atomic>
#include <utility>

#include "absl/status/status.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "extender/registry/layers/zstd_filter.h"
#include "matcher/base/status_macros.h"
#include "matcher/base/text.h"

namespace nodefit::layers {
namespace {

constexpr absl::string_view kElfMagic = "\177ELF";

// Adds `amount` to `used`, and returns whether that stays within `limit`.
bool Spend(std::atomic<uint64_t>& used, uint64_t amount, uint64_t limit) {
  return amount <= limit && (used += amount) <= limit;
}

absl::Status PastLimit(uint64_t limit, absl::string_view what) {
  return absl::OutOfRangeError(
      absl::StrCat("the image has more than the limit of ", limit, " ", what));
}

// `start` is the file's first four bytes, or all if it is shorter.
bool IsStartupFile(absl::string_view path, absl::string_view start, uint64_t size) {
  if (start == kElfMagic) return true;
  return size <= kMaxTextBytes &&
         (absl::StartsWith(start, "#!") || absl::EndsWith(path, ".sh") ||
          absl::EndsWith(path, ".conf") || absl::EndsWith(path, "ld.so.cache") ||
          absl::EndsWith(path, "ld.so.preload") || absl::StrContains(path, "ld-musl-"));
}

// libarchive gives a name in the locale's encoding or in UTF-8, depending on the archive's format.
std::string EitherSpelling(const char* native, const char* utf8) {
  if (native != nullptr) return native;
  return utf8 != nullptr ? utf8 : "";
}

class LayerReader {
 public:
  LayerReader(absl::FunctionRef<absl::string_view()> next_piece, Keep keep, Budget& budget)
      : source_(next_piece, budget.zstd_windows), keep_(keep), budget_(budget) {}

  absl::StatusOr<Layer> Read(std::unique_ptr<ScratchFile> scratch) && {
    layer_.scratch = std::move(scratch);
    NODEFIT_RETURN_IF_ERROR(Open());
    while (true) {
      archive_entry* header = nullptr;
      const int64_t before = archive_filter_bytes(archive_.get(), 0);
      const int result = archive_read_next_header(archive_.get(), &header);
      if (result == ARCHIVE_EOF) return std::move(layer_);
      // A warning is about such things as a name that is not ASCII.
      if (result != ARCHIVE_OK && result != ARCHIVE_WARN) return Damaged();
      NODEFIT_RETURN_IF_ERROR(SpendUnpacked(archive_filter_bytes(archive_.get(), 0) - before));
      const int64_t data_start = archive_filter_bytes(archive_.get(), 0);
      NODEFIT_RETURN_IF_ERROR(AddEntry(header));
      const int64_t size = archive_entry_size(header);
      if (archive_read_data_skip(archive_.get()) == ARCHIVE_OK) continue;
      // Some builders leave out the padding after the last file, and Go's reader accepts that.
      if (!source_status_.ok() || archive_filter_bytes(archive_.get(), 0) - data_start != size)
        return Damaged();
      return std::move(layer_);
    }
  }

 private:
  static la_ssize_t Supply(archive* /*archive*/, void* self, const void** bytes) {
    LayerReader& reader = *static_cast<LayerReader*>(self);
    const absl::StatusOr<absl::string_view> piece = reader.source_.Read();
    reader.source_status_.Update(piece.status());
    if (!piece.ok()) return ARCHIVE_FATAL;
    *bytes = piece->data();
    return static_cast<la_ssize_t>(piece->size());
  }

  absl::Status Open() {
    // With any other result, libarchive would run an outside program to decompress.
    if (archive_ == nullptr || archive_read_support_filter_gzip(archive_.get()) != ARCHIVE_OK) {
      return absl::InternalError("libarchive was built without gzip");
    }
    archive_read_support_format_tar(archive_.get());
    archive_read_support_format_empty(archive_.get());
    if (archive_read_open(archive_.get(), this, nullptr, &Supply, nullptr) != ARCHIVE_OK) {
      return Damaged();
    }
    // One filter is the source itself.
    if (archive_filter_count(archive_.get()) <= (source_.decompresses() ? 1 : 2))
      return absl::OkStatus();
    return absl::InvalidArgumentError("it is compressed more than once");
  }

  absl::Status Damaged() const {
    if (!source_status_.ok() && !absl::IsInvalidArgument(source_status_)) return source_status_;
    const char* own_cause = archive_error_string(archive_.get());
    absl::string_view cause = source_status_.message();
    if (cause.empty() && own_cause != nullptr) cause = own_cause;
    return absl::InvalidArgumentError(absl::StrCat(
        layer_.entries.empty()
            ? "it is not a tar archive, plain or compressed with gzip or zstd"
            : "its archive is damaged at or after " + Quoted(layer_.entries.back().path),
        cause.empty() ? "" : ": " + Printable(cause)));
  }

  absl::Status SpendUnpacked(uint64_t bytes) {
    const uint64_t limit = budget_.limits.unpacked_bytes;
    if (Spend(budget_.unpacked_bytes, bytes, limit)) return absl::OkStatus();
    return PastLimit(limit >> 30, "GiB when unpacked");
  }

  absl::Status AddEntry(archive_entry* header) {
    Entry& entry = layer_.entries.emplace_back();
    entry.path =
        EitherSpelling(archive_entry_pathname(header), archive_entry_pathname_utf8(header));
    entry.executable = (archive_entry_perm(header) & 0111) != 0;
    entry.link_target =
        EitherSpelling(archive_entry_hardlink(header), archive_entry_hardlink_utf8(header));
    if (!entry.link_target.empty()) {
      entry.kind = FileKind::kHardLink;
    } else if (archive_entry_filetype(header) == AE_IFLNK) {
      entry.kind = FileKind::kSymbolicLink;
      entry.link_target =
          EitherSpelling(archive_entry_symlink(header), archive_entry_symlink_utf8(header));
    } else if (archive_entry_filetype(header) == AE_IFDIR) {
      entry.kind = FileKind::kFolder;
    } else if (archive_entry_filetype(header) == AE_IFREG) {
      entry.kind = FileKind::kRegular;
    }

    const Limits& limits = budget_.limits;
    if (std::max(entry.path.size(), entry.link_target.size()) > kMaxPathBytes) {
      return PastLimit(kMaxPathBytes, "bytes in the name or link of " + Quoted(entry.path));
    }
    if (!Spend(budget_.entries, 1, limits.entries)) return PastLimit(limits.entries, "files");
    if (!Spend(budget_.name_bytes, entry.path.size() + entry.link_target.size(),
               limits.name_bytes)) {
      return PastLimit(limits.name_bytes >> 20, "MiB of file names");
    }
    const auto size = static_cast<uint64_t>(archive_entry_size(header));
    NODEFIT_RETURN_IF_ERROR(SpendUnpacked(size));
    return entry.kind == FileKind::kRegular ? ReadContents(size, entry) : absl::OkStatus();
  }

  // A part of a file. What lies between two blocks is a hole, which reads as zeros.
  struct Block {
    uint64_t offset = 0;
    absl::string_view bytes;
    bool is_end = false;
  };

  absl::StatusOr<Block> NextBlock(uint64_t file_size) {
    if (read_up_to_ == file_size) return Block{.is_end = true};
    const void* bytes = nullptr;
    size_t size = 0;
    la_int64_t offset = 0;
    const int result = archive_read_data_block(archive_.get(), &bytes, &size, &offset);
    if (result == ARCHIVE_EOF) return Block{.is_end = true};
    if (result != ARCHIVE_OK || offset < 0 || offset + size > file_size) return Damaged();
    read_up_to_ = offset + size;
    return Block{static_cast<uint64_t>(offset), {static_cast<const char*>(bytes), size}};
  }

  absl::Status ReadContents(uint64_t size, Entry& entry) {
    // A block may end anywhere, even within the four bytes that tell what a file is.
    std::string start;
    read_up_to_ = 0;
    NODEFIT_ASSIGN_OR_RETURN(Block block, NextBlock(size));
    while (!block.is_end && block.offset == start.size() &&
           start.size() + block.bytes.size() < kElfMagic.size()) {
      absl::StrAppend(&start, block.bytes);
      NODEFIT_ASSIGN_OR_RETURN(block, NextBlock(size));
    }
    if (block.offset == start.size()) {
      absl::StrAppend(&start, block.bytes.substr(0, kElfMagic.size() - start.size()));
    }
    if (keep_ != Keep::kEverything && !IsStartupFile(entry.path, start, size)) {
      return absl::OkStatus();
    }

    if (!Spend(budget_.scratch_bytes, size, budget_.limits.scratch_bytes)) {
      return PastLimit(budget_.limits.scratch_bytes >> 30, "GiB to keep in scratch space");
    }
    NODEFIT_ASSIGN_OR_RETURN(const uint64_t base, layer_.scratch->Extend(size));
    entry.contents = {layer_.scratch.get(), base, size};
    NODEFIT_RETURN_IF_ERROR(layer_.scratch->Write(base, start));
    while (!block.is_end) {
      NODEFIT_RETURN_IF_ERROR(layer_.scratch->Write(base + block.offset, block.bytes));
      NODEFIT_ASSIGN_OR_RETURN(block, NextBlock(size));
    }
    return absl::OkStatus();
  }

  ZstdFilter source_;
  absl::Status source_status_;
  const Keep keep_;
  Budget& budget_;
  const std::unique_ptr<archive, decltype(&archive_read_free)> archive_{archive_read_new(),
                                                                        archive_read_free};
  Layer layer_;
  uint64_t read_up_to_ = 0;  // In the current file.
};

}  // namespace

absl::StatusOr<Layer> ReadLayer(absl::FunctionRef<absl::string_view()> next_piece, Keep keep,
                                Budget& budget, std::unique_ptr<ScratchFile> scratch) {
  if (scratch == nullptr) {
    NODEFIT_ASSIGN_OR_RETURN(scratch, ScratchFile::Create());
  }
  return LayerReader(next_piece, keep, budget).Read(std::move(scratch));
}

}  // namespace nodefit::layers
