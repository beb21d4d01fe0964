#include "extender/io/http_server/server.h"

#include <arpa/inet.h>
#include <sys/socket.h>
#include <unistd.h>

#include <atomic>
#include <future>
#include <list>
#include <thread>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "gtest/gtest.h"
#include "test/support/fixtures.h"

namespace nodefit::http {
namespace {

constexpr size_t kMiB = size_t{1} << 20;

// A raw connection to the test's own server.
class Peer {
 public:
  explicit Peer(const Server& server) : socket_(socket(AF_INET, SOCK_STREAM, 0)) {
    const std::string address = server.address();
    const sockaddr_in target{AF_INET,
                             htons(std::stoi(address.substr(address.rfind(':') + 1))),
                             {htonl(INADDR_LOOPBACK)}};
    const timeval patience{.tv_sec = 60};
    setsockopt(socket_, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience);
    EXPECT_EQ(connect(socket_, reinterpret_cast<const sockaddr*>(&target), sizeof target), 0);
  }
  Peer(const Peer&) = delete;
  Peer& operator=(const Peer&) = delete;
  ~Peer() { close(socket_); }

  Peer& Send(const std::string& bytes) {
    send(socket_, bytes.data(), bytes.size(), MSG_NOSIGNAL);
    return *this;
  }

  // "STATUS BODY" for a body of one line, "closed" or "silent".
  std::string Reply() {
    std::string text;
    for (char byte = 0; !absl::EndsWith(text, "\n") || absl::EndsWith(text, "\r\n"); text += byte) {
      const ssize_t count = recv(socket_, &byte, 1, 0);
      if (count <= 0) return count < 0 && errno == EAGAIN ? "silent" : "closed";
    }
    text.pop_back();
    told_to_close_ = absl::StrContains(text, "Connection: close");
    return text.substr(9, 4) + text.substr(text.rfind('\n') + 1);
  }

  bool told_to_close() const { return told_to_close_; }

 private:
  int socket_;
  bool told_to_close_ = false;
};

std::string Post(const std::string& path, const std::string& body = "") {
  return absl::StrCat("POST ", path, " HTTP/1.1\r\nContent-Length: ", body.size(), "\r\n\r\n",
                      body);
}

class ServerTest : public testing::Test {
 protected:
  // Replies with the body's size. /wait and /nap are suspended first.
  class Measurer : public Handler {
   public:
    explicit Measurer(ServerTest& test) : test_(test) {}

    void Handle(Exchange& exchange) override {
      if (exchange.path == "/aside") {
        exchange.Offload([](Response& response) { response.SetText(200, "aside"); });
      } else if (exchange.path == "/wait" && !exchange.resumed) {
        test_.suspended_.set_value(exchange.Suspend(absl::Minutes(5)));
      } else if (exchange.path == "/nap" && !exchange.resumed) {
        exchange.Suspend(absl::Milliseconds(1));
      } else {
        exchange.response.SetText(200, absl::StrCat(exchange.body.size()));
      }
    }

   private:
    ServerTest& test_;
  };

  void Start(const Limits& limits, int workers = 2) {
    server_ = test::Must(
        Server::Listen({.address = "127.0.0.1:0",
                        .workers = workers,
                        .make_handler = [this] { return std::make_unique<Measurer>(*this); },
                        .limits = limits,
                        .on_limit = [this](const char* limit) { refused_for_ = limit; }}));
  }

  std::string Ask(const std::string& request) { return Peer(*server_).Send(request).Reply(); }

  bool AnswersInTheEnd(const std::string& request, const std::string& reply) {
    for (int i = 0; i < 1000; ++i, absl::SleepFor(absl::Milliseconds(20))) {
      if (Ask(request) == reply) return true;
    }
    return false;
  }

