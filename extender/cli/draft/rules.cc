#include "extender/cli/draft/rules.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <set>

#include "absl/functional/function_ref.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "matcher/base/text.h"
#include "matcher/elf/cpu_level.h"

namespace nodefit::draft {
namespace {

using matcher::CpuLevel;

// The flags, and not X86_64_V3, so that the spec also works with an NFD older than 0.19.
std::vector<std::string> FlagsOf(CpuLevel level) {
  std::string flags = "CX16 LAHF POPCNT SSE3 SSE4 SSE42 SSSE3";
  if (level >= CpuLevel::kAvx) flags += " AVX";
  if (level >= CpuLevel::kV3) flags += " AVX2 BMI1 BMI2 F16C FMA3 LZCNT MOVBE";
  if (level >= CpuLevel::kV4) flags += " AVX512F AVX512BW AVX512CD AVX512DQ AVX512VL";
  return SplitList(flags, ' ');
}

// A `matchFeatures` of one term. Each of `expressions` is a line such as "AVX: {op: Exists}".
std::string MatchFeature(absl::string_view feature, const std::vector<std::string>& expressions) {
  std::string yaml =
      absl::StrCat("matchFeatures:\n- feature: ", feature, "\n  matchExpressions:\n");
  for (const std::string& each : expressions) absl::StrAppend(&yaml, "    ", each, "\n");
  return yaml;
}

std::string MatchFlags(absl::string_view feature, std::vector<std::string> flags) {
  for (std::string& flag : flags) flag += ": {op: Exists}";
  return MatchFeature(feature, flags);
}

std::string ListItem(absl::string_view yaml) { return "- " + Indented(yaml).substr(2); }

// NFD publishes no kernel.enabledmodule where it cannot read the list of built-in modules.
// REQUIRES: the module's file is spelt as `name` is.
std::string MatchModule(const std::string& name) {
  return absl::StrCat("matchAny:\n", ListItem(MatchFlags("kernel.enabledmodule", {name})),
                      ListItem(MatchFlags("kernel.loadedmodule", {name})));
}

std::string NamedRule(absl::string_view name, absl::string_view body) {
  return ListItem(absl::StrCat("name: ", name, "\n", body));
}

std::string LargePagesVariable(uint32_t max_page_size) {
  return absl::StrCat("pages-over-", max_page_size >> 10, "k");
}

std::string MatchGpu(const Demands& demands) {
  const auto compare = [](const char* part, const char* op, int value) {
    return absl::StrCat("nvidia.com/gpu.compute.", part, ": {op: ", op, ", value: [\"", value,
                        "\"]}");
  };
  // A node without the label may have no GPU, and many programs that hold GPU code need none.
  std::string yaml = "matchAny:\n";
  const auto add = [&](const std::vector<std::string>& expressions) {
    yaml += ListItem(MatchFeature("k8s.label", expressions));
  };
  add({"nvidia.com/gpu.compute.major: {op: DoesNotExist}"});

  std::map<int, int> lowest_minor;  // By major.
  std::set<int> exact;
  std::optional<int> all_above_major;
  for (const auto* targets : {&demands.sass, &demands.ptx}) {
    for (const matcher::NvidiaTarget& target : *targets) {
      const int major = target.capability / 10;
      if (target.suffix == 'a') {
        exact.insert(target.capability);
        continue;
      }
      int& minor = lowest_minor.try_emplace(major, target.capability % 10).first->second;
      minor = std::min(minor, target.capability % 10);
      if (targets == &demands.ptx && target.suffix == 0 && !all_above_major)
        all_above_major = major;
    }
  }
  const auto is_covered = [&](int major) { return all_above_major && major > *all_above_major; };
  for (const auto& [major, minor] : lowest_minor) {
    if (!is_covered(major)) add({compare("major", "In", major), compare("minor", "Ge", minor)});
  }
  for (const int capability : exact) {
    if (is_covered(capability / 10)) continue;
    add({compare("major", "In", capability / 10), compare("minor", "In", capability % 10)});
  }
  if (all_above_major) add({compare("major", "Gt", *all_above_major)});
  return yaml;
}

// The strongest few pieces of evidence for which `supports` holds.
std::string EvidenceComments(const std::vector<Evidence>& evidence,
                             absl::FunctionRef<bool(const Demands&)> supports) {
  constexpr size_t kMostShown = 5;
  std::string comments;
  size_t count = 0;
  for (const Strength strength :
       {profile::Strength::kHard, profile::Strength::kHint, profile::Strength::kPreference}) {
    for (const Evidence& each : evidence) {
      if (each.strength != strength || !supports(each.demands) || ++count > kMostShown) continue;
      comments += Comment(absl::StrCat(
          strength == profile::Strength::kHard ? "Hard evidence: " : "Hint: ", each.file, ": ",
          each.reason));
    }
  }
  if (count > kMostShown) comments += Comment(absl::StrCat("And ", count - kMostShown, " more."));
  return comments;
}

}  // namespace

std::string Comment(absl::string_view text) {
  constexpr size_t kLongestComment = 1000;
  // YAML 1.1 ends a line at the first two of these, and refuses the others.
  return absl::StrCat(
      "# ",
      absl::StrReplaceAll(Printable(text, kLongestComment), {{"\u2028", "\\u2028"},
                                                             {"\u2029", "\\u2029"},
                                                             {"\uFEFF", "\\uFEFF"},
                                                             {"\uFFFE", "\\uFFFE"},
                                                             {"\uFFFF", "\\uFFFF"}}),
      "\n");
}

std::string Indented(absl::string_view yaml) {
  std::string indented;
  for (const absl::string_view line : absl::StrSplit(yaml, '\n', absl::SkipEmpty())) {
    absl::StrAppend(&indented, "  ", line, "\n");
  }
  return indented;
}

std::string RulesFor(const Demands& demands, const std::vector<Evidence>& evidence) {
  std::string yaml;
  const auto add = [&](absl::FunctionRef<bool(const Demands&)> supports, absl::string_view name,
                       absl::string_view body) {
    absl::StrAppend(&yaml, EvidenceComments(evidence, supports), NamedRule(name, body));
  };
  if (!demands.architecture.empty()) {
    add([](const Demands& each) { return !each.architecture.empty(); },
        "architecture of its programs",
        MatchFeature("k8s.label", {absl::StrCat("kubernetes.io/arch: {op: In, value: [\"",
                                                demands.architecture, "\"]}")}));
  }
  if (demands.level != CpuLevel::kBaseline) {
    add([&](const Demands& each) { return each.level >= demands.level; },
        matcher::CpuLevelName(demands.level), MatchFlags("cpu.cpuid", FlagsOf(demands.level)));
  }
  if (demands.arm64_atomics) {
    add([](const Demands& each) { return each.arm64_atomics; }, "Armv8.1 atomics",
        MatchFlags("cpu.cpuid", {"ATOMICS"}));
  }
  if (demands.max_page_size != profile::kLargestPageSize) {
    add([&](const Demands& each) { return each.max_page_size <= demands.max_page_size; },
        absl::StrCat("pages of at most ", demands.max_page_size >> 10, " KiB"),
        MatchFeature("rule.matched",
                     {LargePagesVariable(demands.max_page_size) + ": {op: DoesNotExist}"}));
  }
  if (demands.HasGpuCode()) {
    add([](const Demands& each) { return each.HasGpuCode(); }, "NVIDIA compute capability",
        MatchGpu(demands));
  }
  if (demands.huge_pages) {
    add([](const Demands& each) { return each.huge_pages; }, "huge pages",
        MatchFeature("memory.hugepages", {"enabled: {op: IsTrue}"}));
  }
  if (demands.rdma) {
    add([](const Demands& each) { return each.rdma; }, "RDMA", MatchModule("ib_uverbs"));
  }
  return yaml;
}

std::string RulesForAnyNode() {
  return absl::StrCat(
      Comment("A set needs a rule that tests something. These two hold on every node."),
      NamedRule("no needs", "vars: {needs: none}\n"),
      NamedRule("any node", MatchFlags("rule.matched", {"needs"})));
}

// A term on kernel.config fails where NFD could not read the kernel's config, even under
// DoesNotExist. A variable that is set only for large pages lets such a node pass.
// The first rule is what a rejected node is then said to lack.
std::string PageSizeProbeSet(uint32_t max_page_size) {
  std::vector<std::string> absent;
  std::string present = "matchAny:\n";
  for (uint32_t size = profile::kLargestPageSize; size > max_page_size; size /= 4) {
    const std::string option = absl::StrCat("ARM64_", size >> 10, "K_PAGES");
    absent.push_back(option + ": {op: DoesNotExist}");
    present += ListItem(MatchFeature("kernel.config", {option + ": {op: In, value: [\"y\"]}"}));
  }
  absl::StrAppend(&present, "vars: {", LargePagesVariable(max_page_size), ": \"true\"}\n");
  return absl::StrCat(
      Comment("This set matches no node. It notes large pages for the sets below, so that"),
      Comment("a node whose kernel config is unknown still fits them."),
      ListItem(absl::StrCat("description: page size\nrules:\n",
                            NamedRule("small pages", MatchFeature("kernel.config", absent)),
                            NamedRule("large pages", present))));
}

}  // namespace nodefit::draft
