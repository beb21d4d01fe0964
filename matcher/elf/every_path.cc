// The search plays a CPU of one level, for which every newer instruction is an *obstacle*. It walks
// a function's branches until it reaches an *exit*: a return, a trap, a call of exit or exec, or a
// place where it loses track, such as a computed jump, bad bytes or the start of the next function.
// A direct call is passed only if the callee has a path to an exit. If every path of a root ends at
// an obstacle, the search is repeated at the lowest level among those obstacles.
//
// Each doubt is settled towards the lower level: computed, recursive and very deep calls are
// passed, and when the budget of steps is spent everything is an exit.

#include "matcher/elf/every_path.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/string_view.h"
#include "matcher/elf/limits.h"

namespace nodefit::matcher {
namespace {

struct Obstacle {
  CpuLevel level = CpuLevel::kBaseline;
  absl::string_view mnemonic;
  uint64_t address = 0;
};

class PathSearch {
 public:
  PathSearch(const CodeMap& code, const Startup& startup) : code_(code), startup_(startup) {}

  // REQUIRES: `level` is higher than it was.
  void RaiseTo(CpuLevel level) {
    level_ = level;
    // What had a path still has one.
    absl::erase_if(searched_, [](const auto& entry) { return entry.second.has_value(); });
  }

  // The lowest obstacle of a function, if it has no path around them all. Recurses once for each
  // call, up to program_limits::kCallDepth.
  std::optional<Obstacle> Search(uint64_t function, size_t depth = 0) {
    if (depth > program_limits::kCallDepth) return std::nullopt;
    if (const auto [entry, is_new] = searched_.try_emplace(function); !is_new) return entry->second;

    Walk walk{.depth = depth, .pending = {function}};
    while (!walk.pending.empty()) {
      const uint64_t start = walk.pending.back();
      walk.pending.pop_back();
      if (ReachesExit(start, walk)) return std::nullopt;
    }
    return searched_[function] = walk.lowest;
  }

 private:
  // The state of the search of one function.
  struct Walk {
    size_t depth = 0;
    std::vector<uint64_t> pending;  // The targets of branches that are yet to be followed.
    absl::flat_hash_set<uint64_t> visited;
    std::optional<Obstacle> lowest;

    void Meet(const Obstacle& obstacle) {
      if (!lowest || obstacle.level < lowest->level) lowest = obstacle;
    }
  };

  // Follows the code from `address` without taking any branch; their targets are left in `walk`.
  bool ReachesExit(uint64_t address, Walk& walk) {
    using enum Instruction::Flow;
    while (walk.visited.insert(address).second) {
      if (steps_ == program_limits::kPathSteps) return true;
      ++steps_;
      const std::optional<Instruction> instruction = code_.InstructionAt(address);
      if (!instruction || instruction->flow == kStop) return true;
      if (instruction->level > level_) {
        walk.Meet({instruction->level, instruction->mnemonic, address});
        return false;
      }
      if (instruction->flow == kJump) {
        if (!instruction->target) return true;
        address = *instruction->target;
        continue;
      }
      if (instruction->flow == kBranch) walk.pending.push_back(*instruction->target);
      if (instruction->flow == kCall) {
        if (CallsExit(*instruction)) return true;
        if (const std::optional<Obstacle> obstacle = ObstacleInCallee(*instruction, walk.depth)) {
          walk.Meet(*obstacle);
          return false;
        }
      }
      address += instruction->size;
      if (MayStartFunction(address, instruction->flow == kCall)) return true;
    }
    return false;
  }

  std::optional<Obstacle> ObstacleInCallee(const Instruction& call, size_t depth) {
    return call.target ? Search(*call.target, depth + 1) : std::nullopt;
  }

  // A call into another file goes through a pointer, often by way of a stub that jumps through it.
  bool CallsExit(const Instruction& call) const {
    std::optional<uint64_t> pointer = call.pointer;
    if (call.target) {
      std::optional<Instruction> stub = code_.InstructionAt(*call.target);
      if (stub && stub->is_filler) stub = code_.InstructionAt(*call.target + stub->size);
      if (stub && stub->flow == Instruction::Flow::kJump) pointer = stub->pointer;
    }
    return pointer && startup_.exit_pointers.contains(*pointer);
  }

  // Code runs into the next function after a call that never returns. Where some starts are
  // unknown, the padding that usually comes before a function stands in for them.
  bool MayStartFunction(uint64_t address, bool follows_call) const {
    if (std::ranges::binary_search(code_.function_starts(), address)) return true;
    if (!follows_call || code_.has_unwind_table()) return false;
    const std::optional<Instruction> next = code_.InstructionAt(address);
    return next && next->is_filler;
  }

  const CodeMap& code_;
  const Startup& startup_;
  CpuLevel level_ = CpuLevel::kBaseline;
  size_t steps_ = 0;
  // Holds no obstacle for a function that has a path, or whose search is still under way.
  absl::flat_hash_map<uint64_t, std::optional<Obstacle>> searched_;
};

}  // namespace

InstructionHint JudgeEveryPath(const CodeMap& code, const Startup& startup) {
  InstructionHint hint;
  PathSearch search(code, startup);
  for (const Startup::Root& root : startup.roots) {
    while (const std::optional<Obstacle> obstacle = search.Search(root.address)) {
      hint = {obstacle->level,
              absl::StrCat("every path from ", root.name, " runs an instruction that needs ",
                           CpuLevelName(obstacle->level), ", such as ", obstacle->mnemonic,
                           " at 0x", absl::Hex(obstacle->address))};
      search.RaiseTo(obstacle->level);
    }
  }
  return hint;
}

}  // namespace nodefit::matcher
