// NVIDIA does not document this format. The section is a run of containers, one for each source
// file. A container is a run of entries, one for each target: a header, never compressed, and code.

#include "matcher/elf/nvidia_fatbins.h"

#include <cstddef>
#include <cstdint>
#include <set>

#include "absl/strings/str_cat.h"
#include "matcher/base/status_macros.h"
#include "matcher/elf/byte_reader.h"
#include "matcher/elf/limits.h"
#include "matcher/elf/padding.h"

namespace nodefit::matcher {
namespace {

constexpr uint32_t kFatbinMagic = 0xBA55ED50;
constexpr size_t kFatbinHeaderBytes = 16;
constexpr size_t kFatbinEntryHeaderBytes = 48;
constexpr uint16_t kPtxEntry = 1;
constexpr uint16_t kSassEntry = 2;
constexpr uint64_t kOneCapabilityFlag = 0x100000;
constexpr uint64_t kOneFamilyFlag = 0x200000;
constexpr uint32_t kHighestCapability = 9999;

class FatbinReader {
 public:
  FatbinReader(absl::string_view section, ProgressMeter& meter)
      : section_(section), meter_(meter) {}

  absl::StatusOr<GpuTargets> Read() {
    ByteReader reader(section_);
    while (true) {
      reader.Skip(LeadingZeros(reader.rest(), meter_));
      if (reader.rest().empty()) break;
      NODEFIT_RETURN_IF_ERROR(ReadContainer(reader));
    }
    return GpuTargets{.sass = {sass_.begin(), sass_.end()}, .ptx = {ptx_.begin(), ptx_.end()}};
  }

 private:
  absl::Status ReadContainer(ByteReader& reader) {
    const absl::string_view start = reader.rest();
    NODEFIT_RETURN_IF_ERROR(Count(start));
    if (reader.U32() != kFatbinMagic) return Damage(start, "no container starts");
    reader.Skip(2);  // The version.
    const size_t header_size = reader.U16();
    const uint64_t body_size = reader.U64();
    if (header_size < kFatbinHeaderBytes) return Damage(start, "a container's header is too short");
    reader.Skip(header_size - kFatbinHeaderBytes);
    ByteReader body(reader.Take(body_size));
    if (!reader.ok()) return Damage(start, "a container is cut short");
    while (!body.rest().empty()) NODEFIT_RETURN_IF_ERROR(ReadEntry(body));
    return absl::OkStatus();
  }

  absl::Status ReadEntry(ByteReader& body) {
    const absl::string_view start = body.rest();
    NODEFIT_RETURN_IF_ERROR(Count(start));
    const uint16_t kind = body.U16();
    body.Skip(2);
    const size_t header_size = body.U32();
    const uint64_t code_size = body.U64();
    body.Skip(12);
    const uint32_t capability = body.U32();
    body.Skip(8);
    const uint64_t flags = body.U64();
    if (header_size < kFatbinEntryHeaderBytes) {
      return Damage(start, "an entry's header is too short");
    }
    body.Skip(header_size - kFatbinEntryHeaderBytes);
    body.Skip(code_size);
    if (!body.ok()) return Damage(start, "an entry is cut short");

    if (kind != kPtxEntry && kind != kSassEntry) return absl::OkStatus();
    if (capability == 0 || capability > kHighestCapability) {
      return Damage(start, "an entry has no likely compute capability");
    }
    NvidiaTarget target{.capability = static_cast<int>(capability)};
    if ((flags & kOneFamilyFlag) != 0) target.suffix = 'f';
    if ((flags & kOneCapabilityFlag) != 0) target.suffix = 'a';
    (kind == kPtxEntry ? ptx_ : sass_).insert(target);
    if (ptx_.size() + sass_.size() > program_limits::kGpuTargets) {
      return absl::InvalidArgumentError(
          absl::StrCat("more than ", program_limits::kGpuTargets, " targets"));
    }
    return absl::OkStatus();
  }

  absl::Status Count(absl::string_view header) {
    meter_.Touch(header);
    if (++headers_ <= program_limits::kGpuEntries) return absl::OkStatus();
    return absl::InvalidArgumentError(
        absl::StrCat("more than ", program_limits::kGpuEntries, " entries"));
  }

  absl::Status Damage(absl::string_view place, absl::string_view what) const {
    return absl::InvalidArgumentError(
        absl::StrCat(what, " at byte ", place.data() - section_.data()));
  }

  const absl::string_view section_;
  ProgressMeter& meter_;
  size_t headers_ = 0;
  std::set<NvidiaTarget> sass_;
  std::set<NvidiaTarget> ptx_;
};

}  // namespace

absl::StatusOr<GpuTargets> ReadNvidiaFatbins(absl::string_view section, ProgressMeter& meter) {
  return FatbinReader(section, meter).Read();
}

}  // namespace nodefit::matcher
