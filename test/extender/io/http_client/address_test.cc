// Pure functions only: nothing here connects anywhere.

#include "extender/io/http_client/address.h"

#include <arpa/inet.h>

#include "extender/io/http_client/client.h"
#include "extender/io/http_client/url.h"
#include "gtest/gtest.h"
#include "test/support/fixtures.h"

namespace nodefit::net {
namespace {

using test::Must;

TEST(Address, GuardsThisMachineAndItsLinkInEverySpelling) {
  for (const char* text :
       {"127.0.0.1", "127.255.255.254", "0.0.0.0", "169.254.0.1", "169.254.255.255", "::", "[::1]",
        "::ffff:127.0.0.1", "::ffff:a9fe:1", "::127.0.0.1", "64:ff9b::7f00:1", "fe80::1", "febf::1",
        "fd00:ec2::1", "100.100.100.200"}) {
    EXPECT_TRUE(Address::Parse(text).value().IsGuarded()) << text;
  }
  for (const char* text : {"10.0.0.1", "126.255.255.255", "128.0.0.0", "169.253.255.255",
                           "169.255.0.0", "192.0.2.1", "2001:db8::1", "fd00::1", "fec0::1",
                           "::ffff:10.0.0.1", "64:ff9b::a00:1", "100.100.100.201"}) {
    EXPECT_FALSE(Address::Parse(text).value().IsGuarded()) << text;
  }
}

TEST(Address, ReadsWhatANameResolvedTo) {
  const auto of = [](const auto& resolved) {
    return Address::Of(reinterpret_cast<const sockaddr&>(resolved));
  };
  sockaddr_in v4{.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
  EXPECT_TRUE(of(v4).value().IsGuarded());
  v4.sin_addr.s_addr = htonl(0x0A000001);
  EXPECT_FALSE(of(v4).value().IsGuarded());
  EXPECT_TRUE(of(sockaddr_in6{.sin6_family = AF_INET6, .sin6_addr = in6addr_loopback})
                  .value()
                  .IsLoopback());
  EXPECT_FALSE(of(sockaddr{.sa_family = AF_UNIX}).has_value());
  EXPECT_TRUE(NamesLoopback("registry.localhost."));
  EXPECT_FALSE(NamesLoopback("localhost.test"));
}

TEST(Url, ResolvesAndNormalises) {
  const Url next = Must(Url::Parse("../b?x=1#part", "https://Host.test:443/v2/a/c"));
  EXPECT_EQ(next.Authority(), "host.test");
  EXPECT_EQ(next.target, "/v2/b?x=1");
  EXPECT_EQ(Must(Url::Parse("http://[::1]:443/")).Authority(), "[::1]:443");
  EXPECT_EQ(Must(Url::Parse("https://2130706433/")).host, "127.0.0.1");
  EXPECT_EQ(Escape("a b/c+=~"), "a%20b%2Fc%2B%3D~");
  for (const char* text : {"", "file:///s3cret", "ftp://s3cret.test/", "https://u:s3cret@a.test/",
                           "https://a.test/s3cret\r\nX: y"}) {
    const absl::StatusOr<Url> url = Url::Parse(text);
    EXPECT_FALSE(url.ok()) << text;
    EXPECT_EQ(test::ErrorOf(url).find("s3cret"), std::string::npos);
  }
}

TEST(Url, NoProxyCoversDomainsPortsAndRanges) {
  const auto bypasses = [](const std::string& host) {
    return BypassesProxy(Must(Url::Parse("https://" + host)),
                         "A.test, .b.test,c.test:5000,10.0.0.0/8,fd00::/8,192.0.2.1,1.0.0.0/x");
  };
  for (const char* host : {"a.test", "x.a.test", "x.b.test", "c.test:5000", "10.9.9.9", "[fd12::1]",
                           "192.0.2.1", "localhost"}) {
    EXPECT_TRUE(bypasses(host)) << host;
  }
  for (const char* host : {"xa.test", "b.test", "c.test", "11.0.0.1", "192.0.2.2", "1.0.0.0"}) {
    EXPECT_FALSE(bypasses(host)) << host;
  }
}

TEST(Response, RetryAfterIsSecondsOrADate) {
  const auto delay = [](const char* text) {
    return Response{.headers = {{"retry-after", text}}}.RetryAfter(absl::FromUnixSeconds(30));
  };
  EXPECT_EQ(delay("7"), absl::Seconds(7));
  EXPECT_EQ(delay("Thu, 01 Jan 1970 00:01:00 GMT"), absl::Seconds(30));
  EXPECT_EQ(delay("Thu, 01 Jan 1970 00:00:00 GMT"), absl::ZeroDuration());
  EXPECT_EQ(delay("-1"), std::nullopt);
}

}  // namespace
}  // namespace nodefit::net
