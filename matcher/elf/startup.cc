#include "matcher/elf/startup.h"

#include <elf.h>

#include <algorithm>
#include <array>
#include <cstddef>
#include <optional>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_cat.h"
#include "matcher/base/status_macros.h"
#include "matcher/elf/byte_reader.h"
#include "matcher/elf/limits.h"

namespace nodefit::matcher {
namespace {

// After these a run can succeed without the caller's next instruction.
constexpr auto kExitFunctions = std::to_array<absl::string_view>(
    {"_Exit", "_exit", "execl", "execle", "execlp", "execv", "execve", "execveat", "execvp",
     "execvpe", "exit", "fexecve", "pthread_exit", "quick_exit"});
constexpr size_t kLongestExitFunction = 16;

// A library's entry point, where it has one, is never run.
bool IsProgram(const ElfFile& file) {
  return file.type() == ET_EXEC || file.FindSegment(PT_INTERP) != nullptr ||
         (file.FindDynamic(DT_FLAGS_1).value_or(0) & DF_1_PIE) != 0;
}

// glibc's entry point passes main as the first argument of its first call.
std::optional<FirstArgument> ArgumentOfFirstCall(const CodeMap& code, uint64_t address) {
  constexpr int kLongestEntryPoint = 24;
  std::optional<FirstArgument> argument;
  for (int count = 0; count < kLongestEntryPoint; ++count) {
    const std::optional<Instruction> instruction = code.InstructionAt(address);
    if (!instruction) break;
    if (instruction->flow == Instruction::Flow::kCall) return argument;
    if (instruction->flow != Instruction::Flow::kNext) break;
    if (const auto set = DecodeFirstArgument(code.CodeAt(address), address)) argument = set;
    address += instruction->size;
  }
  return std::nullopt;
}

// The addresses of the pointers to the functions that run before main.
absl::StatusOr<std::vector<uint64_t>> InitializerPointers(const ElfFile& file) {
  uint64_t address = file.FindDynamic(DT_INIT_ARRAY).value_or(0);
  uint64_t size = file.FindDynamic(DT_INIT_ARRAYSZ).value_or(0);
  if (const ElfFile::Section* section = file.FindSection(".init_array");
      section != nullptr && file.dynamic().empty()) {
    address = section->address;
    size = section->bytes.size();
  }
  const size_t count = file.BytesAt(address).substr(0, size).size() / sizeof(uint64_t);
  if (count > program_limits::kInitializers) {
    return absl::ResourceExhaustedError(absl::StrCat(
        "instruction scan: more than ", program_limits::kInitializers, " initializers"));
  }
  std::vector<uint64_t> pointers(count);
  for (size_t index = 0; index < count; ++index) {
    pointers[index] = address + index * sizeof(uint64_t);
  }
  return pointers;
}

// Works out what the loader would leave in a few pointers. Some linkers write a pointer's value in
// place, and others only in a relocation.
class PointerResolver {
 public:
  explicit PointerResolver(const ElfFile& file) : file_(file) {
    if (const auto table = file.FindDynamic(DT_SYMTAB)) symbols_ = file.BytesAt(*table);
  }

  // REQUIRES: comes before ApplyRelocations().
  void Watch(uint64_t pointer) { values_[pointer] = ByteReader(file_.BytesAt(pointer)).U64(); }

  absl::Status ApplyRelocations(uint64_t address_tag, uint64_t size_tag) {
    const std::optional<uint64_t> address = file_.FindDynamic(address_tag);
    if (!address) return absl::OkStatus();
    ByteReader table(file_.BytesAt(*address).substr(0, file_.FindDynamic(size_tag).value_or(0)));
    if (table.rest().size() / sizeof(Elf64_Rela) > program_limits::kRelocations) {
      return absl::ResourceExhaustedError(absl::StrCat(
          "instruction scan: more than ", program_limits::kRelocations, " relocations"));
    }
    while (table.rest().size() >= sizeof(Elf64_Rela)) {
      file_.meter().Touch(table.rest());
      const uint64_t pointer = table.U64();
      const uint32_t type = table.U32();
      const uint32_t symbol = table.U32();
      Apply(pointer, type, symbol, table.U64());
    }
    return absl::OkStatus();
  }

