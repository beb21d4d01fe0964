#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "extender/examiner/job.h"
#include "matcher/profile/machine.h"
#include "matcher/profile/profile.h"

// The changes that the examiner makes to a profile, within each namespace's share of it.
namespace nodefit::examiner {

inline constexpr size_t kCommandsPerNamespace = 16;
inline constexpr size_t kRecordsPerNamespace = 8;
// Of a profile's JSON. The API server stores 1.5 MiB at most.
inline constexpr size_t kMaxProfileBytes = size_t{768} << 10;

// Whether it has not been examined by this release, and `ns` may have it added. Room is made by
// dropping commands of that namespace which none of `uses` runs.
bool IsWorthExamining(const profile::Profile& profile, const profile::Command& command,
                      const std::string& ns, const std::vector<Job::Use>& uses);

// Adds what was `found` for `command`, or else notes that `ns` has no room left.
void AddCommand(const profile::Command& command, profile::ExaminedCommand found,
                const std::string& ns, const std::vector<Job::Use>& uses,
                profile::Profile& profile);

// Replaces the record of that key, or else the oldest of its namespace if that has no room left.
void AddRecord(profile::LookUpRecord record, profile::Profile& profile);

// Withdraws, for `ns` alone, the hints of `command` that `machine` fails. Returns how many.
size_t Withdraw(const profile::Command& command, const profile::Machine& machine,
                const std::string& ns, profile::Profile& profile);

}  // namespace nodefit::examiner