  std::promise<std::function<void()>> suspended_;
  std::future<std::function<void()>> resumer_ = suspended_.get_future();
  std::atomic<const char*> refused_for_ = "";
  std::unique_ptr<Server> server_;
};

TEST_F(ServerTest, KeepsPipelinedRequestsApartOnManyConnections) {
  Start({});
  std::vector<std::thread> clients(4);
  for (std::thread& client : clients) {
    client = std::thread([this] {
      Peer peer(*server_);
      for (size_t size = 1; size < 4 * kMiB; size *= 3) {
        peer.Send(Post("/nap?x=1", std::string(size, 'x')) + Post("/aside") + Post("/", "ab"));
        EXPECT_EQ(peer.Reply(), absl::StrCat("200 ", size));
        EXPECT_EQ(peer.Reply(), "200 aside");
        EXPECT_EQ(peer.Reply(), "200 2");
      }
    });
  }
  for (std::thread& client : clients) client.join();
}

TEST_F(ServerTest, RefusesARequestOneBytePastTheLimit) {
  Start({.request_bytes = kMiB});
  EXPECT_EQ(Ask(Post("/", std::string(kMiB, 'x'))), absl::StrCat("200 ", kMiB));
  EXPECT_EQ(Ask(Post("/", std::string(kMiB + 1, 'x'))),
            "413 the request is larger than the limit of 1 MiB");
  EXPECT_STREQ(refused_for_, "request_bytes");
}

TEST_F(ServerTest, LargeRequestsShareABudgetThatSparesSmallOnes) {
  Start({.in_flight_bytes = 3 * kMiB});
  const std::string large(3 * kMiB, 'x');
  const std::string refusal = "503 the requests in flight exceed the limit of 3 MiB";
  Peer holder(*server_);
  holder.Send(Post("/wait", large));
  const std::function<void()> resume = resumer_.get();
  EXPECT_EQ(Ask(Post("/", large)), refusal);
  EXPECT_EQ(Ask("POST / HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n300000\r\n" + large),
            refusal);
  EXPECT_STREQ(refused_for_, "in_flight_bytes");
  EXPECT_EQ(Ask(Post("/", std::string(500'000, 'x'))), "200 500000");
  resume();
  EXPECT_EQ(holder.Reply(), "200 3145728");
  EXPECT_TRUE(AnswersInTheEnd(Post("/", large), "200 3145728"));
}

TEST_F(ServerTest, RefusesConnectionsPastTheLimit) {
  Start({.connections = 2});
  std::list<Peer> peers;
  for (int i = 0; i < 2; ++i) {
    EXPECT_EQ(peers.emplace_back(*server_).Send(Post("/")).Reply(), "200 0");
  }
  EXPECT_EQ(Ask(Post("/")), "503 over the limit of 2 connections");
  peers.pop_back();
  EXPECT_TRUE(AnswersInTheEnd(Post("/"), "200 0"));
}

TEST_F(ServerTest, CutsAStalledRequestAndKeepsAnIdleConnection) {
  EXPECT_GT(Limits().idle_timeout, absl::Seconds(90));
  Start({.transfer_timeout = absl::Seconds(1)});
  Peer idle(*server_);
  EXPECT_EQ(idle.Send(Post("/")).Reply(), "200 0");
  EXPECT_EQ(Ask("POST / HTTP/1.1\r\nContent-Length: 9\r\n\r\nabc"), "closed");
  EXPECT_EQ(idle.Send(Post("/")).Reply(), "200 0");
  Start({.idle_timeout = absl::Milliseconds(100)});
  EXPECT_EQ(Ask(""), "closed");
}

TEST_F(ServerTest, ASuspendedCallBlocksNobodyAndIsAnsweredWhileDraining) {
  Start({.drain_timeout = absl::Minutes(1)}, /*workers=*/1);
  Peer waiting(*server_);
  Peer idle(*server_);
  waiting.Send(Post("/wait", "abc"));
  const std::function<void()> resume = resumer_.get();
  EXPECT_EQ(idle.Send(Post("/")).Reply(), "200 0");
  std::thread stopper([this] { server_.reset(); });
  EXPECT_EQ(idle.Reply(), "closed");
  resume();
  EXPECT_EQ(waiting.Reply(), "200 3");
  EXPECT_EQ(waiting.Reply(), "closed");
  stopper.join();
}

TEST_F(ServerTest, DuringTheGraceABusyClientIsToldToCloseAndLosesNoCall) {
  Start({.drain_timeout = absl::Minutes(1), .drain_grace = absl::Minutes(1)});
  Peer busy(*server_);
  EXPECT_EQ(busy.Send(Post("/")).Reply(), "200 0");
  std::thread stopper([this] { server_.reset(); });
  for (int i = 0; i < 200 && !busy.told_to_close() && !HasFailure(); ++i) {
    absl::SleepFor(absl::Milliseconds(100));
    EXPECT_EQ(busy.Send(Post("/")).Reply(), "200 0");
  }
  EXPECT_TRUE(busy.told_to_close());
  stopper.join();
}

TEST_F(ServerTest, AnIdleConnectionIsClosedOnceTheGraceIsOver) {
  Start({.drain_timeout = absl::Minutes(5), .drain_grace = absl::Milliseconds(50)});
  Peer idle(*server_);
  EXPECT_EQ(idle.Send(Post("/")).Reply(), "200 0");
  std::thread stopper([this] { server_.reset(); });
  EXPECT_EQ(idle.Reply(), "closed");
  stopper.join();
}

TEST_F(ServerTest, DrainingEndsAndAResumerMayOutliveTheServer) {
  Start({.drain_timeout = absl::Milliseconds(50)});
  Peer waiting(*server_);
  waiting.Send(Post("/wait"));
  const std::function<void()> resume = resumer_.get();
  server_.reset();
  resume();
  EXPECT_EQ(waiting.Reply(), "closed");
}

}  // namespace
}  // namespace nodefit::http
