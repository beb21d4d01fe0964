#include "extender/io/http_client/address.h"

#include <arpa/inet.h>
#include <netinet/in.h>

#include <algorithm>
#include <cstring>
#include <string>

#include "absl/strings/match.h"
#include "absl/strings/strip.h"

namespace nodefit::net {
namespace {

constexpr size_t kV4Offset = 12;
constexpr std::array<uint8_t, 16> kV4Prefix = {0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0xFF, 0xFF};

bool Within(const Address& address, absl::string_view network, int bits) {
  return address.InRange(*Address::Parse(network), bits);
}

}  // namespace

std::optional<Address> Address::Parse(absl::string_view text) {
  const std::string bare(absl::StripSuffix(absl::StripPrefix(text, "["), "]"));
  Address address;
  if (inet_pton(AF_INET6, bare.c_str(), address.bytes_.data()) == 1) return address;
  address.bytes_ = kV4Prefix;
  if (inet_pton(AF_INET, bare.c_str(), &address.bytes_[kV4Offset]) == 1) return address;
  return std::nullopt;
}

std::optional<Address> Address::Of(const sockaddr& socket_address) {
  Address address;
  if (socket_address.sa_family == AF_INET6) {
    std::memcpy(address.bytes_.data(),
                &reinterpret_cast<const sockaddr_in6&>(socket_address).sin6_addr, 16);
  } else if (socket_address.sa_family == AF_INET) {
    address.bytes_ = kV4Prefix;
    std::memcpy(&address.bytes_[kV4Offset],
                &reinterpret_cast<const sockaddr_in&>(socket_address).sin_addr, 4);
  } else {
    return std::nullopt;
  }
  return address;
}

bool Address::is_v4() const {
  return std::equal(bytes_.begin(), bytes_.begin() + kV4Offset, kV4Prefix.begin());
}

bool Address::InRange(const Address& network, int bits) const {
  bits = std::clamp(bits, 0, 128) + (network.is_v4() ? 96 : 0);
  for (int bit = 0; bit < std::min(bits, 128); ++bit) {
    if (((bytes_[bit / 8] ^ network.bytes_[bit / 8]) & (0x80 >> (bit % 8))) != 0) return false;
  }
  return true;
}

bool Address::IsLoopback() const {
  return Within(*this, "127.0.0.0", 8) || Within(*this, "::1", 128);
}

bool Address::IsGuarded() const {
  if (Within(*this, "64:ff9b::", 96)) {  // NAT64 reaches the IPv4 address in the last 32 bits.
    Address translated = *this;
    std::copy_n(kV4Prefix.begin(), kV4Offset, translated.bytes_.begin());
    return translated.IsGuarded();
  }
  return IsLoopback() || Within(*this, "0.0.0.0", 8) || Within(*this, "::", 96) ||
         Within(*this, "169.254.0.0", 16) || Within(*this, "fe80::", 10) ||
         Within(*this, "fd00:ec2::", 32) || Within(*this, "100.100.100.200", 32);
}

bool NamesLoopback(absl::string_view host) {
  if (const std::optional<Address> address = Address::Parse(host)) return address->IsLoopback();
  absl::ConsumeSuffix(&host, ".");
  return host == "localhost" || absl::EndsWith(host, ".localhost");
}

}  // namespace nodefit::net
