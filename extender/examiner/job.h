#pragma once

#include <cstdint>
#include <memory>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "absl/time/time.h"
#include "extender/registry/oci/image.h"
#include "matcher/profile/command.h"

namespace nodefit::examiner {

// An image as the Pods of one namespace name and pull it.
struct SubjectName {
  auto operator<=>(const SubjectName& other) const = default;

  std::string ns;
  std::string image;
  std::vector<std::string> pull_secrets;
};

// What one job for a subject hands on to the next.
struct Recollection {
  std::shared_ptr<const oci::Image> image;  // The last good look-up; may be null.
  bool is_recorded = false;                 // Whether a profile is known to hold that.
  bool has_hints = false;                   // Whether a healthy container could withdraw something.
  // After a failure the layers of that image are left alone until then, whatever Pods come.
  int read_failures = 0;
  absl::Time next_read = absl::InfinitePast();
};

// Brings the profiles of one subject up to date.
struct Job {
  enum class LookUp : uint8_t { kNone, kTagOnly, kWhole };

  // One way in which the image is run.
  struct Use {
    std::shared_ptr<const profile::Command> command;
    bool crashes = false;
    // The nodes on which it is healthy, each with the digest that it runs there.
    std::set<std::pair<std::string, std::string>> healthy_on;
  };

  SubjectName name;
  std::vector<Use> uses;    // Those of pending Pods first.
  bool is_awaited = false;  // By a pending Pod. Only such a job may use a registry's quota up.
  LookUp look_up = LookUp::kNone;
  Recollection known;
};

struct JobResult {
  Recollection known;
  bool failed = false;    // In a way that another job may mend.
  bool deferred = false;  // It is large, and another large one is being read.
};

}  // namespace nodefit::examiner
