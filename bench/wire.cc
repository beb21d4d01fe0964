#include "bench/wire.h"

#include <netdb.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <memory>
#include <stdexcept>
#include <system_error>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"

namespace nodefit::bench {
namespace {

template <typename T>
T Checked(T result, const std::string& what) {
  if (result < 0) throw std::system_error(errno, std::generic_category(), what);
  return result;
}

size_t ContentLength(absl::string_view head) {
  constexpr absl::string_view kName = "\r\ncontent-length:";
  const std::string lower = absl::AsciiStrToLower(head);
  const size_t found = lower.find(kName.data());
  return found == std::string::npos ? 0 : std::strtoul(&lower[found + kName.size()], nullptr, 10);
}

}  // namespace

Wire Wire::Connect(const std::string& address) {
  const size_t colon = address.rfind(':');
  const std::string host(absl::StripSuffix(absl::StripPrefix(address.substr(0, colon), "["), "]"));
  const addrinfo hints{.ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  if (colon == std::string::npos ||
      getaddrinfo(host.c_str(), address.c_str() + colon + 1, &hints, &found) != 0) {
    throw std::runtime_error(address + " is no HOST:PORT that can be resolved");
  }
  const std::unique_ptr<addrinfo, decltype(&freeaddrinfo)> owned(found, freeaddrinfo);
  const int client = Checked(socket(found->ai_family, SOCK_STREAM, 0), "socket");
  const timeval patience{.tv_sec = 30};
  setsockopt(client, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof(patience));
  setsockopt(client, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof(patience));
  Checked(connect(client, found->ai_addr, found->ai_addrlen), "cannot connect to " + address);
  return Wire(client);
}

Wire::Wire(int socket) : socket_(socket) {
  const int on = 1;
  setsockopt(socket_, IPPROTO_TCP, TCP_NODELAY, &on, sizeof(on));
}

Wire::~Wire() { close(socket_); }

void Wire::Send(absl::string_view head, absl::string_view rest) const {
  while (!head.empty() || !rest.empty()) {
    std::array<iovec, 2> parts = {{{const_cast<char*>(head.data()), head.size()},
                                   {const_cast<char*>(rest.data()), rest.size()}}};
    const msghdr message{.msg_iov = parts.data(), .msg_iovlen = parts.size()};
    const size_t sent = Checked(sendmsg(socket_, &message, MSG_NOSIGNAL), "send");
    rest.remove_prefix(sent - std::min(sent, head.size()));
    head.remove_prefix(std::min(sent, head.size()));
  }
}

Wire::Message Wire::Receive() {
  size_t size = 0;
  size_t head_size = 0;
  size_t total = std::string::npos;
  while (size < total) {
    if (size == buffer_.size()) buffer_.resize(2 * size);
    const size_t count = Checked(read(socket_, &buffer_[size], buffer_.size() - size), "receive");
    if (count == 0) throw std::runtime_error("the connection was closed");
    size += count;
    if (head_size != 0) continue;
    const size_t end = absl::string_view(buffer_.data(), size).find("\r\n\r\n");
    if (end == absl::string_view::npos) continue;
    head_size = end + 4;
    total = head_size + ContentLength({buffer_.data(), end});
  }
  const absl::string_view all(buffer_.data(), total);
  return {all.substr(0, all.find('\r')), all.substr(head_size)};
}

std::string HttpHead(absl::string_view first_line, size_t body_size) {
  return absl::StrCat(first_line, "\r\nHost: nodefit\r\nContent-Type: application/json\r\n",
                      "Content-Length: ", body_size, "\r\n\r\n");
}

Listener::Listener() : socket_(Checked(socket(AF_INET, SOCK_STREAM, 0), "socket")) {
  sockaddr_in local{.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
  socklen_t size = sizeof(local);
  Checked(bind(socket_, reinterpret_cast<sockaddr*>(&local), size), "bind");
  Checked(listen(socket_, SOMAXCONN), "listen");
  getsockname(socket_, reinterpret_cast<sockaddr*>(&local), &size);
  address_ = absl::StrCat("127.0.0.1:", ntohs(local.sin_port));
}

Listener::~Listener() { close(socket_); }

int Listener::Accept() const { return Checked(accept(socket_, nullptr, nullptr), "accept"); }

}  // namespace nodefit::bench
