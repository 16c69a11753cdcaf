// What reaches an RDMA library, as a spy from tests/rdma sees it. These have two ranks.
#include <farside/mpi_ext.h>
#include <gmock/gmock.h>
#include <sys/resource.h>

#include <algorithm>
#include <csignal>
#include <thread>

#include "../rdma/spy.hpp"
#include "words.hpp"

namespace {

using namespace std::chrono_literals;
using testing::HasSubstr;

spied& spy() { return *reinterpret_cast<decltype(&spy_findings)>(find_call("spy_findings"))(); }

struct posts {
    long writes = 0;
    long immediates = 0;
    long reads = 0;
    long atomics = 0;
    long sends = 0;

    friend bool operator==(const posts&, const posts&) = default;
    friend std::ostream& operator<<(std::ostream& out, const posts& each) {
        return out << each.writes << " writes, " << each.immediates << " with an immediate, " << each.reads
                   << " reads, " << each.atomics << " atomics, " << each.sends << " sends";
    }
};

struct cost {
    posts work;
    long doorbells = 0;
    long signalled = 0;
    long inlined = 0;
    long registrations = 0;

    long total() const {
        return work.writes + work.immediates + work.reads + work.atomics + work.sends + doorbells;
    }
};

class Rdma : public testing::Test {
protected:
    static constexpr int large = 4 << 20;

    void SetUp() override {
        if (find_call("spy_findings") == nullptr) GTEST_SKIP() << "It takes a spy.";
        window.emplace(flavor::created, large);
        is_verbs = info_of(*window, "farside_transports") == "verbs";
    }

    // Only rank 0 runs it, in an epoch on rank 1.
    template <class Use>
    static void as_origin(const test_window& on, Use use) {
        if (world_rank() == 0) {
            const lock_all_epoch epoch{on};
            use();
        }
        barrier();
    }

    // The agent's tick may flush an operation that is interrupted, and credits are sent now and then. So the
    // cheapest of some runs counts.
    template <class Operate>
    static cost cost_of(const test_window& on, Operate operate) {
        get(on, 1, 0);  // The first operation travels with the lock, or fetches a key.
        cost least{.doorbells = 1 << 20};
        for (int run = 0; run < 25; ++run) {
            MPI_Win_flush(1, on);
            spied& seen = spy();
            const auto take = [&] {
                return cost{{seen.writes.exchange(0), seen.immediates.exchange(0), seen.reads.exchange(0),
                             seen.atomics.exchange(0), seen.sends.exchange(0)},
                            seen.doorbells.exchange(0),
                            seen.signalled.exchange(0),
                            seen.inlined.exchange(0),
                            seen.registrations.exchange(0)};
            };
            take();
            operate();
            if (const cost now = take(); now.total() < least.total()) least = now;
        }
        return least;
    }

    cost cost_of_puts(const test_window& on, int count, int bytes) {
        return cost_of(on, [&] {
            for (int index = 0; index < count; ++index) {
                MPI_Put(data.data(), bytes, MPI_BYTE, 1, on.at(1, 512 * static_cast<std::size_t>(index)),
                        bytes, MPI_BYTE, on);
            }
            MPI_Win_flush(1, on);
        });
    }

    // A provider's writes complete remotely, and on verbs a read shows that they have landed.
    posts flushed(long writes) const { return {.writes = writes, .reads = is_verbs ? 1 : 0}; }

