#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "matcher/index/snapshot.h"
#include "matcher/needs/check.h"

namespace nodefit::matcher {

// Sorts the nodes of a page by what one check can see of one of its features. A spec that asks for
// a module sees two classes of node, those with it and those without, however many different lists
// of modules there are. Valid while one snapshot lives. Thread-compatible.
class InputClasses {
 public:
  struct Class {
    uint64_t id;             // Equal on every page.
    const Feature* example;  // As Check::Evaluate() takes it.
    uint64_t slots;
  };

  // `feature` is at position `input` in the check's Features().
  InputClasses(const Check& check, size_t input, std::string feature);

  // Sorts the page's `slots`, and takes the steps that this costs from `budget`.
  void Sort(const Page& page, uint64_t slots, WorkMeter& meter, TermMemo& memo, int64_t& budget);
  // REQUIRES: `bit` is one of the slots that were sorted last.
  const Class& Of(uint64_t bit) const;

 private:
  void Add(const Feature* feature, uint64_t slots, WorkMeter& meter, TermMemo& memo,
           int64_t& budget);

  const Check& check_;
  size_t input_;
  std::string feature_;
  bool from_nfd_;
  size_t column_hint_ = 0;
  bool summarizes_ = true;  // Until the check first declines.
  absl::flat_hash_map<const Feature*, uint64_t> id_of_feature_;
  std::vector<Class> classes_;
};

}  // namespace nodefit::matcher
