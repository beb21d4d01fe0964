#pragma once

#include <cstdint>
#include <set>
#include <string>
#include <vector>

#include "matcher/elf/cpu_level.h"
#include "matcher/elf/gpu_targets.h"

namespace nodefit::profile {

inline constexpr uint32_t kLargestPageSize = 65536;

// What programs ask of a node. By default, nothing.
struct Demands {
  // What a node needs in order to run both, and what either of the two needs at the least.
  static Demands Both(const Demands& a, const Demands& b);
  static Demands Shared(const Demands& a, const Demands& b);

  // What this asks of a node that is known to meet `met`.
  Demands Beyond(const Demands& met) const;
  // Each thing that it asks, by itself.
  std::vector<Demands> Parts() const;

  bool empty() const { return *this == Demands(); }
  bool HasGpuCode() const { return !sass.empty() || !ptx.empty(); }
  bool operator==(const Demands& other) const = default;

  std::string architecture;  // That of a program, as Go names it; or empty.
  matcher::CpuLevel level = matcher::CpuLevel::kBaseline;
  bool arm64_atomics = false;
  uint32_t max_page_size = kLargestPageSize;
  // An NVIDIA GPU must be able to run some of this code. Libraries are often linked and never
  // called, so both ways of combining demands take the union.
  std::set<matcher::NvidiaTarget> sass;
  std::set<matcher::NvidiaTarget> ptx;
  bool huge_pages = false;
  bool rdma = false;
};

// From the strongest to the weakest.
enum class Strength : uint8_t {
  kHard,        // The container cannot start without it.
  kHint,        // It probably cannot.
  kPreference,  // It can, but probably works better with it. This never becomes a requirement.
};

// Its texts are safe to print on one line.
struct Evidence {
  bool operator==(const Evidence& other) const = default;

  Strength strength = Strength::kHint;
  Demands demands;
  std::string file;
  std::string reason;
};

// What the files of one platform's image say about one command.
struct Findings {
  // All that the evidence of this strength or more asks for.
  Demands DownTo(Strength weakest) const;
  // These leave out what is already there, and notes past a limit.
  void Add(Evidence item);
  void Note(std::string text);
  bool operator==(const Findings& other) const = default;

  std::vector<Evidence> evidence;
  std::vector<std::string> notes;  // What was followed, and what could not be. Safe to print.
};

}  // namespace nodefit::profile
