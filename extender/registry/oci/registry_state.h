#pragma once

#include <map>
#include <set>
#include <string>
#include <utility>

#include "absl/status/status.h"
#include "absl/time/time.h"
#include "matcher/base/mutex.h"

namespace nodefit::oci {

// What look-ups learn about registries and share: tokens, requests to slow down, and what is dead.
// Thread-safe.
//
// An `identity` is a host with one credential, so that what happens to one credential never
// touches another. A `target` is a host or one of its repositories. Each has a circuit breaker:
// while that is open, calls fail at once instead of waiting for an answer that will not come.
class RegistryState {
 public:
  // A breaker opens once this many parts of its target, repositories of a host or images of a
  // repository, have failed with no answer in between. One broken part, however often it is tried,
  // says little about the rest.
  static constexpr int kFailuresToOpen = 3;
  // Short, because while it lasts a registry that is back still counts as failing.
  static constexpr absl::Duration kLongestOpen = absl::Seconds(10);

  // Unavailable if the breaker is open, ResourceExhausted if the host has asked to be left alone.
  // An `urgent` call, for which a Pod waits, may be the first to try again before the time is up.
  absl::Status Admit(const std::string& target, const std::string& identity, absl::Time now,
                     bool urgent = false);
  void NoteAnswer(const std::string& target);
  void NoteFailure(const std::string& target, const std::string& part, const absl::Status& cause,
                   absl::Time now);
  void Throttle(const std::string& identity, absl::Time until);

  // The Authorization header that last worked for a repository, or empty.
  std::string Authorization(const std::string& identity, const std::string& repository,
                            absl::Time now);
  void KeepAuthorization(const std::string& identity, const std::string& repository,
                         std::string header, absl::Time expires);

 private:
  struct Breaker {
    std::set<std::string> failed_parts;
    int openings = 0;
    std::string cause;
    absl::Time open_until;
    absl::Time probe_started = absl::InfinitePast();
  };
  struct Grant {
    std::string header;
    absl::Time expires;
  };

  Mutex mutex_;
  std::map<std::string, Breaker> breakers_ ABSL_GUARDED_BY(mutex_);
  std::map<std::string, absl::Time> throttled_until_ ABSL_GUARDED_BY(mutex_);
  std::map<std::pair<std::string, std::string>, Grant> grants_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace nodefit::oci
