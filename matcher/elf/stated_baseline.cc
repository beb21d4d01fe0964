#include "matcher/elf/stated_baseline.h"

#include <algorithm>
#include <array>
#include <vector>

#include "absl/strings/str_split.h"

namespace nodefit::matcher {
namespace {

// The list of features follows `start`, and ends with `end`.
struct Message {
  const char* by;
  const char* section;
  absl::string_view start;
  char end;
};

constexpr Message kGraalVm = {"GraalVM", ".data",
                              "the following CPU features that are required by the image: [", ']'};
constexpr Message kNumPy = {"NumPy", ".rodata", "NumPy was built with baseline optimizations: \n(",
                            ')'};

// A level is claimed for the feature that only its CPUs have, in each maker's spelling.
struct Mark {
  absl::string_view feature;
  CpuLevel level;
};
constexpr auto kMarks = std::to_array<Mark>({{"SSE4_2", CpuLevel::kV2},
                                             {"SSE42", CpuLevel::kV2},
                                             {"X86_V2", CpuLevel::kV2},
                                             {"AVX", CpuLevel::kAvx},
                                             {"AVX2", CpuLevel::kV3},
                                             {"X86_V3", CpuLevel::kV3},
                                             {"AVX512BW", CpuLevel::kV4},
                                             {"AVX512_SKX", CpuLevel::kV4},
                                             {"X86_V4", CpuLevel::kV4}});

StatedBaseline ReadMessage(const ElfFile& file, const Message& message) {
  constexpr size_t kLongestList = 2048;
  const ElfFile::Section* section = file.FindSection(message.section);
  absl::string_view text = section != nullptr ? SearchedPartOf(section->bytes) : "";
  const size_t start = text.find(message.start);
  if (start == absl::string_view::npos) return {};
  text = text.substr(start + message.start.size(), kLongestList);
  StatedBaseline stated{.by = message.by};
  for (const absl::string_view feature :
       absl::StrSplit(text.substr(0, text.find(message.end)), absl::ByAnyChar(", "))) {
    stated.arm64_atomics |= feature == "LSE";
    for (const Mark& mark : kMarks) {
      if (mark.feature == feature) stated.level = std::max(stated.level, mark.level);
    }
  }
  return stated;
}

}  // namespace

StatedBaseline ReadStatedBaseline(const ElfFile& file) {
  if (file.FindSection(".svm_heap") != nullptr) return ReadMessage(file, kGraalVm);
  if (file.NamesSymbol("PyInit__multiarray_umath")) return ReadMessage(file, kNumPy);
  return {};
}

}  // namespace nodefit::matcher
