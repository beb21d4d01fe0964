#include "matcher/elf/elf.h"

#include <dlfcn.h>
#include <elf.h>
#include <gnu/libc-version.h>

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "gmock/gmock.h"
#include "matcher/elf/instruction_scan.h"
#include "matcher/elf/limits.h"
#include "test/matcher/elf/elf_builder.h"
#include "test/support/fixtures.h"

namespace nodefit::matcher {
namespace {

using test::ElfBuilder;
using test::ErrorOf;
using test::FromHex;
using test::LittleEndian;
using test::Must;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

ElfFacts FactsOf(const ElfBuilder& builder) { return Must(ReadElf(builder.Build())); }

ElfBuilder LinkedProgram() {
  ElfBuilder builder;
  builder.AddSegment(PT_INTERP, std::string("/lib/ld.so") + '\0');
  builder.AddDynamicString(DT_NEEDED, "libz.so.1");
  builder.AddDynamicString(DT_NEEDED, "libc.so.6");
  return builder;
}

TEST(ReadElf, GivesTheLoaderLibrariesAndSearchPaths) {
  ElfBuilder builder = LinkedProgram();
  builder.AddDynamicString(DT_SONAME, "libapp.so.2");
  builder.AddDynamicString(DT_RPATH, "/old");
  builder.AddDynamicString(DT_RUNPATH, "$ORIGIN/../lib::/opt/lib");
  const ElfFacts facts = FactsOf(builder);
  EXPECT_EQ(facts.architecture, "amd64");
  EXPECT_EQ(facts.interpreter, "/lib/ld.so");
  EXPECT_THAT(facts.needed, ElementsAre("libz.so.1", "libc.so.6"));
  EXPECT_EQ(facts.soname, "libapp.so.2");
  EXPECT_THAT(facts.rpath, ElementsAre("/old"));
  EXPECT_THAT(facts.runpath, ElementsAre("$ORIGIN/../lib", "/opt/lib"));
}

TEST(ReadElf, GivesAStaticProgramNoLoaderOrLibraries) {
  const ElfFacts facts = FactsOf(ElfBuilder());
  EXPECT_THAT(facts.interpreter, IsEmpty());
  EXPECT_THAT(facts.needed, IsEmpty());
}

TEST(ReadElf, NamesArchitecturesAsGoDoes) {
  EXPECT_EQ(FactsOf(ElfBuilder(EM_AARCH64)).architecture, "arm64");
  EXPECT_EQ(FactsOf(ElfBuilder(EM_PPC64)).architecture, "ppc64le");
  EXPECT_EQ(FactsOf(ElfBuilder(EM_RISCV)).architecture, "riscv64");
  EXPECT_EQ(FactsOf(ElfBuilder(EM_VAX)).architecture, "");
}

TEST(ReadElf, ReadsA32BitBigEndianFile) {
  const std::string header = FromHex(
      "7f454c46 01 02 01 00 0000000000000000 0002 0008 00000001 00000000 00000034 00000000"
      "00000000 0034 0020 0001 0000 0000 0000");
  const std::string interpreter_segment =
      FromHex("00000003 00000054 00000000 00000000 00000004 00000004 00000004 00000001");
  const ElfFacts facts = Must(ReadElf(header + interpreter_segment + "/ld" + '\0'));
  EXPECT_EQ(facts.architecture, "mips");
  EXPECT_EQ(facts.interpreter, "/ld");
}

TEST(ReadElf, AgreesWithTheRunningCLibrary) {
  Dl_info library{};
  ASSERT_NE(dladdr(gnu_get_libc_version(), &library), 0);
  const std::string bytes = test::FileContents(library.dli_fname);
  const ElfFacts facts = Must(ReadElf(bytes));
  EXPECT_EQ(facts.soname, "libc.so.6");
  ASSERT_TRUE(facts.glibc);
  EXPECT_EQ(absl::StrCat(facts.glibc->major, ".", facts.glibc->minor), gnu_get_libc_version());
  // It is full of AVX-512, but chooses its code at run time.
  EXPECT_LE(Must(ScanInstructions(bytes)).level, facts.isa_note);
}

ElfBuilder LibraryWithVersions(const std::string& soname, const std::vector<std::string>& names) {
  ElfBuilder builder;
  builder.AddDynamicString(DT_SONAME, soname);
  std::string table;
  for (const std::string& name : names) {
    const uint32_t next = &name == &names.back() ? 0 : sizeof(Elf64_Verdef) + 4;
    table += test::BytesOf<Elf64_Verdef>({{.vd_aux = sizeof(Elf64_Verdef), .vd_next = next}});
    table += LittleEndian(builder.AddString(name), 4);
  }
  builder.AddDynamic(DT_VERDEF, builder.Add(table));
  return builder;
}

TEST(ReadElf, KnowsGlibcByItsNameAndNewestVersion) {
  const std::vector<std::string> names = {"GLIBC_2.2.5", "GLIBC_2.34", "GLIBC_2.4",
                                          "GLIBC_PRIVATE"};
  const GlibcVersion newest{2, 34};
  EXPECT_EQ(FactsOf(LibraryWithVersions("libc.so.6", names)).glibc, newest);
  EXPECT_EQ(FactsOf(LibraryWithVersions("ld-linux-x86-64.so.2", names)).glibc, newest);
  EXPECT_FALSE(FactsOf(LibraryWithVersions("libm.so.6", names)).glibc);
  EXPECT_FALSE(FactsOf(LibraryWithVersions("libc.so.6", {"MUSL_1.2"})).glibc);
  EXPECT_GT(newest, kFirstGlibcToEnforceIsaNotes);
}

std::string GnuProperty(uint32_t type, uint32_t value) {
  return LittleEndian(type, 4) + LittleEndian(4, 4) + LittleEndian(value, 8);
}

CpuLevel LevelInNote(const std::string& properties, uint64_t alignment = 8) {
  ElfBuilder builder;
  builder.AddSegment(PT_NOTE,
                     LittleEndian(4, 4) + LittleEndian(properties.size(), 4) +
                         LittleEndian(NT_GNU_PROPERTY_TYPE_0, 4) + "GNU" + '\0' + properties,
                     alignment);
  return FactsOf(builder).isa_note;
}

TEST(ReadElf, TakesTheHighestLevelThatTheIsaNoteNeeds) {
  const std::string other = GnuProperty(GNU_PROPERTY_X86_FEATURE_1_AND, 3);
  EXPECT_EQ(LevelInNote(GnuProperty(GNU_PROPERTY_X86_ISA_1_NEEDED, 1)), CpuLevel::kBaseline);
  EXPECT_EQ(LevelInNote(other + GnuProperty(GNU_PROPERTY_X86_ISA_1_NEEDED, 3)), CpuLevel::kV2);
  EXPECT_EQ(LevelInNote(GnuProperty(GNU_PROPERTY_X86_ISA_1_NEEDED, 7)), CpuLevel::kV3);
  EXPECT_EQ(LevelInNote(GnuProperty(GNU_PROPERTY_X86_ISA_1_NEEDED, 8)), CpuLevel::kV4);
}

TEST(ReadElf, IgnoresNotesThatTheLoaderIgnores) {
  const std::string needed = GnuProperty(GNU_PROPERTY_X86_ISA_1_NEEDED, 7);
  EXPECT_EQ(LevelInNote(GnuProperty(GNU_PROPERTY_X86_ISA_1_USED, 15)), CpuLevel::kBaseline);
  EXPECT_EQ(LevelInNote(needed, 4), CpuLevel::kBaseline);
  EXPECT_EQ(LevelInNote(needed.substr(0, 10)), CpuLevel::kBaseline);
}

TEST(ReadElf, FindsTheLargestArm64PageThatFitsEverySegment) {
  const auto page_size = [](uint16_t machine, uint64_t address) {
    ElfBuilder builder(machine);
    builder.AddLoad(address);
    return FactsOf(builder).max_page_size;
  };
  EXPECT_EQ(page_size(EM_AARCH64, 0x810000), 65536);
  EXPECT_EQ(page_size(EM_AARCH64, 0x808000), 16384);
  EXPECT_EQ(page_size(EM_AARCH64, 0x801000), 4096);
  EXPECT_EQ(page_size(EM_X86_64, 0x801000), 0);
}

// The settings are padded so that their length takes two bytes.
std::string GoBuildInfo(std::string settings, char flags = 2) {
  settings.resize(200, '\n');
  return absl::StrCat(kGoBuildInfoMagic, "\x08", std::string(1, flags), std::string(16, '\0'),
                      "\x08go1.25.1", "\xc8\x01", settings);
}

ElfFacts FactsOfGo(const std::string& info) {
  ElfBuilder builder;
  builder.AddSection(".go.buildinfo", info);
  return FactsOf(builder);
}

TEST(ReadElf, GivesGosSettings) {
  const ElfFacts facts = FactsOfGo(GoBuildInfo(
      "path\tapp\nbuild\tGOAMD64=v3\nbuild\t-ldflags=\"-X build\tGOAMD64=v4\"\nbuild\tGOOS=linux"));
  ASSERT_TRUE(facts.go);
  EXPECT_EQ(facts.go->version, "go1.25.1");
  EXPECT_EQ(facts.go->Level(), CpuLevel::kV3);
  EXPECT_EQ(FactsOfGo(GoBuildInfo("build\tGOAMD64=v1")).go->Level(), CpuLevel::kBaseline);
  EXPECT_EQ(FactsOfGo(GoBuildInfo("build\tGOARM64=v8.2")).go->goarm64, "v8.2");
}

TEST(ReadElf, FindsGosSettingsWithoutASectionTable) {
  ElfBuilder builder;
  builder.AddSegment(PT_LOAD, std::string(32, '\0') + GoBuildInfo("build\tGOAMD64=v2"));
  EXPECT_EQ(FactsOf(builder).go.value().Level(), CpuLevel::kV2);
}

TEST(ReadElf, PassesOverOldOrDamagedGoBuildInfo) {
  const ElfFacts old = FactsOfGo(GoBuildInfo("build\tGOAMD64=v3", /*flags=*/0));
  EXPECT_FALSE(old.go);
  EXPECT_THAT(old.warnings, IsEmpty());
  const ElfFacts damaged = FactsOfGo(GoBuildInfo("build\tGOAMD64=v3").substr(0, 100));
  EXPECT_FALSE(damaged.go);
  EXPECT_THAT(damaged.warnings, ElementsAre(HasSubstr("build info was passed over: it is cut")));
}

TEST(GoBuild, NeedsAtomicsFromArmV81) {
  for (const char* setting : {"v8.1", "v8.0,lse", "v8.0,crypto,lse", "v9.0"}) {
    EXPECT_TRUE(GoBuild{.goarm64 = setting}.NeedsArm64Atomics()) << setting;
  }
  for (const char* setting : {"", "v8.0", "v8.0,crypto"}) {
    EXPECT_FALSE(GoBuild{.goarm64 = setting}.NeedsArm64Atomics()) << setting;
  }
}

TEST(ReadElf, NamesWhatIsDamaged) {
  const std::string good = LinkedProgram().Build();
  const auto error_with = [&good](size_t offset, uint64_t value, size_t size) {
    return ErrorOf(ReadElf(std::string(good).replace(offset, size, LittleEndian(value, size))));
  };
  const size_t first_segment = good.size() - 3 * sizeof(Elf64_Phdr);
  EXPECT_EQ(ErrorOf(ReadElf("#!/bin/sh\n")), "not an ELF file");
  EXPECT_THAT(error_with(EI_CLASS, 3, 1), HasSubstr("neither 32-bit nor 64-bit"));
  EXPECT_THAT(error_with(offsetof(Elf64_Ehdr, e_type), ET_CORE, 2), HasSubstr("neither a program"));
  EXPECT_THAT(error_with(offsetof(Elf64_Ehdr, e_phnum), 65535, 2), HasSubstr("65535 segments"));
  EXPECT_EQ(error_with(offsetof(Elf64_Ehdr, e_phoff), UINT64_MAX, 8),
            "ELF segment table: past the end of the file");
  EXPECT_EQ(error_with(first_segment + offsetof(Elf64_Phdr, p_filesz), UINT64_MAX, 8),
            "ELF segment 0: past the end of the file");
  EXPECT_EQ(error_with(first_segment + offsetof(Elf64_Phdr, p_vaddr), 0, 8),
            "ELF dynamic table: does not end in a loaded segment");
  EXPECT_EQ(error_with(offsetof(Elf64_Ehdr, e_shnum), 65535, 2), "OK");

  ElfBuilder builder;
  builder.AddDynamic(DT_NEEDED, 1 << 30);
  EXPECT_THAT(ErrorOf(ReadElf(builder.Build())), HasSubstr("DT_NEEDED: the text is outside"));
}

TEST(ReadElf, RefusesAFileThatIsCutShortAnywhere) {
  const std::string bytes = LinkedProgram().Build();
  for (size_t size = 0; size < bytes.size(); ++size) {
    EXPECT_FALSE(ReadElf(bytes.substr(0, size)).ok()) << size;
  }
}

TEST(ReadElf, RefusesAFilePastItsLimits) {
  ElfBuilder many;
  for (size_t i = 0; i < program_limits::kNeededLibraries; ++i)
    many.AddDynamicString(DT_NEEDED, "a");
  EXPECT_EQ(ErrorOf(ReadElf(many.Build())), "OK");
  many.AddDynamicString(DT_NEEDED, "a");
  EXPECT_EQ(ErrorOf(ReadElf(many.Build())), "ELF DT_NEEDED: more than 1024 libraries");

  ElfBuilder long_name;
  long_name.AddDynamicString(DT_SONAME, std::string(program_limits::kNameBytes + 1, 'a'));
  EXPECT_THAT(ErrorOf(ReadElf(long_name.Build())), HasSubstr("longer than 4096 bytes"));

  const std::vector<std::string> versions(program_limits::kVersionDefinitions + 1, "GLIBC_2.3");
  EXPECT_EQ(ErrorOf(ReadElf(LibraryWithVersions("libc.so.6", versions).Build())),
            "ELF DT_VERDEF: more than 4096 versions");
}

}  // namespace
}  // namespace nodefit::matcher
