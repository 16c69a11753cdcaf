#include <arpa/inet.h>
#include <gmock/gmock.h>

#include "base/error.hpp"
#include "transport/tcp/endpoint.hpp"

namespace farside::tcp {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

ip_address ip(const std::string& written) {
    ip_address parsed;
    inet_pton(AF_INET6, (written.find(':') == std::string::npos ? "::ffff:" + written : written).c_str(),
              parsed.bytes.data());
    return parsed;
}

local_address on(const char* interface, const std::string& written) {
    return {ip(written), ip(written).is_v4() ? 120U : 64U, interface, 1,
            true,        interface == std::string{"lo"}};
}

std::vector<std::string> routes(const std::vector<local_address>& all, const std::vector<std::string>& theirs,
                                bool same_stack = false) {
    const std::vector<local_address> own = choose_rails(all, {});
    std::vector<door> doors;
    doors.reserve(theirs.size());
    for (const std::string& each : theirs) {
        doors.push_back({ip(each), 1, static_cast<std::uint8_t>(doors.size()), each == "127.0.0.1"});
    }
    std::vector<std::string> found;
    for (const route& each : pair_rails(own, doors, same_stack)) {
        found.push_back((each.from != nullptr ? each.from->interface : "routed") + " " +
                        each.to.ip.to_string());
    }
    return found;
}

TEST(Rails, ArePairedBySubnetAndNeverWithAnAddressOfThisHost) {
    const std::vector own{on("lo", "127.0.0.1"), on("a", "10.0.0.1"), on("b", "fd00::1"),
                          on("docker0", "172.17.0.1")};
    EXPECT_THAT(routes(own, {"127.0.0.1", "fd00::2", "172.17.0.1", "10.0.0.2", "10.0.1.2"}),
                ElementsAre("b fd00::2", "a 10.0.0.2", "routed 10.0.1.2"));
    EXPECT_THAT(routes(own, {"10.0.0.1", "127.0.0.1"}, true), ElementsAre("lo 127.0.0.1"));
}

TEST(Rails, InOneSubnetGetAnInterfaceEach) {
    EXPECT_THAT(routes({on("a", "10.0.0.1"), on("b", "10.0.0.2")}, {"10.0.0.3", "10.0.0.4"}),
                ElementsAre("a 10.0.0.3", "b 10.0.0.4"));
}

TEST(Rails, ManyAddressesOfOneInterfaceCrowdOutNoOther) {
    std::vector<local_address> all;
    for (int last = 1; last <= 40; ++last) all.push_back(on("a", "10.0.0." + std::to_string(last)));
    all.push_back(on("b", "10.0.1.1"));
    const std::vector<local_address> chosen = choose_rails(all, {});
    EXPECT_EQ(chosen[1].interface, "b");
    EXPECT_EQ(std::count_if(chosen.begin(), chosen.end(),
                            [](const auto& each) { return each.unused_because == nullptr; }),
              max_doors);
}

TEST(Rails, AMistypedNameIsReportedWithTheValidOnes) {
    EXPECT_THAT(
        [] {
            choose_rails({on("eth0", "10.0.0.1"), on("ib0", "10.0.1.1")}, {"eht0"});
        },
        testing::ThrowsMessage<error>(testing::AllOf(HasSubstr("\"eht0\""), HasSubstr("eth0, ib0"))));
}

// Two endpoints on loopback. This thread is both the origin and the target's agent.
class Handshake : public testing::Test {
protected:
    std::unique_ptr<link> dial(const contact& peer) {
        attempts = origin.dial(endpoint::as_address(peer), "the target");
        while (attempts->is_trying()) {
            if (std::unique_ptr<link> made = attempts->take_link()) return made;
            target.wake();
            target.sleep();
        }
        return nullptr;
    }

    settings chosen{.rails = {"lo"}, .timeout = std::chrono::seconds{1}};
    endpoint origin{chosen};
    endpoint target{chosen};
    contact right = load<contact>(target.listen(false).data());
    std::unique_ptr<connector> attempts;
};

TEST_F(Handshake, TheRightKeyIsAdmitted) {
    const std::unique_ptr<link> line = dial(right);
    ASSERT_NE(line, nullptr);
    store(line->open_request(), std::uint64_t{20});
    line->send(8, 8, link::sequel::awaits_reply, {});
    const auto add_one = [](byte_view request, std::span<std::byte> out) noexcept {
        return store(out.data(), load<std::uint64_t>(request.data()) + 1), reply_tail{};
    };
    const std::byte* reply = nullptr;
    while ((reply = line->take_reply()) == nullptr) target.serve({add_one, nullptr});
    EXPECT_EQ(load<std::uint64_t>(reply), 21);
}

TEST_F(Handshake, AnOldJobsKeyIsNot) {
    for (const std::size_t half : {0U, 1U}) {
        contact old = right;
        old.key[half] = load<contact>(origin.listen(false).data()).key[half];
        EXPECT_EQ(dial(old), nullptr);
    }
}

TEST_F(Handshake, AnotherProcessAtTheAddressGetsNoKey) {
    contact other = right;
    ++other.id;
    EXPECT_EQ(dial(other), nullptr);
    EXPECT_THAT(attempts->failure(), testing::AllOf(HasSubstr("the target"), HasSubstr("lo (127.0.0.1"),
                                                    HasSubstr("another process answered")));
}

}  // namespace
}  // namespace farside::tcp
