#include "matcher/elf/instruction_scan.h"

#include <elf.h>

#include <cstddef>
#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "gmock/gmock.h"
#include "matcher/elf/limits.h"
#include "test/matcher/elf/elf_builder.h"
#include "test/support/fixtures.h"

namespace nodefit::matcher {
namespace {

using test::BytesOf;
using test::FromHex;
using test::LittleEndian;
using testing::HasSubstr;

// Machine code, named as an assembler would.
namespace x86 {
const std::string kNop = FromHex("90");
const std::string kRet = FromHex("c3");
const std::string kUd2 = FromHex("0f 0b");
const std::string kCallRax = FromHex("ff d0");
const std::string kJmpRax = FromHex("ff e0");
const std::string kPxor = FromHex("66 0f ef c0");
const std::string kPopcnt = FromHex("f3 0f b8 c0");
const std::string kVpxor = FromHex("c5 f9 ef c0");
const std::string kShl = FromHex("d3 e0");
const std::string kShlx = FromHex("c4 e2 79 f7 c0");
const std::string kVpxordZmm = FromHex("62 f1 7d 48 ef c0");
const std::string kInvalid = FromHex("06");

// `code`, after a branch that may skip it.
std::string Skippable(const std::string& code) {
  return FromHex("74") + LittleEndian(code.size(), 1) + code;
}
}  // namespace x86

// Lays functions out one after another, and scans them.
class CodeBuilder {
 public:
  // An instruction whose last four bytes give `target` relative to its end. It is to be placed
  // `offset` bytes into the next function.
  std::string Relative(const char* opcode, uint64_t target, size_t offset = 0) const {
    const std::string start = FromHex(opcode);
    return start + LittleEndian(target - (elf.NextAddress() + offset + start.size() + 4), 4);
  }
  std::string Call(uint64_t target, size_t offset = 0) const {
    return Relative("e8", target, offset);
  }

  uint64_t Function(const std::string& code) { return starts_.emplace_back(elf.Add(code)); }

  // Makes `code` the entry point.
  InstructionHint ScanFrom(const std::string& code) {
    elf.SetEntry(Function(code));
    return Scan();
  }

  InstructionHint Scan() {
    Function(x86::kRet);  // Marks the end of the last real one.
    if (with_unwind_table) {
      std::string table = FromHex("01 1b 03 3b 00000000") + LittleEndian(starts_.size(), 4);
      for (const uint64_t start : starts_) table += LittleEndian(start - elf.NextAddress(), 8);
      elf.AddSegment(PT_GNU_EH_FRAME, table);
    }
    return test::Must(ScanInstructions(elf.Build()));
  }

  // Returns the address of the pointer through which the C library's function `name` is called.
  uint64_t Import(const char* name) {
    const uint64_t pointer = elf.Add(LittleEndian(0, 8));
    const Elf64_Sym symbol{.st_name = static_cast<uint32_t>(elf.AddString(name))};
    elf.AddDynamic(DT_SYMTAB, elf.Add(BytesOf<Elf64_Sym>({{}, symbol})));
    const Elf64_Rela relocation{pointer, ELF64_R_INFO(1, R_X86_64_JUMP_SLOT), 0};
    elf.AddDynamic(DT_JMPREL, elf.Add(BytesOf<Elf64_Rela>({relocation})));
    elf.AddDynamic(DT_PLTRELSZ, sizeof(relocation));
    return pointer;
  }

  test::ElfBuilder elf;
  bool with_unwind_table = true;

