// The part of ExplainReport that writes for a person.

#include <algorithm>
#include <map>
#include <set>
#include <tuple>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "extender/cli/reports/explain_report.h"
#include "extender/cli/reports/table.h"
#include "extender/decision/needs/examined_needs.h"
#include "matcher/base/text.h"

namespace nodefit::reports {
namespace {

std::string SomeNames(const std::vector<std::string>& names) {
  constexpr size_t kShown = 5;
  const size_t shown = std::min(kShown, names.size());
  return absl::StrCat(
      Printable(absl::StrJoin(names.begin(), names.begin() + shown, ", "), 2000),
      shown < names.size() ? absl::StrCat(" and ", names.size() - shown, " more") : "");
}

// Empty for an image that is checked in full.
const char* NoteOn(const decision::PodImage& image, const config::Config& config) {
  if (image.is_local) return "is never pulled, so no registry is asked what it needs";
  if (image.skipped() && !image.requirements.empty()) {
    return "is skipped by the config, so only its ImageRequirements apply";
  }
  if (image.skipped()) return "is skipped by the config";
  if (image.is_volume) return "is only mounted, so only its platform is checked";
  if (!image.looked_up) {
    return config.check_platform
               ? "has a specFile, so its platform is not checked and its registry "
                 "is not asked; lookUp: true changes that"
               : "";
  }
  if (image.state.needs == nullptr) return "";
  if (image.examination.state == decision::Examination::State::kDone) return "";
  if (!image.state.needs->HasSpec() && image.spec_file == nullptr && image.requirements.empty()) {
    return "has no compatibility spec";
  }
  return "";
}

bool HasUnjudgedCudaVariables(const decision::PodImage& image, const decision::PodNeeds& needs) {
  if (image.is_volume || image.state.needs == nullptr) return false;
  const auto is_its_need = [&](const matcher::Need& need) {
    return need.origin == matcher::Origin::kCuda && need.image == image.name;
  };
  return image.state.needs->HasCudaVariables() &&
         std::none_of(needs.needs.begin(), needs.needs.end(), is_its_need);
}

std::string NotesOn(const decision::Decision& decision, const cluster::View& view,
                    const std::vector<std::string>& warnings) {
  if (decision.needs().exempt) return "The Pod is exempt, by its namespace or priority class.\n";
  std::string notes;
  for (const decision::PodImage& image : decision.needs().images) {
    const absl::string_view note = NoteOn(image, *view.config);
    if (!note.empty()) absl::StrAppend(&notes, Printable(image.name), " ", note, ".\n");
    if (const std::string why = WhyNotExamined(image, view); !why.empty())
      absl::StrAppend(&notes, Printable(image.name), " is not examined: ", why, ".\n");
    if (HasUnjudgedCudaVariables(image, decision.needs())) {
      absl::StrAppend(&notes, Printable(image.name),
                      " has CUDA variables that were not judged. They count only in a container "
                      "that requests a GPU, and can be switched off.\n");
    }
  }
  for (const std::string& warning : warnings) absl::StrAppend(&notes, warning, ".\n");
  if (decision.passing() != decision.fitting()) {
    notes += "In Audit mode, the scheduler is still allowed to use unfit nodes.\n";
  }
  return notes;
}

// The scheduler's reason, unless the table below it says the same at greater length.
std::string ReasonAboveTable(const NodeFinding& finding) {
  const bool repeats =
      finding.kind == matcher::NameOf(matcher::Reason::kSpec) &&
      std::any_of(finding.terms.begin(), finding.terms.end(), [](const auto* each) {
        return each->second.joins_alternatives && !each->second.feature_is_absent;
      });
  return repeats && !finding.is_presumed ? "node(s) meet none of the alternatives below"
                                         : finding.reason;
}

std::string Details(const NodeFinding& finding) {
  std::string text;
  if (!finding.fits) absl::StrAppend(&text, "  ", ReasonAboveTable(finding), "\n");
  for (const auto* each : finding.sets) {
    const auto& [image, set] = *each;
    absl::StrAppend(&text, finding.fits ? "  matches set " : "  fails set ", set.name, " of ",
                    Printable(image, 400), set.description.empty() ? "" : ": ",
                    Printable(set.description, 1000), "\n");
  }
  for (const std::string& each : finding.unmet_preferences)
    absl::StrAppend(&text, "  scored lower: ", each, "\n");
  if (!finding.capabilities.empty())
    absl::StrAppend(&text, "  capabilities: ", absl::StrJoin(finding.capabilities, ", "), "\n");
  if (!finding.why_no_capabilities.empty())
    absl::StrAppend(&text, "  capabilities: none, because ", finding.why_no_capabilities, "\n");
  if (finding.terms.empty()) return text;
  std::vector<std::vector<std::string>> rows = {
      {"IMAGE", "SET", "RULE", "FEATURE", "NEEDS", "NODE HAS"}};
  std::set<std::string> hints;
  for (const auto* each : finding.terms) {
    const auto& [image, term] = *each;
    rows.push_back({OrDash(image), OrDash(term.sets), OrDash(term.rules), term.feature,
                    OrDash(term.needs), term.actual});
    if (!term.hint.empty())
      hints.insert(absl::StrCat("  hint for ", term.needs, ": ", term.hint, "\n"));
  }
  return text + FormatTable(rows, "  ") + absl::StrJoin(hints, "");
}

}  // namespace

std::string ExplainReport::Headline(const Palette& palette) const {
  const size_t fitting = matcher::Count(decision_.fitting());
  const size_t homes = matcher::Count(assessment_.homes());
  std::string verdict = absl::StrCat(fitting, " of ", rows_.size(), " nodes fit");
  if (subject_.on_every_node) {
    absl::StrAppend(&verdict, "; it targets ", matcher::Count(assessment_.eligible()),
                    ", of which ", matcher::Count(assessment_.unfit()), " do not fit");
  } else if (homes != fitting) {
    absl::StrAppend(&verdict, ", but the Pod can use ",
                    homes == 0 ? "none" : absl::StrCat("only ", homes));
  }
  return absl::StrCat(
      subject_.title, ": ", palette.Verdict(placeable(), verdict),
      subject_.path.empty() ? "" : absl::StrCat(" (", Printable(subject_.path), ")"), "\n");
}

std::string ExplainReport::PoolTable() const {
  const std::map<std::string, PoolCounts> pools = CountByPool();
  if (pools.size() == 1 && pools.begin()->first == cluster::kNoPool) return "";
  std::vector<std::vector<std::string>> rows = {{"POOL", "NODES", "FIT", "USABLE"}};
  for (const auto& [name, counts] : pools) {
    rows.push_back({name, absl::StrCat(counts.nodes), absl::StrCat(counts.fitting),
                    absl::StrCat(counts.homes)});
  }
  return "\n" + FormatTable(rows);
}

std::string ExplainReport::NodeTable() const {
  std::vector<std::vector<std::string>> rows = {
      {"NODE", "POOL", "FITS", "SCORE", "RULED OUT BY", "REASON"}};
  for (const auto& [node, finding, eligible] : rows_) {
    rows.push_back({node->name, std::string(cluster::PoolOf(*node)), finding->fits ? "yes" : "no",
                    absl::StrCat(finding->score), OrDash(subject_.placement.WhatRulesOut(*node)),
                    OrDash(finding->reason)});
  }
  return "\n" + FormatTable(rows);
}

std::string ExplainReport::Groups(bool all, const Palette& palette) const {
  struct Group {
    const NodeFinding* finding;
    std::vector<std::string> names;
  };
  std::vector<Group> groups;
  std::map<const NodeFinding*, size_t> positions;
  for (const Row& row : rows_) {
    const auto [position, is_new] = positions.try_emplace(row.finding, groups.size());
    if (is_new) groups.push_back({row.finding});
    groups[position->second].names.push_back(row.node->name);
  }
  // The best nodes come first and the unfit last. Among equals, the larger group comes first.
  const auto rank = [](const Group& group) {
    return std::tuple(group.finding->fits, group.finding->score, group.names.size());
  };
  std::stable_sort(groups.begin(), groups.end(),
                   [&](const Group& a, const Group& b) { return rank(a) > rank(b); });
  constexpr size_t kMostUnfitGroups = 10;
  std::string text;
  size_t unfit_groups = 0;
  size_t left_out = 0;
  for (const auto& [finding, names] : groups) {
    if (!all && !finding->fits && ++unfit_groups > kMostUnfitGroups) {
      left_out += names.size();
      continue;
    }
    absl::StrAppend(
        &text, "\n",
        palette.Verdict(finding->fits,
                        finding->fits ? absl::StrCat("Fit, score ", finding->score) : "Unfit"),
        " (", names.size(), "): ", SomeNames(names), "\n", Details(*finding));
  }
  if (left_out != 0)
    absl::StrAppend(&text, "\n", left_out,
                    " more nodes are unfit in other ways; -o wide lists them.\n");
  return text;
}

std::string ExplainReport::Exclusions(const Palette& palette) const {
  std::map<std::string, std::vector<std::string>> by_rule;
  std::vector<std::string> targeted_in_vain;
  for (const auto& [node, finding, eligible] : rows_) {
    if (finding->fits && !eligible)
      by_rule[subject_.placement.WhatRulesOut(*node)].push_back(node->name);
    if (!finding->fits && eligible && subject_.on_every_node)
      targeted_in_vain.push_back(node->name);
  }
  std::string text;
  for (const auto& [rule, names] : by_rule) {
    absl::StrAppend(&text, palette.Doubtful("Fit, but ruled out by " + rule), " (", names.size(),
                    "): ", SomeNames(names), "\n");
  }
  if (!targeted_in_vain.empty()) {
    absl::StrAppend(&text, palette.Bad("Targeted, but unfit"), " (", targeted_in_vain.size(),
                    "): ", SomeNames(targeted_in_vain), "\n");
  }
  return text.empty() ? "" : "\n" + text;
}

std::string ExplainReport::AsText(bool wide, const Palette& palette) const {
  const std::string notes = NotesOn(decision_, view_, Warnings());
  return absl::StrCat(Headline(palette), PoolTable(), wide ? NodeTable() : "",
                      Groups(wide, palette), Exclusions(palette), notes.empty() ? "" : "\n", notes);
}

}  // namespace nodefit::reports
