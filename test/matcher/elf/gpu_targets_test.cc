#include "matcher/elf/gpu_targets.h"

#include <zlib.h>
#include <zstd.h>

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "gmock/gmock.h"
#include "matcher/elf/elf.h"
#include "matcher/elf/limits.h"
#include "test/matcher/elf/elf_builder.h"
#include "test/support/fixtures.h"

namespace nodefit::matcher {
namespace {

using test::LittleEndian;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

ElfFacts FactsWithSection(const std::string& name, const std::string& content,
                          const ProgressCallback& progress = {}) {
  test::ElfBuilder builder;
  builder.AddSection(name, content);
  return test::Must(ReadElf(builder.Build(), progress));
}

// The one warning about a section, which must have given no target.
std::string WarningAboutSection(const std::string& name, const std::string& content) {
  const ElfFacts facts = FactsWithSection(name, content);
  EXPECT_TRUE(facts.gpu.empty());
  return facts.warnings.size() == 1 ? facts.warnings[0] : "not one warning";
}

enum FatbinKind { kPtxKind = 1, kSassKind = 2, kOtherKind = 8 };

std::string FatbinEntry(FatbinKind kind, int capability, uint64_t flags = 0, size_t code = 8) {
  return LittleEndian(kind, 4) + LittleEndian(64, 4) + LittleEndian(code, 8) +
         std::string(12, '\0') + LittleEndian(capability, 4) + std::string(8, '\0') +
         LittleEndian(flags, 8) + std::string(16 + code, '\1');
}

std::string Fatbin(const std::string& entries) {
  return LittleEndian(0xBA55ED50, 4) + LittleEndian(1, 2) + LittleEndian(16, 2) +
         LittleEndian(entries.size(), 8) + entries;
}

std::vector<std::string> TargetNames(const std::vector<NvidiaTarget>& targets) {
  std::vector<std::string> names;
  names.reserve(targets.size());
  for (const NvidiaTarget& target : targets) names.push_back(target.Name());
  return names;
}

TEST(NvidiaFatbins, GiveTheUnionOfTheirTargets) {
  const ElfFacts facts = FactsWithSection(
      ".nv_fatbin",
      Fatbin(FatbinEntry(kSassKind, 120, 0x100000) + FatbinEntry(kSassKind, 86, 0x2000)) +
          std::string(24, '\0') +
          Fatbin(FatbinEntry(kSassKind, 86) + FatbinEntry(kSassKind, 100, 0x200000) +
                 FatbinEntry(kPtxKind, 80) + FatbinEntry(kOtherKind, 75)));
  EXPECT_THAT(TargetNames(facts.gpu.sass), ElementsAre("86", "100f", "120a"));
  EXPECT_THAT(TargetNames(facts.gpu.ptx), ElementsAre("80"));
  EXPECT_THAT(facts.warnings, IsEmpty());
}

TEST(NvidiaFatbins, GiveNoTargetIfAnyIsDamaged) {
  const std::string entry = FatbinEntry(kSassKind, 86);
  const auto warning = [good = Fatbin(entry)](const std::string& bad) {
    return WarningAboutSection(".nv_fatbin", good + bad);
  };
  EXPECT_EQ(warning("junk"), "section .nv_fatbin was passed over: no container starts at byte 88");
  EXPECT_THAT(warning(Fatbin(entry).substr(0, 40)), HasSubstr("a container is cut short"));
  EXPECT_THAT(warning(Fatbin(entry.substr(0, 70))), HasSubstr("an entry is cut short at byte 104"));
  EXPECT_THAT(warning(Fatbin(std::string(64, '\0'))), HasSubstr("header is too short"));
  std::string many;
  for (size_t i = 1; i <= program_limits::kGpuTargets; ++i) many += FatbinEntry(kPtxKind, i);
  EXPECT_THAT(warning(Fatbin(many)), HasSubstr("more than 256 targets"));
}

TEST(NvidiaFatbins, LetTheCallerDropThePagesOfALargeFile) {
  const std::string container = Fatbin(FatbinEntry(kSassKind, 86, 0, 1 << 20));
  std::string section;
  for (int mebibytes = 0; mebibytes < 70; ++mebibytes) section += container;
  int calls = 0;
  FactsWithSection(".nv_fatbin", container, [&calls] { ++calls; });
  EXPECT_EQ(calls, 0);
  FactsWithSection(".nv_fatbin", section, [&calls] { ++calls; });
  EXPECT_EQ(calls, 1);
}

// A bundle with an entry for the host, and one with `code` for each target.
std::string OffloadBundle(const std::vector<std::string>& targets, size_t code = 100000) {
  constexpr size_t kCodeOffset = 4096;
  std::string bundle = "__CLANG_OFFLOAD_BUNDLE__" + LittleEndian(targets.size() + 1, 8);
  const auto add = [&bundle](const std::string& name, size_t size) {
    bundle += LittleEndian(kCodeOffset, 8) + LittleEndian(size, 8) + LittleEndian(name.size(), 8);
    bundle += name;
  };
  add("host-x86_64-unknown-linux-gnu-", 0);
  for (const std::string& target : targets) add("hipv4-amdgcn-amd-amdhsa--" + target, code);
  bundle.resize(kCodeOffset);
  return bundle + std::string(code, 'x');
}

std::string CompressedBundle(const std::string& bundle, int version, bool zstd) {
  std::string data(bundle.size(), '\0');
  uLongf size = data.size();
  if (zstd) {
    size = ZSTD_compress(data.data(), data.size(), bundle.data(), bundle.size(), 1);
  } else {
    compress(reinterpret_cast<Bytef*>(data.data()), &size,
             reinterpret_cast<const Bytef*>(bundle.data()), bundle.size());
  }
  data.resize(size);
  const size_t width = version == 3 ? 8 : 4;
  const std::string rest = LittleEndian(bundle.size(), width) + "any hash" + data;
  return "CCOB" + LittleEndian(version, 2) + LittleEndian(zstd ? 1 : 0, 2) +
         (version == 1 ? "" : LittleEndian(8 + width + rest.size(), width)) + rest;
}

TEST(AmdBundles, GiveTheUnionOfTheirTargets) {
  const std::string section = OffloadBundle({"gfx90a:xnack-", "gfx1030"}) + std::string(99, '\0') +
                              OffloadBundle({"gfx1030", "gfx11-generic"});
  EXPECT_THAT(FactsWithSection(".hip_fatbin", section).gpu.amd,
              ElementsAre("gfx1030", "gfx11-generic", "gfx90a:xnack-"));
}

TEST(AmdBundles, MayBeCompressed) {
  for (const int version : {1, 2, 3}) {
    for (const bool zstd : {false, true}) {
      const std::string section = CompressedBundle(OffloadBundle({"gfx942"}), version, zstd) +
                                  std::string(7, '\0') +
                                  CompressedBundle(OffloadBundle({"gfx950"}, 1), version, zstd);
      EXPECT_THAT(FactsWithSection(".hip_fatbin", section).gpu.amd, ElementsAre("gfx942", "gfx950"))
          << "version " << version << (zstd ? " with zstd" : " with zlib");
    }
  }
}

TEST(AmdBundles, GiveNoTargetIfAnyIsDamaged) {
  const std::string good = OffloadBundle({"gfx942"}, 4);
  const auto warning = [&good](const std::string& bad) {
    return WarningAboutSection(".hip_fatbin", good + bad);
  };
  EXPECT_EQ(warning(good.substr(0, 4097)),
            "section .hip_fatbin was passed over: the bundle at byte 4100: it is cut short");
  EXPECT_THAT(warning("__CLANG_OFFLOAD_BUNDLE__" + LittleEndian(UINT64_MAX, 8)),
              HasSubstr("its table is cut short"));
  EXPECT_THAT(warning(OffloadBundle({"gfx9\n: x"})), HasSubstr("a target id is malformed"));
  EXPECT_THAT(warning(CompressedBundle(good, 4, true)), HasSubstr("version 4"));
  EXPECT_THAT(warning(CompressedBundle(good, 2, true).replace(24, 2, "xx")), HasSubstr("zstd: "));
  EXPECT_THAT(warning(CompressedBundle(good, 2, false).replace(24, 2, "xx")), HasSubstr("zlib: "));
  const std::string nested = CompressedBundle(good, 2, true) + std::string(999, '\0');
  EXPECT_THAT(warning(CompressedBundle(nested, 2, true)), HasSubstr("Clang's magic bytes"));
}

}  // namespace
}  // namespace nodefit::matcher
