#include "extender/examiner/profile_edits.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "matcher/doc/json.h"
#include "matcher/profile/profile_json.h"

namespace nodefit::examiner {
namespace {

using profile::ExaminedCommand;
using profile::Profile;

bool IsTooLarge(const Profile& profile) {
  return doc::ToJson(profile::ProfileAsObject(profile)).size() > kMaxProfileBytes;
}

bool HasUsedItsShare(const Profile& profile, const std::string& ns) {
  return std::cmp_greater_equal(std::ranges::count(profile.commands, ns, &ExaminedCommand::ns),
                                kCommandsPerNamespace);
}

// The position of the namespace's oldest command that is out of use.
std::optional<size_t> FindUnused(const Profile& profile, const std::string& ns,
                                 const std::vector<Job::Use>& uses) {
  for (size_t i = 0; i < profile.commands.size(); ++i) {
    const ExaminedCommand& each = profile.commands[i];
    const auto runs_it = [&each](const Job::Use& use) {
      return profile::CommandMatcher(*use.command).Matches(each.id);
    };
    if (each.ns == ns && std::ranges::none_of(uses, runs_it)) return i;
  }
  return std::nullopt;
}

}  // namespace

bool IsWorthExamining(const Profile& profile, const profile::Command& command,
                      const std::string& ns, const std::vector<Job::Use>& uses) {
  if (profile.phase == profile::Phase::kUnreadable &&
      profile.revision >= profile::kAnalysisRevision)
    return false;
  if (const ExaminedCommand* known = profile.Find(command))
    return known->revision < profile::kAnalysisRevision;
  return !profile.IsFullFor(ns) || FindUnused(profile, ns, uses);
}

void AddCommand(const profile::Command& command, ExaminedCommand found, const std::string& ns,
                const std::vector<Job::Use>& uses, Profile& profile) {
  found.ns = ns;
  if (ExaminedCommand* known = profile.Find(command)) {
    if (known->revision >= found.revision) return;
    for (profile::Finding& each : found.findings) {
      const auto same =
          std::ranges::find(known->findings, each.demands, &profile::Finding::demands);
      if (same != known->findings.end() && each.strength == profile::Strength::kHint)
        each.withdrawn_in = same->withdrawn_in;
    }
    *known = std::move(found);
    return;
  }
  if (HasUsedItsShare(profile, ns) || profile.IsFullFor(ns)) {
    const std::optional<size_t> unused = FindUnused(profile, ns, uses);
    if (!unused) {
      if (!profile.IsFullFor(ns)) profile.full_for.push_back(ns);
      return;
    }
    profile.commands.erase(profile.commands.begin() + static_cast<std::ptrdiff_t>(*unused));
    std::erase(profile.full_for, ns);
  }
  profile.commands.push_back(std::move(found));
  if (!IsTooLarge(profile)) return;
  profile.commands.pop_back();
  profile.full_for = {Profile::kEveryNamespace};
}

void AddRecord(profile::LookUpRecord record, Profile& profile) {
  std::vector<profile::LookUpRecord>& records = profile.look_ups;
  const auto same = std::ranges::find(records, record.key, &profile::LookUpRecord::key);
  if (same != records.end() && same->entry == record.entry) return;
  if (same != records.end()) records.erase(same);
  if (std::cmp_greater_equal(std::ranges::count(records, record.ns, &profile::LookUpRecord::ns),
                             kRecordsPerNamespace)) {
    records.erase(std::ranges::find(records, record.ns, &profile::LookUpRecord::ns));
  }
  // Records leave half of the room to commands, whose findings are needed at all times.
  size_t bytes = record.entry.size();
  for (const profile::LookUpRecord& each : records) bytes += each.entry.size();
  if (bytes > kMaxProfileBytes / 2) return;
  records.push_back(std::move(record));
  if (IsTooLarge(profile)) records.pop_back();
}

size_t Withdraw(const profile::Command& command, const profile::Machine& machine,
                const std::string& ns, Profile& profile) {
  ExaminedCommand* known = profile.Find(command);
  if (known == nullptr) return 0;
  size_t count = 0;
  for (profile::Finding& each : known->findings) {
    if (each.strength != profile::Strength::kHint || machine.Meets(each.demands) ||
        std::ranges::count(each.withdrawn_in, ns) != 0) {
      continue;
    }
    each.withdrawn_in.push_back(ns);
    ++count;
  }
  return count;
}

}  // namespace nodefit::examiner
