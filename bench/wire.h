#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "absl/strings/string_view.h"

namespace nodefit::bench {

// HTTP/1.1 on a blocking socket, doing as little as it can so that it adds little to what is
// measured. Every message must have a Content-Length or no body. Failures throw
// std::runtime_error.
class Wire {
 public:
  struct Message {
    absl::string_view first_line;
    absl::string_view body;
  };

  // To "HOST:PORT".
  static Wire Connect(const std::string& address);

  explicit Wire(int socket);
  Wire(const Wire&) = delete;
  Wire& operator=(const Wire&) = delete;
  ~Wire();

  void Send(absl::string_view head, absl::string_view rest = "") const;
  // Valid until the next call.
  Message Receive();

 private:
  int socket_;
  std::vector<char> buffer_ = std::vector<char>(size_t{64} << 10);
};

// The start of a message with a body of that size.
std::string HttpHead(absl::string_view first_line, size_t body_size);

// Listens on a free port of 127.0.0.1.
class Listener {
 public:
  Listener();
  Listener(const Listener&) = delete;
  Listener& operator=(const Listener&) = delete;
  ~Listener();

  const std::string& address() const { return address_; }
  int Accept() const;

 private:
  int socket_;
  std::string address_;
};

}  // namespace nodefit::bench