    std::optional<test_window> window;
    bool is_verbs = false;
    std::vector<char> data = std::vector<char>(large);
};

TEST_F(Rdma, ASmallPutAndFlushTakeOneDoorbell) {
    as_origin(*window, [&] {
        const cost seen = cost_of_puts(*window, 1, 8);
        EXPECT_EQ(seen.work, flushed(1));
        EXPECT_EQ(seen.doorbells, 1);
        EXPECT_EQ(seen.inlined, is_verbs ? 1 : 0);
    });
}

TEST_F(Rdma, AnIrregularDatatypeIsOneMessage) {
    constexpr int blocks = 40;
    std::array<int, blocks> starts{};
    for (int block = 0; int& start : starts) start = ++block, start *= block + 1;
    MPI_Datatype scattered = MPI_DATATYPE_NULL;
    MPI_Type_create_indexed_block(blocks, 1, starts.data(), MPI_INT, &scattered);
    MPI_Type_commit(&scattered);
    as_origin(*window, [&] {
        const cost seen = cost_of(*window, [&] {
            MPI_Put(data.data(), blocks, MPI_INT, 1, 0, 1, scattered, *window);
            MPI_Win_flush(1, *window);
        });
        EXPECT_EQ(seen.work, posts{.sends = 1});
    });
    MPI_Type_free(&scattered);
}

TEST_F(Rdma, AGetIsOneRead) {
    as_origin(*window,
              [&] { EXPECT_EQ(cost_of(*window, [&] { get(*window, 1, 0); }).work, posts{.reads = 1}); });
}

TEST_F(Rdma, ANotifiedPutIsOneWrite) {
    Farside_Win_set_num_notify(*window, MPI_INFO_NULL, 1);
    as_origin(*window, [&] {
        const cost seen = cost_of(
            *window, [&] { Farside_Put_notify(&long_one, 1, MPI_LONG, 1, 0, 1, MPI_LONG, 0, *window); });
        EXPECT_EQ(seen.work, spy().has_immediates ? posts{.immediates = 1} : posts{.sends = 1});
        EXPECT_EQ(seen.doorbells, 1);
        // In a stream of them, only now and then does a request ask whether they have been handled.
        spy().sends = 0;
        for (int put = 0; put < 1000; ++put) {
            Farside_Put_notify(&long_one, 1, MPI_LONG, 1, 0, 1, MPI_LONG, 0, *window);
        }
        EXPECT_LT(spy().sends, spy().has_immediates ? 600 : 1600);
    });
    MPI_Count notified = 0;
    Farside_Win_get_notify_value(*window, 0, &notified);
    EXPECT_EQ(notified, world_rank() == 1 ? 1025 : 0);
}

TEST_F(Rdma, ABurstOfPutsSharesDoorbellsAndCompletions) {
    as_origin(*window, [&] {
        for (const int bytes : {8, 500}) {
            const cost seen = cost_of_puts(*window, 64, bytes);
            EXPECT_EQ(seen.work, flushed(64));
            if (!is_verbs) continue;
            EXPECT_LE(seen.doorbells, 4);
            EXPECT_LE(seen.signalled, 4);
        }
    });
}

TEST_F(Rdma, AtomicsAreTheAdaptersOnlyOnRequest) {
    const test_window by_adapter{flavor::created, 8, info_with{"farside_atomics", "adapter"}};
    const auto cost_of_adding = [](const test_window& on) {
        return cost_of(on, [&] { fetch(on, 1, 0, 1, MPI_SUM); }).work;
    };
    as_origin(*window, [&] { EXPECT_EQ(cost_of_adding(*window), posts{.sends = 1}); });
    as_origin(by_adapter, [&] {
        EXPECT_EQ(cost_of_adding(by_adapter), spy().has_atomics ? posts{.atomics = 1} : posts{.sends = 1});
    });
    EXPECT_EQ(by_adapter.memory<long>()[0], world_rank() == 1 ? 25 : 0);
}

TEST_F(Rdma, OnlyRelaxedWindowsAreRegisteredSoAndStrongOnesAskTheDevice) {
    if (!is_verbs) GTEST_SKIP();
    const test_window strong{flavor::created, 64, info_with{"farside_strong_ordering", "true"}};
    const auto regions_made_by = [](const test_window& on) {
        spy().relaxed_regions = spy().ordered_regions = 0;
        barrier();
        as_origin(on, [&] { get(on, 1, 0); });
        return std::pair{spy().relaxed_regions > 0, spy().ordered_regions > 0};
    };
    EXPECT_EQ(regions_made_by(*window), std::pair(world_rank() == 1, false));
    EXPECT_EQ(regions_made_by(strong), std::pair(false, world_rank() == 1));
    as_origin(strong, [&] {
        EXPECT_EQ(cost_of_puts(strong, 1, 64).work,
                  std::getenv("SPY_IN_ORDER") != nullptr ? flushed(1) : (posts{.writes = 2, .reads = 2}));
    });
}

TEST_F(Rdma, OriginBuffersAreBouncedOrRegisteredBySizeAndNeverKept) {
    if (!is_verbs && std::getenv("SPY_PROVIDER") == nullptr) GTEST_SKIP() << "This provider needs neither.";
    as_origin(*window, [&] {
        EXPECT_EQ(cost_of_puts(*window, 1, 20'000).registrations, 0);
        const long before = spy().registered_bytes;
        MPI_Put(data.data(), large, MPI_BYTE, 1, 0, large, MPI_BYTE, *window);
        MPI_Win_flush(1, *window);
        EXPECT_GE(spy().registrations, 4);
        EXPECT_LT(spy().registered_bytes - before, 256 << 10);  // The end of it may have made the pool grow.
    });
}

TEST_F(Rdma, NoRegistrationOutlivesItsWindowOrAttachment) {
    const test_window dynamic{flavor::dynamic, large};
    const long before = spy().registered_bytes;
    const auto buffers_registered = [&] { return (spy().registered_bytes - before) / large; };
    barrier();
    as_origin(dynamic, [&] { EXPECT_EQ(cost_of_puts(dynamic, 1, 8).work, flushed(1)); });
    EXPECT_EQ(buffers_registered(), world_rank());
    MPI_Win_detach(dynamic, dynamic.memory().data());
    EXPECT_EQ(buffers_registered(), 0);
    barrier();
    as_origin(*window, [&] { get(*window, 1, 0); });
    EXPECT_EQ(buffers_registered() > 0, world_rank() == 1);
    window.reset();
    EXPECT_EQ(buffers_registered(), 0);
}

TEST_F(Rdma, AWindowThatNobodyAddressesIsNeverRegistered) {
    const auto regions = [] { return spy().relaxed_regions + spy().ordered_regions; };
    const long before = regions();
    MPI_Win_fence(0, *window);
    MPI_Win_fence(MPI_MODE_NOSUCCEED, *window);
    window.reset();
    EXPECT_EQ(regions(), before);
}

TEST_F(Rdma, MemoryThatCannotBeRegisteredIsReachedByMessagesButNotForTheAdaptersAtomics) {
    const test_window by_adapter{flavor::created, 8, info_with{"farside_atomics", "adapter"}};
    MPI_Win_set_errhandler(by_adapter, MPI_ERRORS_RETURN);
    spy().refuses_regions = true;
    barrier();
    as_origin(*window, [&] { EXPECT_EQ(cost_of_puts(*window, 1, 8).work, posts{.sends = 1}); });
    if (spy().has_atomics) {  // Rank 1 is the owner, and goes through its adapter too.
        const lock_all_epoch epoch{by_adapter};
        EXPECT_THAT(
            message_of(MPI_Accumulate(&long_one, 1, MPI_LONG, 1, 0, 1, MPI_LONG, MPI_SUM, by_adapter)),
            HasSubstr("cannot register"));
    }
    barrier();
    spy().refuses_regions = false;
}

#ifdef __x86_64__
using RdmaReport = Rdma;

// It is a measurement. The trap flag raises a signal after each instruction.
TEST_F(RdmaReport, InstructionsFromAPutToItsPost) {
    if (!is_verbs) GTEST_SKIP();
    static spied& seen = spy();
    const auto trap = [](bool is_on) {
        asm volatile("sub $128, %%rsp; pushf; andq $~0x100, (%%rsp); orq %0, (%%rsp); popf; add $128, %%rsp"
                     :
                     : "r"(is_on ? 0x100L : 0L)
                     : "memory", "cc");
    };
    std::signal(SIGTRAP, [](int /*signal*/) { ++seen.steps; });
    as_origin(*window, [&] {
        const MPI_Win win = *window;
        long in_put = 1L << 30;
        long in_flush = in_put;
        // In turns, since a traced put takes so long that the agent would post it.
        for (int run = 0; run < 100; ++run) {
            get(*window, 1, 0);
            seen.steps = seen.steps_at_post = 0;
            trap(run % 4 == 0);
            MPI_Put(&long_one, 1, MPI_LONG, 1, 0, 1, MPI_LONG, win);
            trap(false);
            if (run % 4 == 0) in_put = std::min(in_put, seen.steps.load());
            seen.doorbells = 0;
            trap(run % 4 != 0);
            MPI_Win_flush(1, win);
            trap(false);
            if (run % 4 != 0 && seen.steps_at_post > 0 && seen.doorbells == 1) {
                in_flush = std::min(in_flush, seen.steps_at_post.load());
            }
        }
        EXPECT_LT(in_put + in_flush, 1L << 30) << "The agent has made every post.";
        std::printf("From MPI_Put to ibv_post_send: %ld instructions in the put, and %ld in the flush\n",
                    in_put, in_flush);
    });
    std::signal(SIGTRAP, SIG_DFL);
}
#endif

TEST_F(Rdma, AnIdleAgentSleeps) {
    as_origin(*window, [&] { fetch(*window, 1, 0); });
    const auto naps = [] {
        rusage usage{};
        getrusage(RUSAGE_SELF, &usage);
        return std::pair{usage.ru_nvcsw, usage.ru_utime.tv_sec * 1'000'000 + usage.ru_utime.tv_usec};
    };
    std::this_thread::sleep_for(500ms);
    const auto before = naps();
    std::this_thread::sleep_for(500ms);
    EXPECT_LT(naps().first - before.first, 50);  // One that ticked would take 500.
    EXPECT_LT(naps().second - before.second, 100'000);
}

// It has a job of its own, which it ends.
using RdmaFault = Rdma;

TEST_F(RdmaFault, AFailedRequestNamesThePeerTheDeviceAndTheCause) {
    MPI_Win_set_errhandler(*window, MPI_ERRORS_RETURN);
    if (world_rank() == 1) std::this_thread::sleep_for(100s);
    MPI_Win_lock_all(0, *window);
    get(*window, 1, 0);
    spy().spoils_keys = true;
    put(*window, 1, 0, long_one);
    const std::string message = message_of(MPI_Win_flush(1, *window));
    EXPECT_THAT(message, testing::ContainsRegex(
                             "lost world rank 1 on [a-z0-9]+ over (rxe.|siw.|lo \\(.*\\)): [A-Za-z]"));
    EXPECT_THAT(message, testing::Not(HasSubstr("silent")));
    end_job();
}

}  // namespace