  // Zero if the pointer leads to another file.
  uint64_t ValueOf(uint64_t pointer) { return values_[pointer]; }
  absl::flat_hash_set<uint64_t> TakeExitPointers() { return std::move(exit_pointers_); }

 private:
  struct Symbol {
    uint32_t name_offset = 0;
    uint64_t address = 0;  // Zero unless it is a function of this file.
  };

  void Apply(uint64_t pointer, uint32_t type, uint32_t symbol, uint64_t addend) {
    const bool is_import = type == R_X86_64_JUMP_SLOT || type == R_X86_64_GLOB_DAT;
    // A file has at most two pointers to each function, so the bound only stops a hostile one.
    if (is_import && exit_pointers_.size() < 4 * kExitFunctions.size() && IsExit(symbol)) {
      exit_pointers_.insert(pointer);
    }
    const auto watched = values_.find(pointer);
    if (watched == values_.end()) return;
    if (type == R_X86_64_RELATIVE) {
      watched->second = addend;
    } else {
      const bool names_symbol = is_import || type == R_X86_64_64;
      watched->second = names_symbol && addend == 0 ? SymbolAt(symbol).address : 0;
    }
  }

  bool IsExit(uint32_t symbol) {
    const auto name = file_.DynamicString(SymbolAt(symbol).name_offset, kLongestExitFunction);
    return name && std::ranges::find(kExitFunctions, *name) != kExitFunctions.end();
  }

  Symbol SymbolAt(uint64_t index) {
    const auto entry = SliceOf(symbols_, index * sizeof(Elf64_Sym), sizeof(Elf64_Sym));
    if (!entry) return {};
    file_.meter().Touch(*entry);
    ByteReader reader(*entry);
    const uint32_t name_offset = reader.U32();
    const bool is_function = ELF64_ST_TYPE(reader.U8()) == STT_FUNC;
    reader.Skip(1);  // st_other
    const bool is_defined = reader.U16() != SHN_UNDEF;
    return {name_offset, is_function && is_defined ? reader.U64() : 0};
  }

  const ElfFile& file_;
  absl::string_view symbols_;
  absl::flat_hash_map<uint64_t, uint64_t> values_;
  absl::flat_hash_set<uint64_t> exit_pointers_;
};

}  // namespace

absl::StatusOr<Startup> FindStartup(const ElfFile& file, const CodeMap& code) {
  const bool is_program = IsProgram(file);
  const std::optional<FirstArgument> main =
      is_program ? ArgumentOfFirstCall(code, file.entry()) : std::nullopt;
  NODEFIT_ASSIGN_OR_RETURN(const std::vector<uint64_t> initializers, InitializerPointers(file));

  PointerResolver resolver(file);
  if (main && main->is_pointer) resolver.Watch(main->value);
  for (const uint64_t pointer : initializers) resolver.Watch(pointer);
  NODEFIT_RETURN_IF_ERROR(resolver.ApplyRelocations(DT_RELA, DT_RELASZ));
  NODEFIT_RETURN_IF_ERROR(resolver.ApplyRelocations(DT_JMPREL, DT_PLTRELSZ));

  Startup startup{.exit_pointers = resolver.TakeExitPointers()};
  const auto add = [&startup](absl::string_view name, uint64_t address) {
    if (address != 0) startup.roots.push_back({name, address});
  };
  if (is_program) add("the entry point", file.entry());
  if (main) add("main", main->is_pointer ? resolver.ValueOf(main->value) : main->value);
  for (const uint64_t pointer : initializers) add("an initializer", resolver.ValueOf(pointer));
  return startup;
}

}  // namespace nodefit::matcher
