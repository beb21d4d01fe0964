#pragma once

#include <string>

namespace nodefit::doc {

// A RapidJSON output stream that appends to a string, which saves copying out of its own buffer.
class StringSink {
 public:
  using Ch = char;

  explicit StringSink(std::string& out) : out_(out) {}

  void Put(char byte) { out_ += byte; }
  void Flush() {}

 private:
  std::string& out_;
};

}  // namespace nodefit::doc
