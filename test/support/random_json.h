#pragma once

#include <cstddef>
#include <random>
#include <string>
#include <utility>
#include <vector>

namespace nodefit::test {

// Writes valid JSON in every way that the grammar allows: any white space, any escapes, any order
// of keys. The same seed gives the same text.
class RandomJson {
 public:
  // Keys as plain text, values as JSON.
  using Members = std::vector<std::pair<std::string, std::string>>;

  explicit RandomJson(unsigned seed) : random_(seed) {}

  size_t Below(size_t bound) { return random_() % bound; }
  // While set, JSON is written as Go writes it.
  void set_compact(bool compact) { compact_ = compact; }

  // Plain text, often with quotes, brackets, backslashes and other awkward characters.
  std::string Text();
  std::string String(const std::string& text);
  std::string Array(const std::vector<std::string>& items);
  std::string Object(Members members);
  std::string Any(int depth);

 private:
  std::string Space();
  std::string Join(char open, const std::vector<std::string>& parts, char close);

  std::mt19937 random_;
  bool compact_ = false;
};

}  // namespace nodefit::test
