// The hostile network really takes its liberties, and the same ones for the same seed.
#include <gmock/gmock.h>

#include "transport/hostile/endpoint.hpp"

namespace farside::hostile {
namespace {

using verb = rdma_operation::verb;

// One process is both ends of its links.
class network {
public:
    explicit network(const std::string& words) : ends_{hostility::parse(words).value_or(hostility{})} {
        const std::unique_ptr<connector> dialled = ends_.dial(ends_.listen(false), "itself");
        while (std::unique_ptr<link> made = dialled->take_link()) {
            made->connect();
            keys_.push_back(ends_.enrol(made->declared().peer_adapter,
                                        std::as_writable_bytes(std::span{memory}), {true, true, true}));
            rails_.push_back(std::move(made));
        }
    }

    template <class T>
    bool post(verb what, T& local, std::size_t rail = 0, std::uint64_t operand = 0) {
        return rails_[rail]->post({.what = what,
                                   .there = keys_[rail],
                                   .local = std::as_writable_bytes(std::span{&local, 1}),
                                   .operand = operand});
    }
    // Lets one packet or more cross each rail.
    void step() {
        for (const auto& each : rails_) each->hurry();
        ends_.serve({});
    }
    void complete(int operations) {
        while (operations > 0) {
            step();
            for (const auto& each : rails_) operations -= each->take_completion() ? 1 : 0;
        }
    }

    std::array<std::uint64_t, 8> memory{};

private:
    endpoint ends_;
    std::vector<std::unique_ptr<link>> rails_;
    std::vector<remote_memory> keys_;
};

TEST(Hostile, AWriteCompletesBeforeItLandsAndOnlyAReadOnItsRailFlushesIt) {
    for (const bool reads_flush : {true, false}) {
        network net{reads_flush ? "early_completion,rails" : "early_completion,rails,weak_reads"};
        std::uint64_t word = 5;
        net.post(verb::write, word);
        net.complete(1);
        net.post(verb::read, word, 1);
        net.complete(1);
        EXPECT_EQ(net.memory[0] + word, 0);
        net.post(verb::read, word);
        net.complete(1);
        EXPECT_EQ(word, reads_flush ? 5 : 0);
    }
}

TEST(Hostile, ASourceIsReadOnlyOnceItIsWaitedFor) {
    network net{"late_sources"};
    std::uint64_t word = 5;
    net.post(verb::write, word);
    word = 6;
    net.complete(1);
    EXPECT_EQ(net.memory[0], 6);
}

// What each of a series of writes has placed when it is half done, and what reads that a write may pass have
// seen.
std::vector<std::array<std::uint64_t, 8>> choices_of(const std::string& words) {
    network net{words};
    std::vector<std::array<std::uint64_t, 8>> seen;
    for (int round = 0; round < 40; ++round) {
        std::array<std::uint64_t, 8> read{};
        std::array<std::uint64_t, 8> ones{};
        ones.fill(~0UL);
        net.memory = {};
        net.post(verb::read, read);
        net.post(verb::write, ones);
        net.step();
        seen.push_back(net.memory);
        net.complete(2);
        seen.push_back(read);
        EXPECT_EQ(net.memory, ones);
    }
    return seen;
}

TEST(Hostile, ItsChoicesFollowTheSeed) {
    for (const std::string trait : {"scrambled_bytes", "passing_reads", "no_order"}) {
        EXPECT_EQ(choices_of("7," + trait), choices_of("7," + trait)) << trait;
        EXPECT_NE(choices_of("7," + trait), choices_of("8," + trait)) << trait;
    }
    EXPECT_EQ(choices_of("7,kind"), choices_of("8,kind"));
}

TEST(Hostile, AdaptersLoseEachOthersAtomicsUnlessTheyAreCoherent) {
    for (const bool is_coherent : {true, false}) {
        network net{is_coherent ? "rails" : "rails,adapter_atomics"};
        std::array<std::uint64_t, 2> old{};
        net.post(verb::fetch_add, old[0], 0, 1);
        net.post(verb::fetch_add, old[1], 1, 1);
        net.complete(2);
        EXPECT_EQ(net.memory[0], is_coherent ? 2 : 1);
    }
}

TEST(Hostile, AnOriginThatStopsInsideAnAtomicHoldsUpNoOtherAndLosesNoUpdate) {
    using enum packet::kind;
    target_adapters target;
    std::uint64_t word = 0;
    const memory_key key = target.enrol(0, std::as_writable_bytes(std::span{&word, 1}), {true, true, true});
    const auto ask = [&](packet::kind what, std::uint64_t connection) {
        const packet order{
            .what = what, .bytes = 8, .connection = connection, .key = key, .operand = connection};
        std::array<std::byte, 16> reply{};
        target.receive(std::as_bytes(std::span{&order, 1}), reply, {});
        return load<outcome>(reply.data());
    };
    EXPECT_EQ(ask(take_word, 1), outcome::done);
    while (ask(take_word, 2) == outcome::busy) {
    }
    EXPECT_EQ(ask(return_word, 2), outcome::done);
    EXPECT_EQ(ask(return_word, 1), outcome::busy);
    EXPECT_EQ(word, 2);
}

TEST(Hostile, ItsQueuesAreShallow) {
    network net{"small_limits"};
    std::uint64_t word = 0;
    int taken = 0;
    for (int attempt = 0; attempt < 100; ++attempt) taken += net.post(verb::write, word) ? 1 : 0;
    EXPECT_EQ(taken, 5);
}

TEST(Hostility, IsReadAsPeopleTypeIt) {
    const auto spelt = [](const char* typed) {
        const auto asked = hostility::parse(typed);
        return asked ? asked->to_string() : "wrong";
    };
    EXPECT_EQ(spelt(" 0"), "0,infiniband");
    EXPECT_EQ(spelt("Send-Only; 12"), "12,send_only");
    EXPECT_EQ(spelt("3 between_hosts"), "3,infiniband,between_hosts");
    EXPECT_EQ(spelt("3,RAILS,no_atomics"), "3,rails,no_atomics");
    EXPECT_EQ(spelt("Off"), "off");
    EXPECT_THAT(spelt("yes"), testing::EndsWith(",infiniband"));
    for (const char* wrong : {"-1", "1,2", "7x", "roce", "99999999999999999999"}) {
        EXPECT_EQ(spelt(wrong), "wrong") << wrong;
    }
}

}  // namespace
}  // namespace farside::hostile