 private:
  std::vector<uint64_t> starts_;
};

CpuLevel LevelFromEntry(const std::string& code) { return CodeBuilder().ScanFrom(code).level; }

TEST(EveryPath, KnowsTheLevelOfAnInstruction) {
  const std::vector<std::pair<const char*, CpuLevel>> cases = {
      {"66 0f ef c0", CpuLevel::kBaseline},  // pxor
      {"f3 0f bc c0", CpuLevel::kBaseline},  // tzcnt
      {"f2 0f 12 c0", CpuLevel::kBaseline},  // movddup, of SSE3
      {"0f 38 f0 00", CpuLevel::kBaseline},  // movbe
      {"66 0f 38 00 c0", CpuLevel::kV2},     // pshufb
      {"f3 0f b8 c0", CpuLevel::kV2},        // popcnt
      {"f2 0f 38 f1 c0", CpuLevel::kV2},     // crc32
      {"c5 f9 ef c0", CpuLevel::kAvx},       // vpxor xmm
      {"c5 fc 57 c0", CpuLevel::kAvx},       // vxorps ymm
      {"c4 e2 79 13 c0", CpuLevel::kAvx},    // vcvtph2ps
      {"c5 fd ef c0", CpuLevel::kV3},        // vpxor ymm
      {"c4 e2 79 98 c0", CpuLevel::kV3},     // vfmadd132ps
      {"c4 e2 78 f2 c0", CpuLevel::kV3},     // andn
      {"62 f1 7d 48 ef c0", CpuLevel::kV4},  // vpxord zmm
      {"c5 f8 92 c8", CpuLevel::kV4},        // kmovw
  };
  for (const auto& [code, level] : cases) {
    EXPECT_EQ(LevelFromEntry(FromHex(code) + x86::kRet), level) << code;
  }
}

TEST(EveryPath, NamesAnInstructionOfTheLevelThatItClaims) {
  EXPECT_EQ(CodeBuilder().ScanFrom(x86::kPopcnt + x86::kVpxor + x86::kRet).evidence,
            "every path from the entry point runs an instruction that needs AVX, such as vpxor at "
            "0x400044");
  EXPECT_EQ(CodeBuilder().ScanFrom(x86::kRet).evidence, "");
}

TEST(EveryPath, TakesThePathThatNeedsLeast) {
  using x86::kRet, x86::Skippable;
  EXPECT_EQ(LevelFromEntry(Skippable(x86::kVpxor) + kRet), CpuLevel::kBaseline);
  EXPECT_EQ(LevelFromEntry(Skippable(x86::kVpxordZmm + kRet) + x86::kPopcnt + kRet), CpuLevel::kV2);
  EXPECT_EQ(LevelFromEntry(Skippable(x86::kPopcnt + kRet) + x86::kVpxordZmm + kRet), CpuLevel::kV2);
  EXPECT_EQ(LevelFromEntry(FromHex("eb 01") + kRet + x86::kVpxor + kRet), CpuLevel::kAvx);
}

TEST(EveryPath, StopsWhereItLosesTrack) {
  for (const std::string& exit : {x86::kRet, x86::kUd2, x86::kJmpRax, x86::kInvalid}) {
    EXPECT_EQ(LevelFromEntry(exit + x86::kVpxor), CpuLevel::kBaseline);
  }
  EXPECT_EQ(LevelFromEntry(x86::kCallRax + x86::kVpxor), CpuLevel::kAvx);
}

TEST(EveryPath, ChargesACallItsCalleesLevel) {
  CodeBuilder code;
  const uint64_t kernel = code.Function(x86::kShlx + x86::kRet);
  const uint64_t dispatcher = code.Function(x86::Skippable(code.Call(kernel, 2)) + x86::kRet);
  EXPECT_EQ(CodeBuilder(code).ScanFrom(code.Call(kernel) + x86::kRet).level, CpuLevel::kV3);
  EXPECT_EQ(CodeBuilder(code).ScanFrom(code.Call(dispatcher) + x86::kRet).level,
            CpuLevel::kBaseline);
}

TEST(EveryPath, DoesNotRunIntoTheNextFunction) {
  for (const bool with_unwind_table : {true, false}) {
    CodeBuilder code;
    code.with_unwind_table = with_unwind_table;
    code.elf.SetEntry(code.Function(x86::kCallRax));
    code.Function(x86::kVpxor + x86::kRet);
    EXPECT_EQ(code.Scan().level, CpuLevel::kBaseline) << with_unwind_table;
  }
}

TEST(EveryPath, EndsAtACallOfExitOrExec) {
  const auto level_after = [](const char* name, bool through_stub) {
    CodeBuilder code;
    const uint64_t pointer = code.Import(name);
    const uint64_t stub = code.Function(code.Relative("f3 0f 1e fa ff 25", pointer));
    const std::string call = through_stub ? code.Call(stub) : code.Relative("ff 15", pointer);
    return code.ScanFrom(call + x86::kVpxor + x86::kRet).level;
  };
  for (const bool through_stub : {true, false}) {
    EXPECT_EQ(level_after("execv", through_stub), CpuLevel::kBaseline);
    EXPECT_EQ(level_after("exit", through_stub), CpuLevel::kBaseline);
    EXPECT_EQ(level_after("puts", through_stub), CpuLevel::kAvx);
  }
}

TEST(EveryPath, FindsMainHoweverTheEntryPointPassesIt) {
  CodeBuilder code;
  const uint64_t main = code.Function(x86::kVpxor + x86::kRet);
  const uint64_t pointer = code.elf.Add(LittleEndian(main, 8));
  for (const std::string& set_rdi :
       {FromHex("bf") + LittleEndian(main, 4), code.Relative("48 8d 3d", main),
        code.Relative("48 8b 3d", pointer)}) {
    EXPECT_THAT(CodeBuilder(code).ScanFrom(set_rdi + x86::kCallRax).evidence,
                HasSubstr("every path from main"));
  }
}

TEST(EveryPath, StartsFromALibrarysInitializers) {
  for (const bool relocated : {true, false}) {
    CodeBuilder code;
    const uint64_t plain = code.Function(x86::kRet);
    const uint64_t needy = code.Function(x86::kPopcnt + x86::kRet);
    code.Function(x86::kVpxor + x86::kRet);
    const uint64_t array =
        code.elf.Add(LittleEndian(plain, 8) + LittleEndian(relocated ? 0 : needy, 8));
    code.elf.AddDynamic(DT_INIT_ARRAY, array);
    code.elf.AddDynamic(DT_INIT_ARRAYSZ, 16);
    if (relocated) {
      const Elf64_Rela relocation{array + 8, R_X86_64_RELATIVE, static_cast<int64_t>(needy)};
      code.elf.AddDynamic(DT_RELA, code.elf.Add(BytesOf<Elf64_Rela>({relocation})));
      code.elf.AddDynamic(DT_RELASZ, sizeof(relocation));
    }
    EXPECT_THAT(code.Scan().evidence,
                HasSubstr("from an initializer runs an instruction that needs x86-64-v2"));
  }
}

TEST(EveryPath, ClaimsNothingForALoopOrRecursionWithoutEnd) {
  EXPECT_EQ(LevelFromEntry(FromHex("eb fe") + x86::kVpxor), CpuLevel::kBaseline);
  CodeBuilder code;
  EXPECT_EQ(code.ScanFrom(code.Call(code.elf.NextAddress()) + x86::kRet).level,
            CpuLevel::kBaseline);
}

TEST(EveryPath, LooksNoDeeperThanItsLimit) {
  const auto level_at_depth = [](size_t depth) {
    CodeBuilder code;
    uint64_t callee = code.Function(x86::kVpxor + x86::kRet);
    for (size_t i = 0; i < depth; ++i) callee = code.Function(code.Call(callee) + x86::kRet);
    code.elf.SetEntry(callee);
    return code.Scan().level;
  };
  EXPECT_EQ(level_at_depth(program_limits::kCallDepth), CpuLevel::kAvx);
  EXPECT_EQ(level_at_depth(100000), CpuLevel::kBaseline);
}

// Scans a library with so many copies of each function, which nothing calls at start-up.
InstructionHint ScanCopies(const std::vector<std::pair<int, std::string>>& functions) {
  CodeBuilder code;
  for (const auto& [copies, body] : functions) {
    for (int i = 0; i < copies; ++i) code.Function(body + x86::kRet);
  }
  return code.Scan();
}

std::string PlainWith(const std::string& instruction) {
  return instruction + x86::kCallRax + std::string(8, x86::kNop[0]);
}

TEST(PlainFunctions, ClaimAvxIfEnoughAndNearlyAllUseIt) {
  const std::string vex = PlainWith(x86::kVpxor);
  const std::string sse = PlainWith(x86::kPxor);
  const InstructionHint hint = ScanCopies({{27, vex}, {3, sse}});
  EXPECT_EQ(hint.level, CpuLevel::kAvx);
  EXPECT_EQ(hint.evidence, "27 of 30 ordinary functions use AVX instructions");
  EXPECT_EQ(ScanCopies({{27, vex}, {4, sse}}).level, CpuLevel::kBaseline);
  EXPECT_EQ(ScanCopies({{19, vex}}).level, CpuLevel::kBaseline);
  EXPECT_EQ(ScanCopies({{30, PlainWith(x86::kVpxor + x86::kPxor)}}).level, CpuLevel::kBaseline);
  EXPECT_EQ(ScanCopies({{30, PlainWith(x86::kVpxor + x86::kPopcnt)}}).level, CpuLevel::kAvx);
}

TEST(PlainFunctions, LeaveOutKernelsAndData) {
  const std::string leaf = x86::kVpxor + std::string(8, x86::kNop[0]);
  const std::string dense = absl::StrCat(x86::kVpxor, x86::kVpxor, x86::kVpxor, x86::kCallRax);
  const std::string data = PlainWith(x86::kVpxor) + x86::kInvalid;
  EXPECT_EQ(ScanCopies({{50, leaf}, {50, dense}, {50, data}}).level, CpuLevel::kBaseline);
}

TEST(PlainFunctions, ClaimV3IfShiftsUseBmi2Too) {
  const std::string vex = PlainWith(x86::kVpxor);
  EXPECT_EQ(ScanCopies({{20, vex}, {9, x86::kShlx}, {1, x86::kShl}}).level, CpuLevel::kV3);
  EXPECT_EQ(ScanCopies({{20, vex}, {9, x86::kShlx}, {2, x86::kShl}}).level, CpuLevel::kAvx);
  EXPECT_EQ(ScanCopies({{20, vex}, {4, x86::kShlx}}).level, CpuLevel::kAvx);
  EXPECT_EQ(ScanCopies({{50, x86::kShlx}}).level, CpuLevel::kBaseline);
}

TEST(PlainFunctions, AreFoundByTheirCallsWithoutAnUnwindTable) {
  CodeBuilder code;
  code.with_unwind_table = false;
  uint64_t previous = code.Function(std::string(16, x86::kNop[0]) + x86::kRet);
  for (int i = 0; i < 30; ++i) {
    previous = code.Function(code.Call(previous) + PlainWith(x86::kVpxor) + x86::kRet);
  }
  EXPECT_EQ(code.Scan().level, CpuLevel::kAvx);
}

TEST(ScanInstructions, LeavesOtherArchitecturesAndPureGoAlone) {
  CodeBuilder arm;
  arm.elf = test::ElfBuilder(EM_AARCH64);
  EXPECT_EQ(arm.ScanFrom(x86::kVpxor).level, CpuLevel::kBaseline);

  CodeBuilder go;
  go.elf.AddSection(".go.buildinfo", "any");
  EXPECT_EQ(CodeBuilder(go).ScanFrom(x86::kVpxor).level, CpuLevel::kBaseline);
  go.elf.AddSection(".eh_frame", "any");
  EXPECT_EQ(go.ScanFrom(x86::kVpxor).level, CpuLevel::kAvx);
}

TEST(ScanInstructions, RefusesBadFilesAndThosePastItsLimits) {
  EXPECT_EQ(test::ErrorOf(ScanInstructions("MZ")), "not an ELF file");
  test::ElfBuilder elf;
  const std::string array((program_limits::kInitializers + 1) * 8, '\0');
  elf.AddDynamic(DT_INIT_ARRAY, elf.Add(array));
  elf.AddDynamic(DT_INIT_ARRAYSZ, array.size());
  EXPECT_EQ(test::ErrorOf(ScanInstructions(elf.Build())),
            "instruction scan: more than 65536 initializers");
}

}  // namespace
}  // namespace nodefit::matcher
