#pragma once

#include <map>
#include <mutex>
#include <set>
#include <string>

#include "absl/status/status.h"
#include "absl/time/time.h"

namespace nodefit::oci {

// What look-ups learn about registries and share: tokens, requests to slow down, and which hosts
// are dead. Thread-safe.
//
// An `identity` is a host with one credential, so that what happens to one credential never
// touches another.
class HostMemory {
 public:
  // Once this many repositories have failed with no answer in between, calls to their host are
  // refused for a while. One broken image, however often it is tried, says little about the rest.
  static constexpr int kFailuresToOpen = 3;
  // Short, because while it lasts a registry that is back still counts as failing.
  static constexpr absl::Duration kLongestOpen = absl::Seconds(10);

  // Unavailable if the host's breaker is open, ResourceExhausted if it has asked to be left alone.
  absl::Status Admit(const std::string& host, const std::string& identity, absl::Time now);
  void NoteAnswer(const std::string& host);
  void NoteFailure(const std::string& host, const std::string& repository,
                   const absl::Status& cause, absl::Time now);
  void Throttle(const std::string& identity, absl::Time until);

  // The Authorization header that last worked for a repository, or empty.
  std::string Authorization(const std::string& identity, const std::string& repository,
                            absl::Time now);
  void KeepAuthorization(const std::string& identity, const std::string& repository,
                         std::string header, absl::Time expires);

 private:
  struct Breaker {
    std::set<std::string> repositories;
    int openings = 0;
    std::string cause;
    absl::Time open_until;
    absl::Time probe_started = absl::InfinitePast();
  };
  struct Grant {
    std::string header;
    absl::Time expires;
  };

  std::mutex mutex_;
  std::map<std::string, Breaker> breakers_;
  std::map<std::string, absl::Time> throttled_until_;
  std::map<std::pair<std::string, std::string>, Grant> grants_;
};

}  // namespace nodefit::oci
