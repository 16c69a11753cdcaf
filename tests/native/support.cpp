// native_tests ADDRESS RANK SIZE [GTEST_OPTION...]
#include "support.hpp"

#include <unistd.h>

#include <cstdio>

namespace {

farside::rendezvous first_meeting;

// A rank that went on after a failure would leave the others waiting.
class exit_on_failure : public testing::EmptyTestEventListener {
    void OnTestPartResult(const testing::TestPartResult& result) override {
        if (!result.failed()) return;
        std::fprintf(stderr, "Rank %d, %s:%d: %s\n", to_int(first_meeting.own), result.file_name(),
                     result.line_number(), result.message());
        _exit(1);
    }
    void OnTestEnd(const testing::TestInfo& test) override {
        if (test.test_suite_name() != std::string_view{"Loss"}) world().barrier();
    }
};

}  // namespace

INSTANTIATE_TEST_SUITE_P(On, EveryMemory,
                         testing::Values(farside::memory_kind::allocated, farside::memory_kind::registered),
                         [](const auto& each) { return each.index == 0 ? "Allocated" : "Registered"; });

farside::group& world() {
    static farside::group all{first_meeting};
    return all;
}

farside::rendezvous next_meeting() {
    static int port = 7100;
    farside::rendezvous next = first_meeting;
    next.address = next.address.substr(0, next.address.find(':') + 1) + std::to_string(port++);
    next.limit = 1min;
    return next;
}

std::size_t scaled(std::size_t rounds) {
#if defined(__SANITIZE_THREAD__) || defined(__SANITIZE_ADDRESS__)
    rounds /= 8;
#endif
    return (world_size() <= 2 ? rounds : rounds / 4) + 1;
}

regions::regions(farside::memory_kind kind, std::size_t bytes, const farside::region_options& options)
    : heap(kind == farside::memory_kind::registered ? bytes : 0),
      own{kind == farside::memory_kind::registered ? world().register_memory(heap, options)
                                                   : world().allocate(bytes, options)},
      keys{world().all_gather(own.key())} {
    for (const farside::region_key& key : keys) all.push_back(world().open(key));
    world().barrier();
}

int main(int argc, char** argv) try {
    testing::InitGoogleTest(&argc, argv);
    if (argc != 4) return 2;
    first_meeting = {argv[1], "a secret", farside::rank{std::stoi(argv[2])}, std::stoi(argv[3])};
    auto& listeners = testing::UnitTest::GetInstance()->listeners();
    if (own_rank() != 0) delete listeners.Release(listeners.default_result_printer());
    listeners.Append(new exit_on_failure);
    const int status = RUN_ALL_TESTS();
    return testing::UnitTest::GetInstance()->test_to_run_count() == 0 ? 1 : status;
} catch (const std::exception& failure) {
    std::fprintf(stderr, "%s\n", failure.what());
    return 1;
}
