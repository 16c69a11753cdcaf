// What a rank pays as the job grows, by the kernel's counts. The job has hosts of equal size, and Farside has
// rail1 and the ports from 61000 to itself. Rank 0 prints the largest count of any leader, and of any other
// rank.
#include <linux/tcp.h>
#include <netinet/in.h>
#include <sys/stat.h>

#include <algorithm>
#include <bit>
#include <deque>
#include <map>
#include <thread>

#include "process_status.hpp"
#include "words.hpp"

namespace {

// The connections on rail1 that this rank has dialled, by their descriptors.
std::map<int, tcp_info> dialled_connections() {
    std::map<int, tcp_info> all;
    for (const auto& entry : std::filesystem::directory_iterator{"/proc/self/fd"}) {
        const int number = std::stoi(entry.path().filename());
        sockaddr_in peer{};
        socklen_t size = sizeof peer;
        if (getpeername(number, reinterpret_cast<sockaddr*>(&peer), &size) != 0 ||
            peer.sin_family != AF_INET || ntohl(peer.sin_addr.s_addr) >> 8 != 0x0a5801 ||
            ntohs(peer.sin_port) < 61000) {
            continue;
        }
        size = sizeof(tcp_info);
        getsockopt(number, IPPROTO_TCP, TCP_INFO, &all[number], &size);
    }
    return all;
}

// Its heap and stacks, and its own arena.
long own_kib() {
    long kib = resident_kib("RssAnon");
    for (const auto& entry : std::filesystem::directory_iterator{"/proc/self/fd"}) {
        std::error_code is_gone;
        struct stat file {};
        if (std::filesystem::read_symlink(entry, is_gone).string().starts_with("/memfd:farside-") &&
            stat(entry.path().c_str(), &file) == 0) {
            kib += file.st_blocks / 2;
        }
    }
    return kib;
}

class Scale : public testing::Test {
protected:
    struct traffic {
        double peers = 0;
        double packets = 0;
        double bytes = 0;
    };

    Scale() {
        for (int rank = 0; rank < world_size(); ++rank) per_host_ += is_remote(rank) ? 0 : 1;
    }

    // For each call of `act`, as an origin.
    template <class Act>
    traffic count(const std::string& name, Act act) const {
        constexpr int calls = 20;
        barrier();
        std::map<int, tcp_info> before = dialled_connections();
        for (int call = 0; call < calls; ++call) act();
        traffic sum;
        for (const auto& [number, now] : dialled_connections()) {
            const std::uint32_t packets = now.tcpi_data_segs_out - before[number].tcpi_data_segs_out;
            const auto bytes = static_cast<double>(now.tcpi_bytes_sent - before[number].tcpi_bytes_sent);
            // Fewer are probes, or requests for replies that earlier calls have left.
            if (packets >= calls / 2) sum = {sum.peers + 1, sum.packets + packets, sum.bytes + bytes};
        }
        return {report(name + ": peers", sum.peers), report(name + ": packets", sum.packets / calls),
                report(name + ": bytes", sum.bytes / calls)};
    }

