// producer_consumer ADDRESS RANK: rank 0 streams batches of numbers to rank 1 through a ring of slots.
#include <array>
#include <cstdlib>
#include <farside/farside.hpp>
#include <iostream>
#include <numeric>

using batch = std::array<long, 1000>;
constexpr std::uint64_t slots = 8;
constexpr std::uint64_t batches = 5000;
constexpr farside::counter filled{0};
constexpr farside::counter freed{1};

void produce(const farside::region& own, farside::remote_region consumer) {
    batch numbers{};
    for (std::uint64_t sent = 0; sent < batches; ++sent) {
        if (sent >= slots) own.wait(freed, sent - slots + 1);
        std::iota(numbers.begin(), numbers.end(), static_cast<long>(sent * numbers.size()));
        const farside::byte_offset slot{sent % slots * sizeof(batch)};
        consumer.put(slot, numbers, filled).wait_local();
    }
}

bool consume(const farside::region& own, farside::remote_region producer) {
    long next = 0;
    for (std::uint64_t taken = 0; taken < batches; ++taken) {
        own.wait(filled, taken + 1);
        for (const long number : own.as<batch>()[taken % slots]) {
            if (number != next++) return false;
        }
        producer.notify(freed);
    }
    std::cout << "All " << next << " numbers arrived in order.\n";
    return true;
}

int main(int argc, char** argv) try {
    const char* secret = std::getenv("GROUP_SECRET");
    if (argc != 3 || secret == nullptr) throw std::runtime_error{"Give an address, a rank and GROUP_SECRET."};
    const int rank = std::stoi(argv[2]);
    const farside::group pair{farside::rendezvous{argv[1], secret, farside::rank{rank}, 2}};

    const farside::region own = pair.allocate(rank == 1 ? slots * sizeof(batch) : 0, {.counters = 2});
    const farside::remote_region other = pair.open(pair.all_gather(own.key())[rank == 0 ? 1 : 0]);

    if (rank == 0) produce(own, other);
    if (rank == 1 && !consume(own, other)) throw std::runtime_error{"A number is wrong."};
    pair.barrier();
} catch (const std::exception& failure) {
    std::cerr << failure.what() << '\n';
    return 1;
}
