#include "extender/cli/draft/output.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <set>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "absl/strings/string_view.h"
#include "extender/cli/draft/rules.h"
#include "extender/images/entry_point/invocation.h"
#include "matcher/base/digest.h"
#include "matcher/doc/documents.h"
#include "matcher/doc/json.h"
#include "matcher/profile/evidence_json.h"

namespace nodefit::draft {
namespace {

// A JSON string is a YAML string too.
std::string YamlString(absl::string_view text) { return doc::ToJson(doc::Value::String(text)); }

std::string SetOf(absl::string_view description, bool is_best, absl::string_view rules) {
  return absl::StrCat("- description: ", description, "\n", is_best ? "  weight: 100\n" : "",
                      "  rules:\n", Indented(rules));
}

std::string NodeInfoTerm(absl::string_view key, absl::string_view op, absl::string_view values) {
  return absl::StrCat("- feature: k8s.nodeinfo\n  matchExpressions:\n    ", key, ": {op: ", op,
                      ", value: [", values, "]}\n");
}

bool HasPreference(const PlatformDraft& draft) { return draft.preferred != draft.required; }

// `guard` is a rule that confines the sets to the platform's nodes, or empty. With `weighted`, the
// platform's best set has the highest weight. `strength` describes a set that stands alone.
std::string SetsOf(const PlatformDraft& draft, const std::string& guard, bool weighted,
                   absl::string_view strength = "required") {
  const auto rules = [&](const Demands& demands) {
    const std::string all = guard + RulesFor(demands, draft.findings.evidence);
    return all.empty() ? RulesForAnyNode() : all;
  };
  std::string sets;
  for (const uint32_t size :
       std::set{draft.required.max_page_size, draft.preferred.max_page_size}) {
    if (size != profile::kLargestPageSize) sets += PageSizeProbeSet(size);
  }
  if (HasPreference(draft)) {
    return absl::StrCat(sets, SetOf("preferred, on hints", true, rules(draft.preferred)),
                        SetOf("fallback", false, rules(draft.required)));
  }
  return sets + SetOf(draft.required.empty() ? "no needs found" : strength, weighted,
                      rules(draft.required));
}

std::string Heading(const ImageDraft& draft) {
  const std::string name = draft.reference.ToString();
  return Comment(absl::StrCat("Drafted by nodefit from ", name)) +
         (draft.reference.digest.empty() ? Comment("at " + draft.digest) : "");
}

std::string NotesOf(const matcher::Platform& platform, const PlatformDraft& draft) {
  std::string comments;
  for (const std::string& note : draft.findings.notes) {
    comments += Comment(absl::StrCat(platform.ToString(), ": ", note));
  }
  return comments;
}

std::string AllNotesOf(const ImageDraft& draft) {
  std::string comments;
  for (const auto& [platform, each] : draft.platforms) comments += NotesOf(platform, each);
  return comments;
}

// A spec cannot name its platforms, so each one's sets test the node's architecture.
std::string SetsOfAllPlatforms(const ImageDraft& draft) {
  if (draft.NeedsNothing()) return SetsOf({}, "", false);
  if (draft.platforms.size() == 1 && !draft.has_other_platforms) {
    return SetsOf(draft.platforms.begin()->second, "", false);
  }
  const bool weighted = std::any_of(draft.platforms.begin(), draft.platforms.end(),
                                    [](const auto& each) { return HasPreference(each.second); });
  std::string sets;
  std::vector<std::string> with_needs;
  for (const auto& [platform, each] : draft.platforms) {
    if (each.preferred.empty()) continue;
    with_needs.push_back(platform.architecture);
    sets +=
        SetsOf(each,
               absl::StrCat("- name: ", platform.architecture, " node\n  matchFeatures:\n",
                            Indented(NodeInfoTerm("architecture", "In", platform.architecture))),
               weighted);
  }
  // Only Linux platforms have needs.
  std::string others = "- name: another platform\n  matchAny:\n";
  for (const std::string& term :
       {NodeInfoTerm("architecture", "NotIn", absl::StrJoin(with_needs, ", ")),
        NodeInfoTerm("operatingSystem", "NotIn", "linux")}) {
    absl::StrAppend(&others, "  - matchFeatures:\n", Indented(Indented(term)));
  }
  return sets + SetOf("other platforms", weighted, others);
}

constexpr absl::string_view kSecondObjectSuffix = "-hints";

// What sets one of an image's ImageRequirements apart from the others.
struct DraftedObject {
  std::string name;
  std::string comments;
  std::string platform;  // Empty if it speaks of all.
  bool presumed = false;
  std::string sets = SetsOf({}, "", false);
};

std::string TextOf(const ImageDraft& draft, const DraftedObject& object) {
  return absl::StrCat(
      "---\n", Heading(draft), object.comments,
      "apiVersion: nodefit.io/v1alpha1\nkind: ImageRequirement\nmetadata:\n  name: ", object.name,
      "\n", draft.ns.empty() ? "" : absl::StrCat("  namespace: ", YamlString(draft.ns), "\n"),
      "  labels: {", kDraftedLabel, ": \"true\"}\nspec:\n  images: [",
      YamlString(draft.reference.ToString()), "]\n",
      object.platform.empty() ? "" : absl::StrCat("  platforms: [", object.platform, "]\n"),
      object.presumed ? "  strength: Presumed\n" : "", "  compatibilities:\n",
      Indented(object.sets));
}

std::vector<DraftedObject> ObjectsOf(const ImageDraft& image, const matcher::Platform& platform,
                                     const PlatformDraft& draft) {
  std::vector<DraftedObject> objects;
  const auto add = [&](bool presumed, const Demands& needed, const Demands& best) {
    if (best.empty()) return;
    const bool is_first = objects.empty();
    objects.push_back({absl::StrCat(NameOfRequirement(image.reference, platform.architecture),
                                    is_first ? "" : kSecondObjectSuffix),
                       is_first ? NotesOf(platform, draft) : "", platform.ToString(), presumed,
                       SetsOf({.required = needed, .preferred = best, .findings = draft.findings},
                              "", false, presumed ? "presumed, on hints" : "required")});
  };
  add(/*presumed=*/false, draft.required,
      Demands::Both(draft.required, draft.preferred.Beyond(draft.presumed)));
  const Demands hints = draft.presumed.Beyond(draft.required);
  add(/*presumed=*/true, hints, hints);
  return objects;
}

// A spec has no strength, and whoever attaches it should know what that leaves open.
std::string CautionOnHints(const ImageDraft& draft) {
  const bool has_hints =
      std::any_of(draft.platforms.begin(), draft.platforms.end(),
                  [](const auto& each) { return each.second.presumed != each.second.required; });
  if (!has_hints) return "";
  return Comment(
             "This spec only prefers what the hints ask for, so a node without it still fits.") +
         Comment("Draft with --trust-hints to require it, or with -o requirement to presume it.");
}

}  // namespace

std::string SpecText(const ImageDraft& draft) {
  return absl::StrCat(Heading(draft), AllNotesOf(draft), CautionOnHints(draft),
                      "version: v1alpha1\ncompatibilities:\n", SetsOfAllPlatforms(draft));
}

std::string RequirementsText(const ImageDraft& draft) {
  std::string text;
  std::set<std::string> outdated = draft.earlier_objects;
  for (const auto& [platform, each] : draft.platforms) {
    for (const DraftedObject& object : ObjectsOf(draft, platform, each)) {
      text += TextOf(draft, object);
      outdated.erase(object.name);
    }
  }
  for (const std::string& name : outdated) {
    text += TextOf(
        draft,
        {name, Comment("This empties an object of an earlier draft. It may then be deleted.")});
  }
  if (!text.empty()) return text;
  return TextOf(draft, {NameOfRequirement(draft.reference, ""), AllNotesOf(draft)});
}

std::vector<std::string> PossibleObjectNames(const ImageDraft& draft) {
  std::vector<std::string> names;
  for (const auto& [platform, each] : draft.platforms) {
    if (platform.os != "linux") continue;
    const std::string first = NameOfRequirement(draft.reference, platform.architecture);
    names.insert(names.end(), {first, absl::StrCat(first, kSecondObjectSuffix)});
  }
  return names;
}

std::string NameOfRequirement(const matcher::Reference& image, const std::string& architecture) {
  // With the rest and a second object's suffix, the name is at most 63 characters long, and so can
  // be a label's value too.
  constexpr size_t kLongestStem = 40;
  constexpr size_t kHashDigits = 10;
  std::string stem = absl::AsciiStrToLower(
      absl::StrCat(entry_point::BaseName(image.path), " ", image.tag).substr(0, kLongestStem));
  std::replace_if(
      stem.begin(), stem.end(), [](char c) { return !absl::ascii_isalnum(c); }, ' ');
  std::vector<std::string> parts =
      absl::StrSplit(absl::StrCat(stem, " ", architecture), ' ', absl::SkipEmpty());
  parts.push_back(Sha256(image.ToString()).substr(0, kHashDigits));
  return absl::StrJoin(parts, "-");
}

doc::Value DraftsAsValue(const Drafts& drafts) {
  using doc::Value;
  Value images = Value::List();
  for (const ImageDraft& draft : drafts.images) {
    Value platforms = Value::List();
    for (const auto& [platform, each] : draft.platforms) {
      const Value findings = FindingsAsValue(each.findings);
      platforms.Append(Value::Map()
                           .SetText("platform", platform.ToString())
                           .Set("required", DemandsAsValue(each.required))
                           .Set("presumed", DemandsAsValue(each.presumed))
                           .Set("preferred", DemandsAsValue(each.preferred))
                           .Set("evidence", findings["evidence"])
                           .Set("notes", findings["notes"]));
    }
    images.Append(Value::Map()
                      .SetText("image", draft.reference.ToString())
                      .SetText("namespace", draft.ns)
                      .SetText("digest", draft.digest)
                      .Set("platforms", std::move(platforms))
                      .Set("spec", doc::ParseDocument(SpecText(draft), "").value_or(Value())));
  }
  return Value::Map()
      .Set("images", std::move(images))
      .Set("failures", Value::Strings(drafts.failures))
      .Set("leftOut", Value::Strings(drafts.left_out));
}

}  // namespace nodefit::draft