    double report(const std::string& name, double own) const {
        std::array<double, 2> most{leads() ? own : 0, leads() ? 0 : own};
        MPI_Allreduce(MPI_IN_PLACE, most.data(), 2, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
        if (world_rank() == 0) std::printf("| %s | %.1f | %.1f |\n", name.c_str(), most[0], most[1]);
        return own;
    }

    // A signal may be followed by an empty frame that asks for its reply.
    void expect_one_message_each(const traffic& counted, int peers, int bytes) const {
        EXPECT_EQ(counted.peers, peers);
        EXPECT_LE(counted.packets, 2.5 * peers);
        EXPECT_LE(counted.bytes, (bytes + 12) * peers);
    }

    static double bytes_per_window(MPI_Comm comm, bool sizes_differ, std::deque<MPI_Win>& kept) {
        constexpr int windows = 64;
        static std::array<char, 4096> memory;
        const long before = own_kib();
        for (int made = 0; made < windows; ++made) {
            MPI_Win_create(memory.data(), sizes_differ ? world_rank() + 1 : 1, 1, MPI_INFO_NULL, comm,
                           &kept.emplace_back());
            const lock_all_epoch in_use{kept.back()};
        }
        return static_cast<double>(own_kib() - before) * 1024 / windows;
    }

    bool leads() const { return world_rank() % per_host_ == 0; }
    int rounds() const {
        return leads() ? static_cast<int>(std::bit_width(static_cast<unsigned>(world_size() / per_host_ - 1)))
                       : 0;
    }
    int on_host_after(int hosts) const {
        return (world_rank() + hosts * per_host_ + world_size()) % world_size();
    }

    int per_host_ = 0;
};

// It must come first.
TEST_F(Scale, TheFirstWindowConnectsToFewRanks) {
    // So that the host makes its own connections before.
    std::vector<char> all(static_cast<std::size_t>(world_size()) * 1024);
    for (const int bytes : {1, 16, 128, 640}) {
        MPI_Allgather(MPI_IN_PLACE, 0, MPI_BYTE, all.data(), bytes, MPI_BYTE, MPI_COMM_WORLD);
    }
    MPI_Allreduce(MPI_IN_PLACE, all.data(), 16, MPI_BYTE, MPI_BOR, MPI_COMM_WORLD);
    barrier();
    const long descriptors = open_descriptors();
    const long kib = own_kib();
    const test_window first{flavor::created, sizeof(long)};
    barrier();
    // Besides its partners, a rank dials the next one, and a partner that keeps it waiting for long.
    const int most_dialled = 2 * rounds() + 1;
    EXPECT_LE(report("First window: connections dialled", static_cast<double>(dialled_connections().size())),
              most_dialled);
    EXPECT_LE(report("First window: descriptors", static_cast<double>(open_descriptors() - descriptors)),
              12 + 2 * most_dialled);
    report("First window: KB", static_cast<double>(own_kib() - kib));
}

TEST_F(Scale, OnlyLeadersUseTheNetworkInCollectiveCalls) {
    const test_window window{flavor::created, sizeof(long)};
    expect_one_message_each(count("Fence", [&] { MPI_Win_fence(0, window); }), rounds(), 32);
    std::deque<MPI_Win> made;
    const auto create = [&] {
        MPI_Win_create(nullptr, 0, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &made.emplace_back());
    };
    expect_one_message_each(count("Create", create), rounds(), 104);
    for (MPI_Win& each : made) MPI_Win_free(&each);
}

TEST_F(Scale, OtherEpochsCostOnlyThePeersUsed) {
    const test_window window{flavor::created, sizeof(long)};
    const auto in_lock_all = [&](bool puts) {
        const lock_all_epoch epoch{window};
        if (puts) put(window, on_host_after(1), 0, long_one);
        MPI_Win_flush_all(window);
    };
    in_lock_all(true);
    EXPECT_EQ(count("lock_all, flush_all, unlock_all", [&] { in_lock_all(false); }).packets, 0);
    const traffic with_put = count("The same with one put", [&] { in_lock_all(true); });
    EXPECT_EQ(with_put.peers, 1);
    EXPECT_LE(with_put.packets, 2);

    MPI_Group origins = group_of({on_host_after(-1)});
    MPI_Group targets = group_of({on_host_after(1)});
    const auto pass_on = [&] {
        MPI_Win_post(origins, 0, window);
        MPI_Win_start(targets, 0, window);
        put(window, on_host_after(1), 0, long_one);
        MPI_Win_complete(window);
        MPI_Win_wait(window);
    };
    pass_on();
    const traffic in_ring = count("Post, start, put, complete, wait", pass_on);
    EXPECT_LE(in_ring.peers, 2);
    EXPECT_LE(in_ring.packets, 5);
    MPI_Group_free(&origins);
    MPI_Group_free(&targets);
}

TEST_F(Scale, ALockThatIsTakenAgainCostsNoPacketOfItsOwn) {
    const test_window window{flavor::created, sizeof(long)};
    for (const int type : {MPI_LOCK_EXCLUSIVE, MPI_LOCK_SHARED}) {
        const auto put_under_lock = [&] {
            MPI_Win_lock(type, on_host_after(1), 0, window);
            put(window, on_host_after(1), 0, long_one);
            MPI_Win_unlock(on_host_after(1), window);
        };
        put_under_lock();
        const traffic counted =
            count(type == MPI_LOCK_SHARED ? "The same, shared" : "Lock, put, unlock", put_under_lock);
        EXPECT_EQ(counted.peers, 1);
        EXPECT_LT(counted.packets, 1.9);  // A tick sends the start of an epoch that is interrupted.
    }
}

TEST_F(Scale, ThoseWhoWaitForALockDoNotConnectToEachOther) {
    const test_window window{flavor::created, sizeof(long)};
    if (world_rank() == 0) MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, window);
    barrier();
    const std::size_t before = dialled_connections().size();
    if (world_rank() == 0) {
        std::this_thread::sleep_for(std::chrono::milliseconds{800});  // Longer than until the first check.
    } else {
        MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, window);
    }
    fetch(window, 0, 0, 1, MPI_SUM);
    MPI_Win_unlock(0, window);
    const auto dialled = static_cast<double>(dialled_connections().size() - before);
    expect_total(window, 1);
    // A waiter dials the lock's owner and the leader above, and those dial back.
    EXPECT_LE(report("Queue for one lock: connections dialled", dialled),
              world_rank() == 0 ? world_size() : 6);
}

TEST_F(Scale, ARankThatIsNeverAddressedCostsAtMost32Bytes) {
    MPI_Comm host = MPI_COMM_NULL;
    MPI_Comm_split(MPI_COMM_WORLD, world_rank() / per_host_, 0, &host);
    std::deque<MPI_Win> kept;
    for (int round = 0; round < 4; ++round) {
        bytes_per_window(host, false, kept);  // It takes up what earlier tests have freed.
    }
    const double alone = report("Window of one host: bytes", bytes_per_window(host, false, kept));
    // The table of targets may become a page. Each round has a line, and the rest is the listing and
    // rounding. The locks between hosts take the same whatever the number of ranks.
    constexpr int for_locks = 1024;
    const double allowed = alone + 4096 + 32 * (world_size() - per_host_) + 512 + for_locks;
    EXPECT_LE(report("Window: bytes", bytes_per_window(MPI_COMM_WORLD, false, kept)), allowed);
    EXPECT_LE(report("Window of unequal sizes: bytes", bytes_per_window(MPI_COMM_WORLD, true, kept)),
              allowed);
    for (MPI_Win& each : kept) MPI_Win_free(&each);
    MPI_Comm_free(&host);
}

}  // namespace
