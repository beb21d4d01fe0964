// The section is a run of Clang's offload bundles, one for each source file. A bundle starts with a
// table that names each target and says where its code is. A compressed bundle, "CCOB", wraps a
// whole plain one; only as much is decompressed as can hold the table.

#include "matcher/elf/amd_bundles.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <set>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "matcher/base/status_macros.h"
#include "matcher/elf/byte_reader.h"
#include "matcher/elf/decompress.h"
#include "matcher/elf/limits.h"
#include "matcher/elf/padding.h"

namespace nodefit::matcher {
namespace {

constexpr absl::string_view kPlainBundleMagic = "__CLANG_OFFLOAD_BUNDLE__";
constexpr absl::string_view kCompressedBundleMagic = "CCOB";
constexpr uint16_t kZlibBundle = 0;
constexpr uint16_t kZstdBundle = 1;

// "gfx90a:xnack-" for "hipv4-amdgcn-amd-amdhsa--gfx90a:xnack-". Empty for the host's entry.
absl::string_view AmdTargetOf(absl::string_view entry_name) {
  const size_t start = entry_name.find("-gfx");
  if (start == absl::string_view::npos || !absl::StrContains(entry_name, "-amdgcn-")) return {};
  return entry_name.substr(start + 1);
}

bool IsLikelyAmdTarget(absl::string_view target) {
  constexpr size_t kLongest = 64;
  return target.size() <= kLongest && std::ranges::all_of(target, [](char c) {
           return absl::ascii_isalnum(c) || c == ':' || c == '+' || c == '-';
         });
}

class BundleReader {
 public:
  explicit BundleReader(ProgressMeter& meter) : meter_(meter) {}

  absl::StatusOr<std::vector<std::string>> Read(absl::string_view section) {
    for (size_t offset = LeadingZeros(section, meter_); offset < section.size();) {
      const absl::string_view rest = section.substr(offset);
      meter_.Touch(rest);
      absl::StatusOr<uint64_t> size =
          absl::StartsWith(rest, kCompressedBundleMagic) ? ReadCompressed(rest) : ReadTable(rest);
      if (size.ok() && *size > rest.size()) size = absl::InvalidArgumentError("it is cut short");
      if (!size.ok()) {
        return absl::InvalidArgumentError(
            absl::StrCat("the bundle at byte ", offset, ": ", size.status().message()));
      }
      offset += *size + LeadingZeros(rest.substr(*size), meter_);
    }
    return std::vector<std::string>(targets_.begin(), targets_.end());
  }

 private:
  // Both return the size of the bundle at the start of `bytes`, which is never zero.
  absl::StatusOr<uint64_t> ReadTable(absl::string_view bytes) {
    bytes = bytes.substr(0, program_limits::kBundleHeaderBytes);
    ByteReader reader(bytes);
    if (reader.Take(kPlainBundleMagic.size()) != kPlainBundleMagic) {
      return absl::InvalidArgumentError("it does not start with Clang's magic bytes");
    }
    uint64_t end = 0;
    for (uint64_t left = reader.U64(); left > 0 && reader.ok(); --left) {
      const uint64_t offset = reader.U64();
      const uint64_t size = reader.U64();
      if (offset + size < offset) return absl::InvalidArgumentError("an entry is too large");
      end = std::max(end, offset + size);
      NODEFIT_RETURN_IF_ERROR(Add(AmdTargetOf(reader.Take(reader.U64()))));
    }
    if (!reader.ok()) {
      return absl::InvalidArgumentError(absl::StrCat("its table is cut short, or longer than ",
                                                     program_limits::kBundleHeaderBytes, " bytes"));
    }
    return std::max<uint64_t>(end, bytes.size() - reader.rest().size());
  }

  absl::StatusOr<uint64_t> ReadCompressed(absl::string_view bytes) {
    if (++compressed_ > program_limits::kCompressedBundles) {
      return absl::InvalidArgumentError(
          absl::StrCat("more than ", program_limits::kCompressedBundles, " are compressed"));
    }
    ByteReader reader(bytes.substr(kCompressedBundleMagic.size()));
    const uint16_t version = reader.U16();
    const uint16_t method = reader.U16();
    if (version < 1 || version > 3 || (method != kZlibBundle && method != kZstdBundle)) {
      return absl::InvalidArgumentError(
          absl::StrCat("version ", version, " with compression ", method, " is unknown"));
    }
    const size_t size_bytes = version == 3 ? 8 : 4;
    uint64_t size = version == 1 ? 0 : reader.Unsigned(size_bytes);
    reader.Skip(size_bytes + 8);  // The size when decompressed, and a hash.
    const size_t header_size = bytes.size() - reader.rest().size();
    if (version == 1) size = SizeUpToNextBundle(bytes, header_size);
    if (!reader.ok() || size < header_size) return absl::InvalidArgumentError("it is cut short");

    const absl::string_view data = reader.rest().substr(0, size - header_size);
    NODEFIT_ASSIGN_OR_RETURN(const std::string table,
                             (method == kZstdBundle ? StartOfZstd : StartOfZlib)(
                                 data, program_limits::kBundleHeaderBytes));
    NODEFIT_RETURN_IF_ERROR(ReadTable(table).status());
    return size;
  }

  // Version 1 does not record its size. The next bundle's magic and version mark its end.
  size_t SizeUpToNextBundle(absl::string_view bytes, size_t from) {
    constexpr absl::string_view kNext("CCOB\1\0", 6);
    for (; from < bytes.size(); ++from) {
      const absl::string_view rest = bytes.substr(from);
      meter_.Touch(rest);
      if (absl::StartsWith(rest, kNext)) break;
    }
    return from;
  }

  absl::Status Add(absl::string_view target) {
    if (++entries_ > program_limits::kGpuEntries) {
      return absl::InvalidArgumentError(
          absl::StrCat("more than ", program_limits::kGpuEntries, " entries"));
    }
    if (target.empty()) return absl::OkStatus();
    if (!IsLikelyAmdTarget(target)) return absl::InvalidArgumentError("a target id is malformed");
    targets_.emplace(target);
    if (targets_.size() <= program_limits::kGpuTargets) return absl::OkStatus();
    return absl::InvalidArgumentError(
        absl::StrCat("more than ", program_limits::kGpuTargets, " targets"));
  }

  ProgressMeter& meter_;
  size_t entries_ = 0;
  size_t compressed_ = 0;
  std::set<std::string> targets_;
};

}  // namespace

absl::StatusOr<std::vector<std::string>> ReadAmdBundles(absl::string_view section,
                                                        ProgressMeter& meter) {
  return BundleReader(meter).Read(section);
}

}  // namespace nodefit::matcher
