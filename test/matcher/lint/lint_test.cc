#include "matcher/lint/lint.h"

#include "absl/strings/str_cat.h"
#include "gmock/gmock.h"
#include "test/support/fixtures.h"

namespace nodefit::matcher {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

std::vector<std::string> LintLines(const std::string& spec) {
  std::vector<std::string> lines;
  for (const Finding& each : LintSpec(spec)) {
    lines.push_back(absl::StrCat(
        each.place.line, ":", each.place.column,
        each.severity == Finding::Severity::kError ? " error " : " warning ", each.message));
  }
  return lines;
}

std::string TermOn(absl::string_view feature, absl::string_view expressions) {
  return absl::StrCat("{feature: ", feature, ", matchExpressions: {", expressions, "}}");
}

std::string LintRules(absl::string_view rules) {
  return absl::StrCat("{version: v1alpha1, compatibilities: [{rules: [", rules, "]}]}");
}

TEST(Lint, WarnsOnceOfEachSlipAndSaysWhatToWrite) {
  const auto major = [](absl::string_view test) {
    return TermOn("kernel.version", absl::StrCat("major: ", test));
  };
  for (
      const auto& [terms, warning] : std::vector<std::pair<std::string, std::string>>{
          {TermOn("kernel.confg", "A: {op: Exists}"),
           "4:31 warning unknown feature \"kernel.confg\"; did you mean \"kernel.config\"?"},
          {TermOn("acme.widgets", "a: {op: Exists}"), "a vendor's tool"},
          {TermOn("pci.device", "vendr: {op: Exists}"), "did you mean \"vendor\"?"},
          {TermOn("kernel.config", "CONFIG_VFIO: {op: Exists}"), "write \"VFIO\""},
          {"{feature: kernel.config, matchName: {op: In, value: [CONFIG_A]}}", "write \"A\""},
          {TermOn("pci.device", "vendor: {op: In, value: ['0x15b3']}"), "write \"15b3\""},
          {TermOn("pci.device", "device: {op: NotIn, value: [10DE]}"), "write \"10de\""},
          {TermOn("pci.device", "class: {op: In, value: ['0x020000']}"), "write \"0200\""},
          {TermOn("pci.device", "class: {op: In, value: ['02']}"), "use InRegexp"},
          {TermOn("usb.device", "vendor: {op: InRegexp, value: [^1D]}"), "write \"^1d\""},
          {TermOn("cpu.cpuid", "avx2: {op: Exists}"), "write \"AVX2\""},
          {TermOn("cpu.cpuid", "avx512_vnni: {op: Exists}"), "write \"AVX512VNNI\""},
          {TermOn("cpu.cpuid", "FMA: {op: Exists}"), "write \"FMA3\""},
          {TermOn("cpu.cpuid", "AVX-512F: {op: Exists}"), "write \"AVX512F\""},
          {TermOn("cpu.cpuid", "AVX512: {op: Exists}"), "did you mean \"AVX512F\"?"},
          {TermOn("cpu.cpuid", "sse4.2: {op: Exists}"), "write \"SSE42\""},
          {TermOn("cpu.cpuid", "sse4.1: {op: Exists}"), "write \"SSE4\""},
          {TermOn("cpu.cpuid", "AES-NI: {op: Exists}"), "write \"AESNI\""},
          {TermOn("cpu.cpuid", "CMPXCHG16B: {op: Exists}"), "write \"CX16\""},
          {TermOn("cpu.cpuid", "aes: {op: Exists}"), "\"AESNI\" on x86-64, or \"AES\" on arm64"},
          {TermOn("cpu.cpuid", "amd64/v2: {op: Exists}"), "write \"X86_64_V2\""},
          {TermOn("cpu.cpuid", "v4: {op: Exists}"), "write \"X86_64_V4\""},
          {TermOn("cpu.cpuid", "X86_64_V5: {op: Exists}"), "X86_64_V1 to X86_64_V4"},
          {TermOn("cpu.cpuid", "armv8.2-a: {op: Exists}"), "no Arm levels"},
          {TermOn("cpu.cpuid", "FEAT_DotProd: {op: Exists}"), "write \"ASIMDDP\" on arm64"},
          {TermOn("cpu.cpuid", "SVEBITPREM: {op: Exists}"), "did you mean \"SVEBITPERM\"?"},
          {TermOn("cpu.cpuid", "vsx: {op: Exists}"), "write \"VSX\""},
          {"{feature: cpu.cpuid, matchName: {op: In, value: [lse]}}", "write \"ATOMICS\""},
          {TermOn("cpu.model", "vendor_id: {op: In, value: [GenuineIntel]}"), "write \"Intel\""},
          {TermOn("kernel.config", "vfio: {op: Exists}"), "write \"VFIO\""},
          {TermOn("system.osrelease", "id: {op: Exists}"), "write \"ID\""},
          {TermOn("kernel.loadedmodule", "NVIDIA: {op: Exists}"), "write \"nvidia\""},
          {TermOn("kernel.loadedmodule", "nvidia.ko: {op: Exists}"), "write \"nvidia\""},
          {TermOn("memory.hugepages", "hugepages-1G: {op: Exists}"), "hugepages-1Gi"},
          {TermOn("storage.block", "rotational: {op: IsFalse}"), "\"1\" or \"0\""},
          {TermOn("k8s.nodeinfo", "kubeletversion: {op: Exists}"), "\"kubeletVersion\""},
          {TermOn("k8s.nodeinfo", "architecture: {op: In, value: [x86_64]}"), "write \"amd64\""},
          {major("{op: Ge, value: [5]}, minor: {op: Ge, value: [10]}"), "whatever the major"},
          {major("{op: Ge, value: [5]}") + "," +
               TermOn("kernel.version", "minor: {op: Ge, value: [10]}"),
           "6.0 would count as older than 5.10"},
          {major("{op: In, value: [5, 6]}, minor: {op: Lt, value: [4]}"), "whatever the major"},
          {major(
               "{op: In, value: [5]}, minor: {op: Ge, value: [4]}, revision: {op: Ge, value: [9]}"),
           "revision is compared whatever the minor"},
          {TermOn("system.osrelease",
                  "VERSION_ID.major: {op: Ge, value: [8]}, VERSION_ID.minor: {op: Gt, value: [5]}"),
           "VERSION_ID.minor is compared whatever the major"},
          {TermOn("k8s.label", "a/fwMajor: {op: Le, value: [2]}, a/fwMinor: {op: Le, value: [3]}"),
           "whatever the major"},
          {TermOn("k8s.label",
                  "nvidia.com/gpu.compute.major: {op: Ge, value: ['7.5'], type: version}"),
           "is a single number"},
          {major("{op: Ge, value: ['5.10'], type: version}"), "is a single number"},
          {TermOn("kernel.loadedmodule", "vfio: {op: Exists}, ice: {op: Exists}"),
           "kernel.enabledmodule"},
          {TermOn("gardener.capability", "network: {op: Exists}"), "NAME=VALUE"},
          {TermOn("kernel.loadedmodule", "nvidia-uvm: {op: Exists}"), "write \"nvidia_uvm\""},
          {TermOn("kernel.enabledmodule", "ice: {op: Exists}"), "accept kernel.loadedmodule too"},
          {TermOn("pci.device", "class: {op: In, value: [0200]}"), "respells it; write \"0200\""},
          {TermOn("kernel.config", "A: {op: In, value: [y, m]}"), "a boolean and respells it"},
          {TermOn("system.osrelease", "VERSION_ID: {op: In, value: [5.10]}"), "write \"5.10\""},
          {major("{op: Ge, value: '6'}"), "write [\"6\"]"},
          {major("{op: In, value: [6], type: version}"), "has no effect"},
          {TermOn("kernel.version", "full: {op: Ge, value: ['6.1'], type: version}"), "NFD cannot"},
          {TermOn("kernel.version", "full: {op: Ge, value: [6]}"), "no whole number"},
          {TermOn("cpu.cpuid", "AVX: {op: IsTrue}"), "a flag has no value"},
          {TermOn("kernel.config", "A: {op: IsTrue}"), "\"y\", \"m\" or absent"},
          {"{feature: cpu.cpuid, matchName: {op: DoesNotExist}}", "can never match"},
          {TermOn("rule.matched", "a: {op: Exists}"), "before the first rule"},
          {major("{op: GtLt, value: [5, 6]}"), "no node has major strictly between 5 and 6"},
          {major("{op: Gt, value: [5]}") + "," + major("{op: Lt, value: [6]}"),
           "major>5 and major<6"},
          {major("{op: In, value: [5]}") + "," + major("{op: In, value: [6]}"), "use matchAny"},
          {major("{op: Exists}") + "," + major("{op: DoesNotExist}"), "can never match"},
          {TermOn("kernel.version", "major: {}, minor: {op: Exists}"), "without op always holds"},
          {"{feature: cpu.cpuid}", "always matches"},
          {"", "always matches"},
      }) {
    EXPECT_THAT(LintLines(test::SpecOfTerms(terms)), ElementsAre(HasSubstr(warning))) << terms;
  }
}

TEST(Lint, LeavesSoundTermsAlone) {
  for (const std::string& terms : {
           TermOn("cpu.cpuid", "AES: {op: Exists}, AVX10_VERSION: {op: Ge, value: [1]}"),
           TermOn("cpu.cpuid", "X86_64_V3: {op: Exists}, SSE4: {op: Exists}, SVE2: {op: Exists}"),
           TermOn("cpu.cpuid", "VSX: {op: Exists}, ARCH_3_00: {op: Exists}, VXE2: {op: Exists}"),
           TermOn("kernel.version", "major: {op: Ge, value: [5]}, minor: {op: Ge, value: [0]}"),
           TermOn("k8s.label", "a.major: {op: Ge, value: [5]}, b.minor: {op: Ge, value: [1]}"),
           TermOn("k8s.label", "a.minor: {op: Ge, value: ['1.29'], type: version}"),
           TermOn("kernel.loadedmodule", "nvidia_uvm: {op: Exists}"),
           TermOn("kernel.config", "SCSI_DC395x: {op: Exists}"),
           TermOn("kernel.version", "major: {op: In, value: [5]}, minor: {op: Ge, value: [10]}"),
           TermOn("system.osRelease", "VERSION_ID: {op: In, value: [9.4, 12, '5.10']}"),
           TermOn("usb.device",
                  "class: {op: In, value: [0e]}, device: {op: InRegexp, value: ['(?i)A']}"),
           TermOn("pci.device", "vendor: {op: In, value: [8086]}") + "," +
               TermOn("pci.device", "vendor: {op: In, value: [10de]}"),
           TermOn("k8s.label", "v: {op: Gt, value: ['1.2'], type: version}") + "," +
               TermOn("k8s.label", "v: {op: Lt, value: ['1.3'], type: version}"),
           TermOn("k8s.label", "v: {op: Lt, value: [0]}"),
       }) {
    EXPECT_THAT(LintLines(test::SpecOfTerms(terms)), testing::IsEmpty()) << terms;
  }
}

TEST(Lint, AsksForBothListsAndBothSpellingsOfAModule) {
  // `enabled` and `loaded` are what the two entries of a matchAny ask of a module's name.
  const auto lint = [](absl::string_view enabled, absl::string_view loaded) {
    return LintLines(LintRules(absl::StrCat(
        "{matchAny: [{matchFeatures: [{feature: kernel.enabledmodule, matchName: {", enabled,
        "}}]}, {matchFeatures: [{feature: kernel.loadedmodule, matchName: {", loaded, "}}]}]}")));
  };
  for (const char* test : {"op: In, value: [xt_MASQUERADE, '8250', ib_uverbs]",
                           "op: InRegexp, value: ['^mlx5[-_][a-z]+', '(?-i)ice']"}) {
    EXPECT_THAT(lint(test, test), testing::IsEmpty()) << test;
  }
  const char* vfio = "op: In, value: [vfio_pci]";
  EXPECT_THAT(lint("op: In, value: [vfio_pci, vfio-pci]", vfio), testing::IsEmpty());
  EXPECT_THAT(lint(vfio, vfio), ElementsAre(HasSubstr("NFD up to 0.19 spells it \"vfio-pci\"")));
  EXPECT_THAT(lint("op: In, value: [vfio-pci]", vfio), ElementsAre(HasSubstr("\"vfio_pci\" too")));
  const char* family = "op: InRegexp, value: [^dm_]";
  EXPECT_THAT(lint(family, family), ElementsAre(HasSubstr("write \"^dm[-_]\"")));
  EXPECT_THAT(lint("op: In, value: [ice]", "op: In, value: [efa]"),
              ElementsAre(HasSubstr("accept kernel.loadedmodule too"),
                          HasSubstr("accept kernel.enabledmodule too")));
}

TEST(Lint, FollowsVariablesAndAlternatives) {
  const std::string reader =
      "{matchFeatures: [" + TermOn("rule.matched", "fast: {op: IsTrue}") + "]}";
  const std::string has_avx = "matchFeatures: [" + TermOn("cpu.cpuid", "AVX: {op: Exists}") + "]";
  const auto after = [&](absl::string_view output) {
    return LintLines(LintRules(absl::StrCat("{", output, ", ", has_avx, "}, ", reader)));
  };
  EXPECT_THAT(after("vars: {fast: 'true'}"), testing::IsEmpty());
  EXPECT_THAT(after("varsTemplate: a=b"), testing::IsEmpty());
  EXPECT_THAT(after("varsTemplate: '{{range .cpu.cpuid}}{{.Name.x}}=1{{end}}'"),
              testing::IsEmpty());
  for (const char* source : {"n={{len .cpu.flags}}", "{{with 1}}{{$.cpu.flags}}{{end}}",
                             "{{with 0}}{{else}}{{.cpu.flags}}{{end}}"}) {
    EXPECT_THAT(after(absl::StrCat("varsTemplate: '", source, "'")),
                ElementsAre(HasSubstr("reads .cpu.flags")));
  }
  EXPECT_THAT(after("vars: {fasst: 'true'}"), ElementsAre(HasSubstr("did you mean \"fasst\"?")));
  EXPECT_THAT(after("labels: {fast: 'true'}"), ElementsAre(HasSubstr("does not count labels")));
  EXPECT_THAT(LintLines(LintRules("{matchAny: [{}, {" + has_avx + "}]}")),
              ElementsAre(HasSubstr("matchAny always holds")));
  EXPECT_THAT(LintLines(LintRules("{" + has_avx + ", matchAny: [{matchFeatures: [" +
                                  TermOn("cpu.cpuid", "AVX: {op: DoesNotExist}") + "]}]}")),
              ElementsAre(HasSubstr("no node has AVX and without AVX")));
}

TEST(Lint, FollowsAVersionAcrossRulesAndAlternatives) {
  const auto needs = [](absl::string_view expressions) {
    return "matchFeatures: [" + TermOn("kernel.version", expressions) + "]";
  };
  const std::string any_major = needs("major: {op: Ge, value: [5]}");
  const std::string minor = needs("minor: {op: Ge, value: [10]}");
  for (const std::string& rules : {absl::StrCat("{", any_major, "}, {", minor, "}"),
                                   absl::StrCat("{", any_major, ", matchAny: [{", minor, "}]}"),
                                   absl::StrCat("{", minor, ", matchAny: [{", any_major, "}]}")}) {
    EXPECT_THAT(LintLines(LintRules(rules)), ElementsAre(HasSubstr("whatever the major"))) << rules;
  }
  EXPECT_THAT(LintLines(LintRules(absl::StrCat(
                  "{", any_major, ", matchAny: [{", needs("major: {op: Gt, value: [5]}"), "}, {",
                  needs("major: {op: In, value: [5]}, minor: {op: Ge, value: [10]}"), "}]}"))),
              testing::IsEmpty());
}

TEST(Lint, WarnsOfASetThatOnlyPreparesVariables) {
  const auto two_sets = [](absl::string_view first_rules, absl::string_view second_keys,
                           absl::string_view op = "IsTrue") {
    return LintLines(absl::StrCat("{version: v1alpha1, compatibilities: [{rules: [", first_rules,
                                  "]}, {", second_keys, "rules: [{matchFeatures: [",
                                  TermOn("rule.matched", absl::StrCat("a: {op: ", op, "}")),
                                  "]}]}]}"));
  };
  const std::string has_avx = "matchFeatures: [" + TermOn("cpu.cpuid", "AVX: {op: Exists}") + "]";
  const std::string helper = "{vars: {a: 'true'}, " + has_avx + "}";
  EXPECT_THAT(two_sets(helper, ""), ElementsAre(HasSubstr("makes a node fit by itself")));
  EXPECT_THAT(two_sets("{varsTemplate: a=true, " + has_avx + "}", ""),
              ElementsAre(HasSubstr("makes a node fit by itself")));
  EXPECT_THAT(two_sets("{vars: {a: 'true'}}", "weight: 1, "),
              ElementsAre(HasSubstr("every node fits")));
  EXPECT_THAT(two_sets(helper, "weight: 1, "), testing::IsEmpty());
  EXPECT_THAT(two_sets(helper, "", "DoesNotExist"), testing::IsEmpty());
  EXPECT_THAT(two_sets(helper + ", {" + has_avx + "}", ""), testing::IsEmpty());
}

TEST(Lint, ReportsErrorsWithTheirPlaces) {
  EXPECT_THAT(LintLines("version: v1alpha1\na: b: c\n"),
              ElementsAre(testing::StartsWith("2:5 error ")));
  EXPECT_THAT(LintLines("a: \xFF"), ElementsAre(testing::StartsWith("0:0 error line 1")));
  EXPECT_THAT(LintLines(test::SpecOfTerms("{feature: nope, matchExpression: {}}")),
              ElementsAre(HasSubstr("error unknown key")));
}

}  // namespace
}  // namespace nodefit::matcher
